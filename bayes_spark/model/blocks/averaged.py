"""What averaging one-dependence estimators adds to naive Bayes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.features.encoding import Feature
from bayes_spark.model.table_sum import Summand, TableSum

DEPENDENCIES = "(dependencies)"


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
        codes = [batch.codes(feature) for feature in self.features]
        shape = len(self.estimators[0].log_ratios), len(batch)
        peak, total, weights = np.full(shape, -1e300), np.zeros(shape), np.zeros(len(batch))
        for estimator, logs in zip(self.estimators, self._sums, strict=True):
            peak = _add(total, peak, estimator.weight, logs(codes, len(batch)))
            weights += estimator.weight * (codes[estimator.parent] > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = peak + np.log(total / weights)
        yield DEPENDENCIES, np.where(weights > 0, mean, 0)

    @cached_property
    def _sums(self) -> list[TableSum]:
        return [TableSum(list(self._tables(own)), len(self.estimators)) for own in self.estimators]

    def _tables(self, estimator: Estimator) -> Iterator[Summand]:
        # A missing parent gets no say in the mean.
        padded = np.pad(estimator.log_ratios, ((0, 0), (1, 0), (0, 0)), constant_values=-np.inf)
        starts = list(accumulate(feature.size + 1 for feature in self.features))[:-1]
        for i, table in enumerate(np.split(padded, starts, axis=2)):
            yield ((i,), table[..., 0]) if i == estimator.parent else ((estimator.parent, i), table)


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
