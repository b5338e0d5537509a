"""Labels that take time to be final: which rows are ripe, and whether the latest look unfinished.

A row is ripe once it is --label-delay older than the table's latest. The calendar on the wall has
no say, since a copy of a table knows no more than it did when it was made.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.keyed import ByColumns, Keyed
from bayes_spark.engine.plan import Plan, ask, merged
from bayes_spark.engine.rows import Rows
from bayes_spark.engine.transforms import Parts
from bayes_spark.errors import GuardError
from bayes_spark.features.clock import Clock
from bayes_spark.features.keys import SORTS_AS_TEXT
from bayes_spark.features.schema import Column
from bayes_spark.features.values import text
from bayes_spark.learn.periods import CountTimes, first_stray, latest
from bayes_spark.metrics.lost_class import lost_tail
from bayes_spark.model.lineage import Lineage
from bayes_spark.model.model import Model
from bayes_spark.options.times import Duration
from bayes_spark.stats.histogram import Histogram

#: The log odds from which training is refused. Chance gives them under once in 10,000 tables.
_UNFINISHED_ODDS = 10


@dataclass(frozen=True)
class Ripe:
    """The rows that are no later than `until`, or have no time, in these `partitions` or in all."""

    clock: Clock
    until: float
    partitions: Parts | None = None

    @property
    def columns(self) -> Iterable[str]:
        return (self.clock.column, *(self.partitions.columns if self.partitions else ()))

    def apply(self, rows: Rows) -> Rows:
        is_ripe = ~(self.clock.times(rows.batch) > self.until)
        if self.partitions:
            is_ripe &= self.partitions.has(rows)
        return rows.take(np.flatnonzero(is_ripe))


def ripe_at(clock: Clock, now: float, delay: Duration) -> Ripe:
    return Ripe(clock, now - clock.length(delay, "--label-delay"))


def young_notice(ripe: Ripe, times: Histogram) -> list[str]:
    young, clock = int(times.counts[0, times.values > ripe.until].sum()), ripe.clock
    return [
        f'{young:,} rows with "{clock.column}" after {clock.in_words(ripe.until)} '
        "are younger than --label-delay, and were left out."
    ] * bool(young)


def check_finished(
    clock: Clock, times: np.ndarray, counts: np.ndarray, units: dict[Any, float], classes: Classes
) -> None:
    """Refuses if the latest periods lose one of these `classes`.

    `counts` is (classes, periods), and `units` has one observation's weight for every class.
    """
    sizes = counts.sum(axis=0)
    for own, (value, unit) in zip(counts, units.items(), strict=True):
        if value in classes and (tail := lost_tail(own / unit, sizes, _UNFINISHED_ODDS)):
            before, after = (own[s].sum() / sizes[s].sum() for s in np.s_[:-tail, -tail:])
            raise GuardError(
                f'The class "{text(value)}" is {before:.2%} of the labelled rows until '
                f'"{clock.column}" reaches {clock.in_words(times[-tail])}, and then {after:.2%}, '
                "falling toward none. These seem to be "
                "unfinished labels, which would move every score, so nothing was learned. Say how "
                "long a label takes to be final with --label-delay, or give --label-delay 0 if "
                "these are final."
            )


def ripened(
    model: Model, lineage: Lineage, table: Sequence[Histogram], is_named: bool, takes_young: bool
) -> Plan[tuple[Ripe | None, Lineage, dict[str, list[Any]]]]:
    """The rows for an update to learn, if any, the lineage after it, and the partitions it leaves.

    Unless they are named, those are left too that an earlier run found ripe as a whole. Where
    they are, `table` has the times of the whole input.
    """
    column = time_column(model)
    clock, keys = Clock.of(column), model.options.update_by
    parts = (yield from ask(Keyed(CountTimes(column.name, False), ByColumns(keys)))).parts
    spans = {key: found[1] for key, part in parts.items() if (found := part.read(column))}
    lineage = having_seen(model, having_seen(model, lineage, table), [*spans.values()])
    assert model.options.label_delay
    until = ripe_at(clock, lineage.latest or 0.0, model.options.label_delay).until
    until = np.inf if takes_young else until
    done = -np.inf if is_named or lineage.ripe_until is None else lineage.ripe_until
    young = {key for key, span in spans.items() if span.low > until}
    old = {key for key, span in spans.items() if not done < min(span.high, until)} - young
    wanted = frozenset((parts if is_named else spans).keys() - young - old)
    has_ripened = lineage.ripe_until is not None and until > lineage.ripe_until
    if young and not wanted and has_ripened and all(s.low > until for s in table or spans.values()):
        raise GuardError(
            f"Under --label-delay {model.options.label_delay}, the rows with "
            f'"{clock.column}" up to {clock.in_words(until)} are ripe, and the input has only '
            "younger ones. No row is kept for later, so such updates would never learn. Give the "
            "whole table or, if these labels are final, --accept young-labels."
        )
    if wanted and not is_named:
        reached = min(until, max(spans[key].high for key in wanted))
        waiting = [key for key, span in spans.items() if span.high > until]
        lineage = reaching(lineage, reached, keys, [*wanted], waiting)
    ripe = Ripe(clock, until, Parts(ByColumns(keys), wanted)) if wanted or not spans else None
    return ripe, lineage, {"young": [*young], "not_read": [*old]}


def time_column(model: Model) -> Column:
    return next(column for column in model.columns if column.name == model.options.time_column)


def having_seen(model: Model, lineage: Lineage, spans: Sequence[Histogram]) -> Lineage:
    """With the latest of these times, unless that is a stray beside those seen before."""
    if not spans:
        return lineage
    clock, found = Clock.of(time_column(model)), merged(spans)
    now = latest(found, clock)
    if (before := lineage.latest) is not None:
        rows = model.rows / len(model.history), found.counts[0, found.values > before].sum()
        if now <= before or now == first_stray(np.r_[before, now], np.r_[rows], clock.is_counter):
            return lineage
    return replace(lineage, latest=now)


def reaching(
    lineage: Lineage, until: float, keys: tuple[str, ...], ripe: list[Any], waiting: list[Any]
) -> Lineage:
    """Once the rows up to a time are learned, from `ripe` keys. Those `waiting` have later rows."""
    since = {}
    for place, name in enumerate(keys):
        days = [
            [day for key in some if re.fullmatch(SORTS_AS_TEXT, day := text(key[place]))]
            for some in (ripe, waiting)
        ]
        if days[0]:
            since = {name: min([max(days[0]), *days[1]])}
    return replace(lineage, ripe_until=until, since=since)
