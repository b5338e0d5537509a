"""Sets training up for an input. `train` and every fold of `cross-validate` start from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Plan
from bayes_spark.engine.runner import Target
from bayes_spark.features.batch import Binding
from bayes_spark.features.schema import Column, Kind, Schema
from bayes_spark.learn.columns.roles import assign_roles, columns_read, is_named, resolve
from bayes_spark.learn.train import train
from bayes_spark.model.model import Model
from bayes_spark.options.training import Training


@dataclass(frozen=True)
class Setup:
    """Options under the input's own names, and each of its columns with a role."""

    options: Training
    columns: tuple[Column, ...]
    label_type: pa.DataType | None

    @property
    def read(self) -> list[Column]:
        return columns_read(self.columns, self.options)

    def plan(self, classes: Classes = ()) -> Plan[Model]:
        return train(self.options, self.columns, self.label_type, classes)


def prepare(options: Training, schema: Schema, aside: Sequence[str] = ()) -> Setup:
    """The columns that are set `aside` are features only where an option names them."""
    options = resolve(options, schema)
    unnamed = [n for n in aside if n not in options.features and not is_named(n, options)]
    options = replace(options, ignore=(*options.ignore, *unnamed))
    label_type = schema.fields[options.label].type if options.label else None
    return Setup(options, assign_roles(options, schema), label_type)


def shared_target(
    setups: Sequence[Setup],
    schema: Schema,
    states: Mapping[str, pa.Array],
    others: Mapping[str, Kind] = {},
) -> Target:
    """How to read all that these set-ups read, which share a label and a weight, and `others`.

    `states` are the values that a given network declares for its columns.
    """
    read = {column.name: column for setup in setups for column in setup.read}
    kinds = {name: column.kind for name, column in read.items()}
    kinds |= {name: kind for name, kind in others.items() if name not in kinds}
    binding = replace(Binding.of(schema, kinds, read.values(), states), spellings={})
    return Target(binding, setups[0].options.label, setups[0].options.weight)
