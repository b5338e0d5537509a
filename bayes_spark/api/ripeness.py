"""Under a label delay, a model learns and is judged only on the rows whose labels are final."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from bayes_spark.api.inputs import open_input
from bayes_spark.engine.plan import Plan, T, ask
from bayes_spark.engine.runner import Target
from bayes_spark.engine.transforms import under
from bayes_spark.errors import BayesError, GuardError
from bayes_spark.features.clock import Clock
from bayes_spark.features.schema import Kind, Schema
from bayes_spark.learn.periods import CountTimes, latest
from bayes_spark.learn.ripening import ripe_at, time_column, young_notice
from bayes_spark.model.model import Model, bind, hints_for
from bayes_spark.options.accepting import Accepting
from bayes_spark.options.reading import Reading
from bayes_spark.stats.histogram import Histogram


def time_kinds(model: Model) -> dict[str, Kind]:
    """The column that tells which rows are ripe, if the model's labels take time."""
    name = model.options.time_column
    return {name: time_column(model).kind} if name and model.options.labels_lag else {}


def times_in_table(model: Model, data: Any, reading: Reading) -> list[Histogram]:
    """The table's later rows, which --partition and --where hide, tell what is ripe."""
    if not (isinstance(data, str | os.PathLike) or hasattr(type(data), "columns")):
        return []  # A stream may be readable only once.
    column, kinds = time_column(model), time_kinds(model)
    hints = replace(hints_for(model, kinds), since=model.lineage.since)
    whole = replace(reading, partition={}, where=None, rejects=None)
    # A fault in another partition is no reason to stop.
    with suppress(BayesError), open_input(data, whole, hints, is_main=False) as opened:
        target = Target(bind(model, opened.schema, kinds), None, None)
        if found := opened.run(ask(CountTimes(column.name, False)), target).read(column):
            return [found[1]]
    return []


@dataclass(frozen=True)
class Ripeness:
    """`model` has the longest delay of those to be judged. `seen` are times outside their rows."""

    model: Model | None = None
    seen: tuple[float, ...] = ()

    @classmethod
    def of(
        cls, models: Sequence[Model], data: Any, reading: Reading, options: Accepting
    ) -> "Ripeness":
        delays = {m.options.label_delay.amount: m for m in models if m.options.label_delay}
        if not any(delays) or "young-labels" in options.accept:
            return cls()
        model = delays[max(delays)]
        spans = times_in_table(model, data, reading) if reading.partition or reading.where else []
        seen = [latest(span, Clock.of(time_column(model))) for span in spans]
        return cls(model, (*seen, *filter(None, [model.lineage.latest])))

    def bound(self, target: Target, schema: Schema) -> Target:
        """The target with the time column, if the input has it."""
        if not (self.model and schema.find(time_column(self.model).name)):
            return target
        ours, own = target.binding, bind(self.model, schema, time_kinds(self.model))
        joined = {n: vars(ours)[n] | vars(own)[n] for n in ("fields", "kinds", "notations")}
        return replace(target, binding=replace(ours, **joined))

    def judging(self, plan: Plan[T], target: Target) -> Plan[tuple[T, list[str]]]:
        """The plan on the ripe rows, which takes one more pass, and a notice of the others."""
        if not (self.model and (delay := self.model.options.label_delay)):
            return (yield from plan), []
        column, found = time_column(self.model), None
        if column.name in target.binding.fields:
            found = (yield from ask(CountTimes(column.name, False))).read(column)
        if not found:
            return (yield from plan), [
                f'The input has no times in "{column.name}", so every label was taken as final, '
                f"though they take {delay}."
            ]
        clock, times = found
        ripe = ripe_at(clock, max([latest(times, clock), *self.seen]), delay)
        if times.low > ripe.until:
            raise GuardError(
                f"No label is final yet: under --label-delay {delay}, only the rows with "
                f'"{column.name}" up to {clock.in_words(ripe.until)} are ripe. Read older rows or, '
                "if these labels are final, give --accept young-labels."
            )
        return (yield from under(ripe, plan)), young_notice(ripe, times)
