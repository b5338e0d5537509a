"""How far a figure might move on other rows from the same source.

Each row is one independent observation, whatever its weight, unless its entity is known.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from bayes_spark.engine.plan import Additive
from bayes_spark.features.batch import Batch
from bayes_spark.features.hashing import hash_values
from bayes_spark.metrics.ranking import Ranking

Interval = tuple[float, float]
CONFIDENCE = 0.95
_NORMAL_REACH = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
#: Entities are dealt into so many clusters, which are independent as they are.
CLUSTERS = 512


@dataclass(frozen=True)
class Means(Additive):
    """The sums behind the weighted means of several quantities, and behind their covariance.

    With a 1 put before each row's quantities x, `sums` is that of w x and `squares` of w² x xᵀ.
    `by_cluster` has the sums for each cluster of entities.
    """

    sums: np.ndarray
    squares: np.ndarray
    by_cluster: np.ndarray | None = None

    @classmethod
    def of(
        cls, quantities: np.ndarray, weights: np.ndarray, clusters: np.ndarray | None = None
    ) -> "Means":
        """`quantities` is (quantities, rows)."""
        weighted = np.vstack([weights, quantities * weights])
        by_cluster = None
        if clusters is not None:
            by_cluster = np.array([np.bincount(clusters, own, CLUSTERS) for own in weighted])
        return cls(weighted.sum(axis=1), weighted @ weighted.T, by_cluster)

    def design_effect(self, mixture: np.ndarray) -> float:
        """How many rows say as much of this mean as one would, if each were its own entity."""
        centred = np.append(-self.mean(mixture), mixture)
        if self.by_cluster is None or (apart := centred @ self.squares @ centred) <= 0:
            return 1.0
        return max(float(((centred @ self.by_cluster) ** 2).sum() / apart), 1.0)

    @property
    def effective_rows(self) -> float:
        """The number of equal rows that would say as much (Kish)."""
        return float(self.sums[0] ** 2 / self.squares[0, 0])

    def mean(self, mixture: np.ndarray) -> float:
        """Of a linear `mixture` of the quantities, such as the difference of two."""
        return float(mixture @ self.sums[1:] / self.sums[0])

    def interval(self, mixture: np.ndarray, confidence: float = CONFIDENCE) -> Interval | None:
        """Student's interval for that mean."""
        from scipy.special import stdtrit

        rows = self.effective_rows
        if self.by_cluster is not None:
            rows = min(rows, int(np.count_nonzero(self.by_cluster[0])))
        if rows < 2 - 1e-9:
            return None
        mean = self.mean(mixture)
        centred = np.append(-mean, mixture)
        variance = max(centred @ self.squares @ centred, 0) / self.sums[0] ** 2 * rows / (rows - 1)
        variance *= self.design_effect(mixture)
        reach = float(stdtrit(rows - 1, (1 + confidence) / 2) * variance**0.5)
        return mean - reach, mean + reach


def clusters_of(batch: Batch, entity: str | None) -> np.ndarray | None:
    """(rows,). A row that names no entity is one of its own."""
    if entity is None:
        return None
    is_null = (ids := batch.column(entity)).is_null().to_numpy(zero_copy_only=False)
    dealt = (hash_values(ids) % np.uint64(CLUSTERS)).astype(np.intp)
    return np.where(is_null, np.arange(len(ids)) % CLUSTERS, dealt)


def share_interval(share: float, rows: float) -> Interval:
    """Wilson's, which stays wide where the share is 0 or 1."""
    pull = _NORMAL_REACH**2 / rows
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    low, high = ((share + pull / 2 + way * reach) / (1 + pull) for way in (-1, 1))
    return max(low, 0), min(high, 1)


def auc_interval(ranking: Ranking, rows: np.ndarray) -> Interval | None:
    """DeLong's, given the effective `rows` of the others and of the members."""
    if (auc := ranking.auc) is None or rows.min() < 2 - 1e-9:
        return None
    shares = ranking.counts / ranking.counts.sum(axis=1, keepdims=True)
    below = np.cumsum(shares, axis=1) - shares / 2
    placements = np.array([1 - below[1], below[0]])
    variance = ((shares * (placements - auc) ** 2).sum(axis=1) / (rows - 1)).sum()
    reach = _NORMAL_REACH * float(variance) ** 0.5
    return max(auc - reach, 0.0), min(auc + reach, 1.0)
