"""What a model's decisions cost on rows of known class."""

from dataclasses import dataclass

import numpy as np

from bayes_spark.engine.plan import Additive
from bayes_spark.engine.rows import Rows
from bayes_spark.scoring.decisions import Costs

#: Where the cost curve is measured: evenly in log odds, from about 0.0001 to 0.9999.
THRESHOLDS = 1 / (1 + np.exp(-np.arange(-92, 93) / 10))


@dataclass(frozen=True)
class CostSums(Additive):
    """Weighted sums over the rows whose costs are known; the others are `unknown`.

    `taken` is (weight and cost, actions) of the decisions, and `baseline` their cost under the
    prior. `by_band` is each action's cost were it always taken, between each two thresholds of the
    positive class's probability; `by_side` is the same on the other classes' rows, and on its own.
    """

    unknown: int
    taken: np.ndarray
    baseline: float
    by_band: np.ndarray
    by_side: np.ndarray

    @classmethod
    def of(
        cls,
        costs: Costs,
        rows: Rows,
        posterior: np.ndarray,
        actual: np.ndarray,
        prior: np.ndarray,
        positive: int | None,
    ) -> "CostSums":
        incurred = costs.incurred(actual, rows.batch)
        is_known = ~np.isnan(incurred[0])
        weights, each = rows.weights_or_ones * is_known, np.arange(len(rows))
        incurred = np.where(is_known, incurred, 0) * weights
        decided, under_prior = (
            costs.expected(belief, rows.batch).argmin(axis=0)
            for belief in (posterior, np.broadcast_to(prior[:, None], posterior.shape))
        )
        bands = np.searchsorted(THRESHOLDS, posterior[positive or 0], "right")

        def sums(bins: np.ndarray, size: int, of: np.ndarray | tuple) -> np.ndarray:
            return np.array([np.bincount(bins, amount, size) for amount in of], np.float64)

        return cls(
            int((~is_known).sum()),
            sums(decided, len(incurred), (weights, incurred[decided, each])),
            float(incurred[under_prior, each].sum()),
            sums(bands, len(THRESHOLDS) + 1, incurred),
            sums(actual == positive, 2, incurred),
        )

    def per_row(self, cost: float) -> float | None:
        weight = self.taken[0].sum()
        return float(cost / weight) if weight else None


@dataclass(frozen=True)
class ActionCost:
    """The `share` of the rows that get an action, and its part of the cost per row."""

    name: str
    share: float
    cost: float


@dataclass(frozen=True)
class CostCurve:
    """The cost per row of taking `above` from each threshold up, and `below` under it."""

    thresholds: tuple[float, ...]
    costs: tuple[float, ...]
    above: str
    below: str


def unknown_amounts(rows: int) -> str:
    return f"{rows:,} rows lack an amount, and are not in the cost."


def action_costs(cost_sums: CostSums, actions: tuple[str, ...]) -> tuple[ActionCost, ...]:
    if not (weight := cost_sums.taken[0].sum()):
        return ()
    shares, costs = (cost_sums.taken / weight).tolist()
    return tuple(map(ActionCost, actions, shares, costs))


def cost_curve(cost_sums: CostSums, actions: tuple[str, ...]) -> CostCurve | None:
    """Between the action that suits the positive class best, and that which suits the others."""
    below, above = cost_sums.by_side.argmin(axis=0)
    if below == above:
        return None
    switching = np.cumsum(cost_sums.by_band[below] - cost_sums.by_band[above])[:-1]
    costs = (cost_sums.by_band[above].sum() + switching) / cost_sums.taken[0].sum()
    thresholds = tuple(THRESHOLDS.tolist())
    return CostCurve(thresholds, tuple(costs.tolist()), actions[above], actions[below])
