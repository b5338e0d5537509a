"""A numeric column's counts by class, the same for any row order and partitioning.

Each double maps to an order-preserving 64-bit key. Low bits are dropped until the distinct
keys fit, so a column with few values stays exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_spark.engine.rows import Rows
from bayes_spark.features.encoding import Bins, order_keys
from bayes_spark.features.values import occupied
from bayes_spark.stats.value_counts import add_columns

MAX_KEYS, _LEAST_KEYS = 4096, 64
_PROBE_ROWS = 4 * MAX_KEYS
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True)
class Histogram:
    """`keys` ascend and lack their `shift` low bits; `counts` is (classes, keys).

    `rows` have a value, between `low` and `high`. With `max_cells`, many classes get fewer keys.
    """

    keys: np.ndarray
    shift: int
    counts: np.ndarray
    missing: np.ndarray
    rows: int
    low: float
    high: float
    max_cells: int | None = None

    @classmethod
    def of(cls, rows: Rows, numbers: np.ndarray, max_cells: int | None = None) -> "Histogram":
        is_absent = np.isnan(numbers)
        absent = np.flatnonzero(is_absent)
        if len(absent) == len(numbers):
            counts = rows.count(0, 1)
            none = np.zeros(0, np.int64)
            return cls(none, 0, counts[:, :0], counts[:, 0], 0, np.inf, -np.inf, max_cells)
        keys = order_keys(numbers)
        keys[absent] = keys[is_absent.argmin()]  # A stand-in that adds no key.
        low, high = keys.min(), keys.max()
        # The first rows need no larger a shift than all do, and leave few keys to tell apart.
        shift = _shift_to_fit(keys[:_PROBE_ROWS], len(rows.classes), max_cells)
        keys >>= shift
        first, last = int(low >> shift), int(high >> shift)
        keys -= first  # It may wrap around, and then wraps back.
        found, indices = occupied(keys, last - first + 1)
        found = found + first
        indices[absent] = len(found)
        counts = rows.count(indices, len(found) + 1)
        present, (low, high) = len(numbers) - len(absent), _numbers(np.array([low, high])).tolist()
        counted = cls(found, shift, counts[:, :-1], counts[:, -1], present, low, high, max_cells)
        return counted._fitted()

    def merge(self, other: "Histogram") -> "Histogram":
        shift = max(self.shift, other.shift)
        return Histogram(
            np.concatenate([part.keys >> (shift - part.shift) for part in (self, other)]),
            shift,
            np.hstack([self.counts, other.counts]),
            self.missing + other.missing,
            self.rows + other.rows,
            min(self.low, other.low),
            max(self.high, other.high),
            self.max_cells or other.max_cells,
        )._fitted()

    @property
    def values(self) -> np.ndarray:
        """The least number of each bucket: the values themselves where `shift` is 0."""
        return _numbers(self.keys << self.shift)

    def cuts(self, splits: Sequence[int]) -> tuple[float, ...]:
        """For each split `i`, a finite number that parts buckets `i - 1` and `i`."""
        above = np.array(splits, np.intp)
        upper = self.values[above]
        lower = _numbers((self.keys[above - 1] + 1) << self.shift)
        if self.shift:
            # Stay on a bucket's edge, so that rows counted later fall as these did.
            middle = _numbers(order_keys(lower / 2 + upper / 2) >> self.shift << self.shift)
        else:
            halfway = np.nan_to_num(self.values[above - 1]) / 2 + np.nan_to_num(upper) / 2
            short = np.array([float(f"{cut:.15g}") for cut in halfway])
            middle = np.where((lower <= short) & (short <= upper), short, upper)
        cuts = np.clip(np.clip(middle, lower, upper), -_LARGEST, _LARGEST)
        return tuple(np.unique(cuts).tolist())

    def by_code(self, feature: Bins) -> np.ndarray:
        """(classes, codes), for bins that were cut from this histogram or a merge with it."""
        codes = feature.lookup(np.append(self.values, np.nan))
        return add_columns(np.column_stack([self.counts, self.missing]), codes, feature.size + 1)

    def snapped(self, feature: Bins) -> "Histogram":
        """Each number moved to its bin's lower edge, so that later merges lose nothing."""
        edges = snap(self.values, feature)
        low, high = float(edges.min(initial=np.inf)), float(edges.max(initial=-np.inf))
        exact = replace(self, keys=order_keys(edges), shift=0, max_cells=None)
        return replace(exact, low=low, high=high)._fitted()

    def _fitted(self) -> "Histogram":
        extra = _shift_to_fit(self.keys, len(self.counts), self.max_cells)
        keys, targets = np.unique(self.keys >> extra, return_inverse=True)
        counts = add_columns(self.counts, targets, len(keys))
        return replace(self, keys=keys, shift=self.shift + extra, counts=counts)


def snap(numbers: np.ndarray, feature: Bins) -> np.ndarray:
    return np.array([np.nan, *feature.lower_edges, np.nan])[feature.lookup(numbers)]


def _numbers(keys: np.ndarray) -> np.ndarray:
    return np.copysign(np.abs(keys).view(np.float64), keys)


def _shift_to_fit(keys: np.ndarray, classes: int, max_cells: int | None) -> int:
    """The fewest low bits to drop. More rows or classes never need fewer, so order is no matter."""
    most = MAX_KEYS
    if max_cells:
        most = min(max(max_cells // max(classes, 1), _LEAST_KEYS), MAX_KEYS)
    if len(keys) <= most:
        return 0
    keys = np.sort(keys)
    differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
    return int(np.partition(differences, -most)[-most]).bit_length()
