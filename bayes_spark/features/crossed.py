"""Several features as one, whose values are some of the combinations of theirs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.features.encoding import Feature, code_type

#: Up to so many possible pairs, each has a slot, which is quicker than a search.
_SLOTS = 2**23


@dataclass(frozen=True, eq=False)
class Crossed:
    """`keys` ascend, and each is first's code * (second.size + 1) + second's code.

    Any other pair has code 0. `first` may be crossed itself.
    """

    first: Feature
    second: Feature
    keys: np.ndarray

    missing_code = 0

    @classmethod
    def of(cls, features: Sequence[Feature], codes: np.ndarray) -> Feature:
        """The combinations in `codes`, (features, combinations), which ascend."""
        crossed, own = features[0], codes[0]
        for feature, more in zip(features[1:], codes[1:], strict=True):
            keys, places = np.unique(own * (feature.size + 1) + more, return_inverse=True)
            crossed, own = cls(crossed, feature, keys), places + 1
        return crossed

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
        span = (self.first.size + 1) * (self.second.size + 1)
        keys = batch.codes(self.first).astype(np.intp)
        keys *= self.second.size + 1
        keys += batch.codes(self.second)
        if span > min(_SLOTS, 64 * len(keys)):
            places = np.searchsorted(self.keys, keys)
            return ((places + 1) * (np.append(self.keys, -1)[places] == keys)).astype(np.uint32)
        slots = np.zeros(span, code_type(self.size))
        slots[self.keys] = np.arange(1, self.size + 1)
        return slots.take(keys)

    def states(self) -> list[str]:
        return self.paired(self.first.states(), self.second.states())

    def paired(self, firsts: list[str], seconds: list[str]) -> list[str]:
        """Codes 1 to `size` in words, from those of the two features."""
        return [f"{seconds[b - 1]} with {firsts[a - 1]}" for a, b in zip(*self.pairs, strict=True)]

    def translate(self, target: Feature) -> np.ndarray:
        assert target is self
        return np.arange(self.size + 1)


def parts_of(feature: Feature) -> tuple[Feature, ...]:
    return (
        (*parts_of(feature.first), feature.second) if isinstance(feature, Crossed) else (feature,)
    )


def columns_of(feature: Feature) -> tuple[str, ...]:
    return tuple(part.column for part in parts_of(feature))
