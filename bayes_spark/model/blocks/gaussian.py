"""A multivariate normal for each class.

With the correlations factored as L L', the z that solves L z = (x - mean) / scale holds each
column's surprise given the columns before it, so every column has a term of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.stats.moments import by_pattern, coordinates

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2
#: In standard deviations. Keeps squares finite.
_FARTHEST = 1e100
_FACTOR_CELLS = 2**21


@dataclass(frozen=True)
class GaussianBlock:
    """`means` and the standard deviations `scales` are (classes, columns).

    `correlations` is (classes or 1, columns, columns), or None where columns are independent.
    """

    columns: tuple[str, ...]
    means: np.ndarray
    scales: np.ndarray
    correlations: np.ndarray | None = None

    arcs = ()
    is_density = True

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        values, observed = coordinates(batch, self.columns)
        z = (values - self.means[:, :, None]) * observed
        z /= self.scales[:, :, None]
        np.clip(z, -_FARTHEST, _FARTHEST, out=z)
        logs = -0.5 * z * z if self.correlations is None else self._correlated(z, observed)
        logs -= (np.log(self.scales) + _LOG_ROOT_TWO_PI)[:, :, None]
        for i, name in enumerate(self.columns):
            yield name, logs[:, i] * observed[i]

    @cached_property
    def _whitening(self) -> np.ndarray:
        assert self.correlations is not None
        return np.tril(np.linalg.inv(np.linalg.cholesky(self.correlations)))

    def _correlated(self, z: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Each column's log density, but for its constant: (classes, columns, rows)."""
        logs = -0.5 * (self._whitening @ z) ** 2
        logs += np.log(self._whitening.diagonal(0, 1, 2))[:, :, None]
        incomplete = np.flatnonzero(~observed.all(axis=0))
        patterns, pattern_of = by_pattern(observed[:, incomplete])
        order = np.argsort(pattern_of)
        step = max(_FACTOR_CELLS // self._whitening.size, 1)
        for start in range(0, len(order), step):
            some = order[start : start + step]
            first, last = pattern_of[some[[0, -1]]]
            factors = self._factors(patterns[first : last + 1])
            rows = incomplete[some]
            logs[:, :, rows] = _substitute(factors, pattern_of[some] - first, z[:, :, rows])
        return logs

    def _factors(self, patterns: np.ndarray) -> np.ndarray:
        """(classes or 1, columns, columns, patterns). Leaving out a column's correlations
        marginalises it exactly."""
        assert self.correlations is not None
        both = patterns[:, :, None] & patterns[:, None, :]
        kept = np.where(both, self.correlations[:, None], np.eye(len(self.columns)))
        return np.moveaxis(np.linalg.cholesky(kept), 1, -1)


def _substitute(factors: np.ndarray, pattern_of: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Forward substitution, with each row's own factor."""
    logs = np.empty_like(z)
    for i in range(z.shape[1]):
        line = factors[:, i, : i + 1].take(pattern_of, axis=2)
        z[:, i] = (z[:, i] - (line[:, :i] * z[:, :i]).sum(axis=1)) / line[:, i]
        logs[:, i] = -0.5 * z[:, i] ** 2 - np.log(line[:, i])
    return logs
