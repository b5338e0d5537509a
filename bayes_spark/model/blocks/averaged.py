"""What averaging one-dependence estimators adds to naive Bayes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import prod

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.features.encoding import Feature
from bayes_spark.stats.kernel import combine, pack_features

DEPENDENCIES = "(dependencies)"
#: Small features are looked up several at once, in tables of about this many cells in all.
_PACKED_CELLS = 2**21


@dataclass(frozen=True)
class Estimator:
    """`log_ratios` is log P(child | parent, class) less log P(child | class), with the features'
    codes side by side: (classes, parent's states, codes). It is 0 at code 0 and for the parent."""

    parent: int
    weight: float
    log_ratios: np.ndarray


@dataclass(frozen=True)
class AveragedBlock:
    """One term: the log of the estimators' weighted mean, over the parents that a row has."""

    features: tuple[Feature, ...]
    estimators: tuple[Estimator, ...]

    arcs = ()
    is_density = False

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(feature.column for feature in self.features)

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        codes = {i: batch.codes(feature) for i, feature in enumerate(self.features)}
        packed = [combine(codes, self._sizes, pack) for pack in self._packs]
        shape = len(batch), self._tables[0][0].shape[1]
        peak, total, weights = np.full(shape, -1e300), np.zeros(shape), np.zeros(len(batch))
        for estimator, tables in zip(self.estimators, self._tables, strict=True):
            parent = codes[estimator.parent]
            logs = _look_up(tables, packed, parent, self._sizes[estimator.parent])
            peak = _add(total, peak, estimator.weight, logs)
            weights += estimator.weight * (parent > 0)
        classes = len(self.estimators[0].log_ratios)
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = peak.T[:classes] + np.log(total.T[:classes] / weights)
        yield DEPENDENCIES, np.where(weights > 0, mean, 0)

    @cached_property
    def _sizes(self) -> list[int]:
        return [feature.size + 1 for feature in self.features]

    @cached_property
    def _packs(self) -> list[list[int]]:
        rows = sum(prod(estimator.log_ratios.shape[:2]) for estimator in self.estimators)
        limit = min(3 * _PACKED_CELLS // (rows * len(self.features)), 1024)
        return pack_features(range(len(self.features)), self._sizes, limit)

    @cached_property
    def _tables(self) -> list[list[np.ndarray]]:
        """For each estimator and pack: (pack's codes x parent's codes, classes)."""
        starts = list(accumulate(self._sizes))[:-1]
        tables = []
        for estimator in self.estimators:
            ratios = estimator.log_ratios
            if len(ratios) == 3:  # NumPy takes rows of four numbers in half the time.
                ratios = np.pad(ratios, ((0, 1), (0, 0), (0, 0)))
            # A missing parent gets no say in the mean.
            padded = np.pad(ratios, ((0, 0), (1, 0), (0, 0)), constant_values=-np.inf)
            children = np.split(padded.T, starts)
            tables.append([_sums([children[i] for i in pack]) for pack in self._packs])
        return tables


def _sums(tables: list[np.ndarray]) -> np.ndarray:
    total = tables[0]
    for table in tables[1:]:
        total = (total[:, None] + table).reshape(-1, *table.shape[1:])
    return np.ascontiguousarray(total).reshape(-1, total.shape[-1])


def _look_up(
    tables: list[np.ndarray], packed: list[np.ndarray], parent: np.ndarray, size: int
) -> np.ndarray:
    total = np.zeros((len(parent), tables[0].shape[1]))
    found = np.empty_like(total)
    for table, codes in zip(tables, packed, strict=True):
        cells = codes.astype(np.min_scalar_type(len(table)))
        cells *= size
        cells += parent
        total += table.take(cells, axis=0, out=found, mode="clip")
    return total


def _add(total: np.ndarray, peak: np.ndarray, weight: float, logs: np.ndarray) -> np.ndarray:
    """Add `weight * exp(logs)` to the sum `total * exp(peak)`, and return its new peak.

    Changes all three arrays.
    """
    higher = np.maximum(peak, logs)
    for part in (peak, logs):
        part -= higher
        np.exp(part, out=part)
    total *= peak
    logs *= weight
    total += logs
    return higher
