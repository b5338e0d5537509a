"""The mergeable sums behind every metric of a classifier."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_spark.engine.plan import Additive
from bayes_spark.metrics.costs import CostSums
from bayes_spark.metrics.intervals import Means
from bayes_spark.metrics.ranking import Ranking

#: Log loss takes no probability below this, as in scikit-learn.
FLOOR = float(np.finfo(np.float64).eps)
CALIBRATION_BINS = 10
#: Keys for one class's ranking, and for all the rankings of a run.
MOST_KEYS, KEY_BUDGET = 2**16, 2**21

_EDGES = np.linspace(0, 1, CALIBRATION_BINS + 1)

ROW_METRICS = ("log_loss", "brier", "accuracy")


def row_metrics(posterior: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """(ROW_METRICS, rows), from (classes, rows) and each row's class."""
    own = posterior.ravel().take(actual * len(actual) + np.arange(len(actual)))
    squared_error = np.einsum("cr,cr->r", posterior, posterior) - 2 * own + 1
    is_right = posterior.argmax(axis=0) == actual
    return np.array(
        [-np.log(np.maximum(own, FLOOR)), brier(squared_error, len(posterior)), is_right]
    )


def brier(squared_error: Any, classes: int) -> Any:
    """With two classes, the squared error of either one's probability alone."""
    return squared_error / 2 if classes == 2 else squared_error


@dataclass(frozen=True)
class Outcomes(Additive):
    """Weighted sums over rows of known class.

    `confusion` is (actual, predicted). `calibration` is (weight, predicted, observed) by bin, of
    the positive class's probability or, without one, of the most probable class's.
    `means` are those of the `ROW_METRICS`, and `squared_weights` are by class. `flagged` is the
    weight of the other classes' rows and of the positive one's, from a threshold up.
    """

    rows: int
    confusion: np.ndarray
    means: Means
    squared_weights: np.ndarray
    flagged: np.ndarray
    calibration: np.ndarray
    rankings: tuple[Ranking, ...]
    cost_sums: CostSums | None = None

    @classmethod
    def of(
        cls,
        posterior: np.ndarray,
        actual: np.ndarray,
        weights: np.ndarray | None,
        positive: int | None,
        threshold: float | None = None,
        clusters: np.ndarray | None = None,
    ) -> "Outcomes":
        """`posterior` is (classes, rows), and `actual` indexes its classes."""
        classes, rows = posterior.shape
        weight = np.ones(rows) if weights is None else weights
        predicted = posterior.argmax(axis=0)
        confusion = np.bincount(actual * classes + predicted, weight, classes * classes)
        if positive is None:
            calibration = _calibration(posterior.max(axis=0), predicted == actual, weight)
        else:
            calibration = _calibration(posterior[positive], actual == positive, weight)
        flagged = np.zeros(2)
        if threshold is not None:
            flagged += np.bincount(
                actual == positive, weight * (posterior[positive] >= threshold), 2
            )
        limit = min(MOST_KEYS, KEY_BUDGET // classes)
        return cls(
            rows,
            confusion.astype(np.float64).reshape(classes, classes),
            Means.of(row_metrics(posterior, actual), weight, clusters),
            np.bincount(actual, weight**2, classes).astype(np.float64),
            flagged,
            calibration,
            tuple(Ranking.of(p, actual == c, weights, limit) for c, p in enumerate(posterior)),
        )

    def one_of(self, groups: int) -> "Outcomes":
        """These outcomes within their share of the budget, beside those of other groups."""
        limit = KEY_BUDGET // (groups * len(self.rankings))
        if all(ranking.limit <= limit for ranking in self.rankings):
            return self
        return replace(self, rankings=tuple(ranking.within(limit) for ranking in self.rankings))


def _calibration(probability: np.ndarray, happened: np.ndarray, weight: np.ndarray) -> np.ndarray:
    bins = sum((probability > edge).view(np.uint8) for edge in _EDGES[1:-1])
    bins = np.asarray(bins, np.intp)
    amounts = (weight, weight * probability, weight * happened)
    return np.array([np.bincount(bins, amount, CALIBRATION_BINS) for amount in amounts], np.float64)
