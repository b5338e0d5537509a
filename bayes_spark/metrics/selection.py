"""The rows that a threshold or a budget would flag."""

from dataclasses import dataclass

import numpy as np

from bayes_spark.metrics.figures import ratio
from bayes_spark.metrics.outcomes import Outcomes
from bayes_spark.metrics.ranking import Ranking


@dataclass(frozen=True)
class Flagged:
    """The rows from `threshold` up: their share of all, and how well they find the positive class.

    A group's `adverse_impact_ratio` is the `ratio` of its `Impact`.
    """

    threshold: float
    selection_rate: float
    precision: float | None
    recall: float | None
    adverse_impact_ratio: float | None = None


@dataclass(frozen=True)
class Cut:
    """Flags the scores from `above` up, and the share `of_ties` of the others from `threshold`."""

    threshold: float
    above: float | None = None
    of_ties: float = 1.0

    @classmethod
    def at_budget(cls, ranking: Ranking, top: float, rows: int) -> "Cut":
        """`top` is a share, or a count of the `rows`."""
        thresholds, *counts = ranking.descending()
        reached = np.append(0, np.cumsum(np.sum(counts, axis=0)))
        budget = (top if top < 1 else min(top / rows, 1)) * reached[-1]
        last = int(np.searchsorted(reached[1:], budget * (1 - 1e-12)))
        of_ties = min((budget - reached[last]) / (reached[last + 1] - reached[last]), 1)
        return cls(float(thresholds[last]), thresholds[last - 1] if last else np.inf, of_ties)

    def shares(self, scores: np.ndarray) -> np.ndarray:
        """How much of each row is flagged."""
        reached = (scores >= self.threshold) * self.of_ties
        return reached if self.above is None else np.where(scores >= self.above, 1, reached)

    def flagged(self, outcomes: Outcomes, positive: int) -> Flagged:
        """Those of a plain threshold were counted exactly, and a budget's are in the ranking."""
        others, members = outcomes.flagged
        if self.above is not None:
            scores, *counts = outcomes.rankings[positive].descending()
            others, members = np.array(counts) @ self.shares(scores)
        weight, actual = others + members, outcomes.confusion.sum(axis=1)
        found = ratio(members, weight), ratio(members, actual[positive])
        return Flagged(self.threshold, min(float(weight / actual.sum()), 1.0), *found)


def cut_of(
    whole: Outcomes, positive: int, threshold: float | None, top: float | None
) -> Cut | None:
    """One cut, taken from the whole, serves all its groups."""
    if top:
        return Cut.at_budget(whole.rankings[positive], top, whole.rows)
    return None if threshold is None else Cut(threshold)
