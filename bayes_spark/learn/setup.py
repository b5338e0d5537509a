"""Sets training up for an input. `train` and every fold of `cross-validate` start from this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Plan, T, together
from bayes_spark.engine.runner import Target
from bayes_spark.features.batch import Binding
from bayes_spark.features.schema import Column, Kind, Schema
from bayes_spark.learn.columns.roles import assign_roles, columns_read, is_named, resolve
from bayes_spark.learn.survey import Survey, Watched, survey
from bayes_spark.learn.train import train
from bayes_spark.model.model import Model
from bayes_spark.model.notices import notices_of
from bayes_spark.options.training import Training


@dataclass(frozen=True)
class Setup:
    """Options under the input's own names, and each of its columns with a role."""

    options: Training
    columns: tuple[Column, ...]
    label_type: pa.DataType | None
    watched: Watched = field(default_factory=Watched)
    found: Survey = field(default_factory=Survey)

    @property
    def read(self) -> list[Column]:
        return columns_read(self.columns, self.options)

    def plan(self, classes: Classes = ()) -> Plan[Model]:
        """It learns all the rows that it is run on, ripe or not."""
        snapshots, said = self.found.snapshots, notices_of("finding", self.found.notices)
        copies = snapshots.copies if snapshots else 1.0
        model = yield from train(self.options, self.columns, self.label_type, classes, copies)
        if snapshots:
            lasting = notices_of("weights", [str(snapshots)])
            said += lasting
            if settled := model.settled:
                notices, keys = (*lasting, *settled.notices), tuple(p.key for p in model.history)
                settled = replace(settled, notices=notices, spell=snapshots.spell, first_keys=keys)
                model = replace(model, settled=settled)
        return replace(model, noted=(*said, *model.noted)).sealed() if said else model

    def survey(self) -> Plan[Survey]:
        return survey(self.watched, self.columns, self.options)

    def after(self, found: Survey) -> "Setup":
        """In snapshots, an entity's id could only help to memorise its label."""
        options, columns = self.options, self.columns
        if found.ripe:
            options = replace(options, time_column=found.ripe.clock.column)
        if found.snapshots:
            options = replace(options, entity=found.snapshots.entity)
            columns = tuple(
                replace(c, role="left out", note="the id of snapshots", provisional=False)
                if c.name == options.entity and c.role != "left out"
                else c
                for c in columns
            )
        return replace(self, options=options, columns=columns, found=found)

    def surveyed(self, start: Callable[["Setup"], Plan[T]]) -> Plan[T]:
        """Most surveys change nothing, so the plan starts beside it, and again if it must."""

        def unless_changed() -> Plan[None]:
            if (found := (yield from self.survey())).snapshots:
                raise _ChangedError(found)

        if self.options.labels_lag:
            return (yield from start(self.after((yield from self.survey()))))
        try:
            plans: list[Plan[Any]] = [unless_changed(), start(self)]
            return (yield from together(plans))[1]
        except _ChangedError as changed:
            (found,) = changed.args
        return (yield from start(self.after(found)))


class _ChangedError(Exception):
    pass


def prepare(options: Training, schema: Schema, aside: Sequence[str] = ()) -> Setup:
    """The columns that are set `aside` are features only where an option names them."""
    options = resolve(options, schema)
    unnamed = [n for n in aside if n not in options.features and not is_named(n, options)]
    options = replace(options, ignore=(*options.ignore, *unnamed))
    label_type = schema.fields[options.label].type if options.label else None
    columns = assign_roles(options, schema)
    return Setup(options, columns, label_type, Watched.of(columns, options, schema))


def shared_target(
    setups: Sequence[Setup],
    schema: Schema,
    states: Mapping[str, pa.Array],
    others: Mapping[str, Kind] = {},
) -> Target:
    """How to read all that these set-ups read, which share a label and a weight, and `others`.

    `states` are the values that a given network declares for its columns.
    """
    watched = {c.name: c for s in setups for c in (*s.watched.clocks, *s.watched.ids)}
    read = {column.name: column for setup in setups for column in setup.read}
    read |= {name: c for name, c in watched.items() if name not in read and name not in others}
    kinds = {name: column.kind for name, column in read.items()}
    kinds |= {name: kind for name, kind in others.items() if name not in kinds}
    binding = replace(Binding.of(schema, kinds, read.values(), states), spellings={})
    return Target(binding, setups[0].options.label, setups[0].options.weight)
