"""The rows that a threshold or a budget would flag."""

from dataclasses import dataclass

import numpy as np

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
    above: float = np.inf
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
        return np.where(scores >= self.above, 1, (scores >= self.threshold) * self.of_ties)

    def taken(self, ranking: Ranking) -> np.ndarray:
        """The flagged weight of the others and of the members."""
        scores, *counts = ranking.descending()
        return np.array(counts) @ self.shares(scores)


def flagged_in(
    whole: Outcomes,
    groups: list[Outcomes],
    positive: int,
    threshold: float | None,
    top: float | None,
) -> list[Flagged]:
    """For the whole and then each group. One cut, taken from the whole, serves all."""
    parts = [whole, *groups]
    if top is None:
        assert threshold is not None
        taken = [part.flagged for part in parts]
    else:
        cut = Cut.at_budget(whole.rankings[positive], top, whole.rows)
        threshold, taken = cut.threshold, [cut.taken(part.rankings[positive]) for part in parts]
    found = []
    for part, (others, members) in zip(parts, taken, strict=True):
        weight, wanted = float(others + members), float(part.confusion[positive].sum())
        precision = float(members / weight) if weight else None
        recall = float(members / wanted) if wanted else None
        found.append(Flagged(threshold, weight / float(part.confusion.sum()), precision, recall))
    return found
