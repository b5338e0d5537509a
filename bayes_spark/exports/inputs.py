"""How a model reads each of its columns, which an export must follow."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bayes_spark.features.encoding import Categories
from bayes_spark.features.notation import combined, null_values_as
from bayes_spark.features.schema import NUMBERS, Kind, Notation
from bayes_spark.features.spellings import Spellings
from bayes_spark.model.model import Model


@dataclass(frozen=True)
class InputColumn:
    """`known` are the column's values in training, where it is a category."""

    kind: Kind
    notation: Notation
    known: pa.Array | None

    @property
    def null_values(self) -> pa.Array:
        """The values that mean missing. Numbers are doubles."""
        return null_values_as(self.notation, "float" if self.kind in NUMBERS else self.kind)

    def spellings(self, feature: Categories) -> Spellings:
        return Spellings(feature.values if self.known is None else self.known)

    def codes(self, feature: Categories) -> tuple[pa.Array, np.ndarray]:
        """The values that have a code as they stand, and their codes."""
        values = meant = feature.values.drop_null()
        if values.type == pa.float64():
            written, same = self.spellings(feature).aliases
            apart = pa.array(written.to_numpy() != 0)  # Every engine finds -0.0 equal to 0.0.
            values = pa.concat_arrays([values, written.filter(apart)])
            meant = pa.concat_arrays([meant, same.filter(apart)])
        return values, feature.lookup(meant)


def inputs_of(model: Model) -> dict[str, InputColumn]:
    found = {}
    for column in model.columns:
        if column.name in model.features:
            known = model.vocabularies.get(column.name)
            notation = combined(column.notation, Notation(), known)
            found[column.name] = InputColumn(column.kind, notation, known)
    return found
