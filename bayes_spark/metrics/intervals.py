"""How far a figure might move on other rows from the same source.

Each row is one independent observation, whatever its weight.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from bayes_spark.metrics.ranking import Ranking

Interval = tuple[float, float]
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Means:
    """The sums behind the weighted means of several quantities, and behind their covariance.

    With a 1 put before each row's quantities x, `sums` is that of w x and `squares` of w² x xᵀ.
    """

    sums: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, quantities: np.ndarray, weights: np.ndarray) -> "Means":
        """`quantities` is (quantities, rows)."""
        weighted = np.vstack([weights, quantities * weights])
        return cls(weighted.sum(axis=1), weighted @ weighted.T)

    def merge(self, other: "Means") -> "Means":
        return Means(self.sums + other.sums, self.squares + other.squares)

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

        if (rows := self.effective_rows) < 2 - 1e-9:
            return None
        mean = self.mean(mixture)
        centred = np.append(-mean, mixture)
        variance = max(centred @ self.squares @ centred, 0) / self.sums[0] ** 2 * rows / (rows - 1)
        reach = float(stdtrit(rows - 1, (1 + confidence) / 2) * variance**0.5)
        return mean - reach, mean + reach


def share_interval(share: float, rows: float) -> Interval:
    """Wilson's, which stays wide where the share is 0 or 1."""
    pull = _normal_reach() ** 2 / rows
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    return max((share + pull / 2 - reach) / (1 + pull), 0), min(
        (share + pull / 2 + reach) / (1 + pull), 1
    )


def auc_interval(ranking: Ranking, rows: np.ndarray) -> Interval | None:
    """DeLong's, given the effective `rows` of the others and of the members."""
    if (auc := ranking.auc) is None or rows.min() < 2 - 1e-9:
        return None
    shares = ranking.counts / ranking.counts.sum(axis=1, keepdims=True)
    below = np.cumsum(shares, axis=1) - shares / 2
    placements = np.array([1 - below[1], below[0]])
    variance = ((shares * (placements - auc) ** 2).sum(axis=1) / (rows - 1)).sum()
    reach = _normal_reach() * float(variance) ** 0.5
    return max(auc - reach, 0.0), min(auc + reach, 1.0)


def _normal_reach() -> float:
    return NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
