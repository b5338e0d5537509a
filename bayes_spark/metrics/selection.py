"""The rows that a threshold or a budget would flag, and how evenly that falls on groups."""

from dataclasses import dataclass, replace

import numpy as np

from bayes_spark.metrics.outcomes import Outcomes


@dataclass(frozen=True)
class Flagged:
    """The rows from `threshold` up: their share of all, and how well they find the positive class.

    A group's `adverse_impact_ratio` is its `selection_rate` over the highest of any group.
    """

    threshold: float
    selection_rate: float
    precision: float | None
    recall: float | None
    adverse_impact_ratio: float | None = None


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
        threshold, taken = _at_budget(parts, positive, top if top < 1 else min(top / whole.rows, 1))
    found = []
    for part, (others, members) in zip(parts, taken, strict=True):
        weight, wanted = float(others + members), float(part.confusion[positive].sum())
        precision = float(members / weight) if weight else None
        recall = float(members / wanted) if wanted else None
        found.append(Flagged(threshold, weight / float(part.confusion.sum()), precision, recall))
    if highest := max((group.selection_rate for group in found[1:]), default=0):
        found[1:] = [replace(g, adverse_impact_ratio=g.selection_rate / highest) for g in found[1:]]
    return found


def _at_budget(
    parts: list[Outcomes], positive: int, share: float
) -> tuple[float, list[np.ndarray]]:
    """The cut, and each part's flagged others and members. Rows that tie at it count in part."""
    thresholds, *counts = parts[0].rankings[positive].descending()
    reached = np.append(0, np.cumsum(np.sum(counts, axis=0)))
    budget = share * reached[-1]
    last = int(np.searchsorted(reached[1:], budget * (1 - 1e-12)))
    of_ties = min((budget - reached[last]) / (reached[last + 1] - reached[last]), 1)
    cut, above = thresholds[last], thresholds[last - 1] if last else np.inf
    taken = []
    for part in parts:
        own, *counts = part.rankings[positive].descending()
        taken.append(np.array(counts) @ np.where(own >= above, 1, (own >= cut) * of_ties))
    return float(cut), taken
