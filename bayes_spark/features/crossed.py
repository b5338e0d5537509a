"""Two many-valued columns as one feature, whose values are some of the pairs of theirs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.batch import Batch
from bayes_spark.features.encoding import Categories, Feature, code_type


@dataclass(frozen=True, eq=False)
class Crossed:
    """`keys` ascend, and each is first's code * (second.size + 1) + second's code.

    Any other pair has code 0. The feature's evidence is named after `second`.
    """

    first: Categories
    second: Categories
    keys: np.ndarray

    missing_code = 0

    @classmethod
    def of(cls, first: Categories, second: Categories, batch: Batch) -> "Crossed":
        """The pairs of known values that these rows hold."""
        known = (batch.codes(first) > 0) & (batch.codes(second) > 0)
        return cls(first, second, np.unique(_keys(first, second, batch)[known]))

    @property
    def column(self) -> str:
        return self.second.column

    @property
    def size(self) -> int:
        return len(self.keys)

    @property
    def grouped(self) -> Feature:
        return self

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """For codes 1 to `size`, the code of `first` and that of `second`."""
        return np.divmod(self.keys, self.second.size + 1)

    def encode(self, batch: Batch) -> np.ndarray:
        keys = pa.array(_keys(self.first, self.second, batch))
        places = pc.index_in(keys, value_set=pa.array(self.keys)).fill_null(-1).to_numpy()
        return (places + 1).astype(code_type(self.size))

    def states(self) -> list[str]:
        firsts, seconds = self.first.states(), self.second.states()
        return [f"{seconds[b - 1]} with {firsts[a - 1]}" for a, b in zip(*self.pairs, strict=True)]

    def translate(self, target: Feature) -> np.ndarray:
        assert target is self
        return np.arange(self.size + 1)


def columns_of(feature: Feature) -> tuple[str, ...]:
    if isinstance(feature, Crossed):
        return feature.first.column, feature.second.column
    return (feature.column,)


def _keys(first: Categories, second: Categories, batch: Batch) -> np.ndarray:
    return batch.codes(first).astype(np.int64) * (second.size + 1) + batch.codes(second)
