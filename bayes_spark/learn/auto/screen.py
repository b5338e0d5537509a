"""A cheap test of many families at once: do the model's errors cluster in a family's cells?"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from bayes_spark.learn.weighting.weights import Observations, thin
from bayes_spark.stats.counts import Family
from bayes_spark.stats.kernel import combine

#: The rows with the largest errors stand for the sample.
_ROWS = 12_000
_DAMPING = 2


@dataclass(frozen=True)
class Screen:
    """`errors` is (rows, classes + 1); the last column is the variance of a row's error.

    `places`, (rows, views), lays every view's codes side by side, from `starts`.
    """

    codes: dict[int, np.ndarray]
    sizes: Sequence[int]
    starts: np.ndarray
    places: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(
        cls,
        codes: dict[int, np.ndarray],
        sizes: Sequence[int],
        probabilities: np.ndarray,
        outcomes: Observations,
        observed: Observations,
    ) -> "Screen":
        errors = outcomes.errors(probabilities) * outcomes.weights
        rows, boost = thin(np.sqrt((errors**2).sum(axis=0)), _ROWS)
        errors = errors[:, rows] * boost
        # A row that was observed many times is that many independent errors, not one large one.
        variance = (errors**2).sum(axis=0) / np.maximum(observed.weights[rows], 1)
        codes = {view: own.take(rows) for view, own in codes.items()}
        starts = np.cumsum([0, *(sizes[view] for view in codes)])
        places = (np.column_stack(list(codes.values())) + starts[:-1]).astype(np.int32)
        return cls(codes, sizes, starts, places, np.column_stack([*errors, variance]))

    def extensions(self, family: Family) -> dict[int, float]:
        """For each view, a z-score of what its cells within `family` add to those of `family`."""
        from scipy.sparse import csc_array

        rows, views = self.places.shape
        cells, width = prod(self.sizes[view] for view in family), int(self.starts[-1])
        within = combine(self.codes, self.sizes, family).astype(np.int32) * np.int32(width)
        places = (within[:, None] + self.places).ravel()
        pointers = np.arange(rows + 1, dtype=np.int32) * views
        members = np.ones(len(places), np.float32), places, pointers
        sums = csc_array(members, shape=(cells * width, rows)) @ self.errors
        sums = sums.reshape(cells, width, -1)
        excess, freedom = (np.add.reduceat(part, self.starts[:-1]) for part in _excess(sums))
        already, _ = _excess(sums[:, : self.starts[1]].sum(axis=1, keepdims=True))
        scores = (excess - max(already[0], 0)) / np.sqrt(freedom + 1)
        return dict(zip(self.codes, scores.tolist(), strict=True))


def _excess(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Chi-squared beyond what chance gives, and its degrees of freedom, over the first axis."""
    errors, variance = sums[..., :-1], sums[..., -1]
    damped = variance + _DAMPING
    excess = (np.einsum("ijc,ijc->ij", errors, errors) - variance) / damped
    return excess.sum(axis=0), ((variance / damped) ** 2).sum(axis=0)
