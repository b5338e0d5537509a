"""What an update measures of each partition, before it learns it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_spark.engine.keyed import ByKey
from bayes_spark.engine.plan import Additive, Request
from bayes_spark.engine.rows import Rows
from bayes_spark.inference.planning import BudgetError
from bayes_spark.metrics.assess import Judge
from bayes_spark.metrics.outcomes import FLOOR
from bayes_spark.metrics.ranking import Ranking
from bayes_spark.metrics.scores import ScoreSpread
from bayes_spark.model.model import Model

_RANKING_KEYS = 2048

#: For each partition, the rows of each class.
Tallies = Mapping[tuple[Any, ...], Mapping[Any, float]]


@dataclass(frozen=True)
class Losses(Additive):
    """Weighted sums over the rows whose label is one of the model's classes."""

    weight: float
    log_loss: float
    squares: float
    expected: np.ndarray
    observed: np.ndarray
    rankings: tuple[Ranking, ...]
    scores: ScoreSpread

    def figures(self, model: Model) -> dict[str, Any]:
        if not self.weight:
            return {}
        areas = [area for ranking in self.rankings if (area := ranking.auc) is not None]
        figures: dict[str, Any] = {
            "log_loss": self.log_loss / self.weight,
            "grain": self.squares / (self.log_loss or 1.0) / self.weight,
            "auc": float(np.mean(areas)) if areas else None,
        }
        if (positive := model.positive_index()) is not None:
            figures["positive"] = model.class_names[positive]
            figures["base_rate"] = float(self.observed[positive] / self.weight)
            figures["mean_score"] = float(self.expected[positive] / self.weight)
        return figures


@dataclass(frozen=True)
class SumLosses(Judge[Losses]):
    def of_slice(self, rows: Rows) -> Losses:
        classes, (rows, actual) = len(self.model.classes), self.of_known_class(rows)
        try:
            posterior = self.model.posterior(self.model.log_joint(rows.batch))
        except BudgetError:  # A network that is too dense to score with can still learn.
            return self.of_slice(rows.take(actual[:0]))
        weights, own = rows.weights_or_ones, posterior[actual, np.arange(len(rows))]
        limit = max(_RANKING_KEYS // classes, 64)
        positive = self.model.positive_index()
        ranked = range(classes) if positive is None else [positive]
        losses = -weights * np.log(np.maximum(own, FLOOR))
        # A count is so many rows, and a sampling weight is one row that counts for more.
        copies = weights if self.model.options.weight_kind == "count" else 1
        return Losses(
            float(weights.sum()),
            float(losses.sum()),
            float(losses @ (losses / copies)),
            posterior @ weights,
            np.bincount(actual, weights, classes).astype(np.float64),
            tuple(Ranking.of(posterior[c], actual == c, rows.weights, limit) for c in ranked),
            ScoreSpread.of(posterior, rows.weights, actual),
        )


@dataclass(frozen=True)
class Labels(Additive):
    """The rows of each class, and their weight."""

    rows: Counter[Any]
    weights: Counter[Any]


@dataclass(frozen=True)
class CountLabels(Request[Labels]):
    columns = ()

    def measure(self, rows: Rows) -> Labels:
        counts = np.bincount(rows.labels), np.bincount(rows.labels, rows.weights)
        return Labels(*(Counter(dict(zip(rows.classes, n.tolist(), strict=True))) for n in counts))


def tallies(found: ByKey[Labels], model: Model) -> Tallies:
    are_counts = model.options.weight_kind == "count"
    return {key: dict(own.weights if are_counts else own.rows) for key, own in found.parts.items()}
