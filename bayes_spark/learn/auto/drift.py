"""The one account of time: a cell's value wanders from spell to spell, and is forecast.

In a table with spells each cell follows a first-order autoregression. The level, which is the table
of spells alone, is the sum of several, whose memories are from none to longer than the history.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from bayes_spark.inference.kalman import filtered, smoothed
from bayes_spark.learn.auto import constants
from bayes_spark.learn.auto.kernels import evidence

#: The variances of the level's parts are chosen on so many channels, and on the latest spells.
_CHANNELS, _SPELLS = 4, 2048


def recency(ages: np.ndarray) -> np.ndarray:
    """How far spells of these ages, as shares of the history, say how fast things now change."""
    return np.exp2(-ages / constants.RECENT)


@dataclass(eq=False)
class Drift:
    """`persistences` are each part's correlation in consecutive spells, and `gaps`, (cells, 1), the
    spells since the cell before. `sums` are the latest pulls and precisions."""

    persistences: np.ndarray
    gaps: np.ndarray
    variances: np.ndarray
    sums: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.links = self.persistences**self.gaps

    @classmethod
    def of(cls, keys: np.ndarray, spells: int, is_level: bool) -> "Drift":
        memories = constants.MEMORIES[max(constants.LONGEST * spells, 2) >= constants.MEMORIES]
        persistences = np.exp(-1 / memories) if is_level else np.array(constants.PERSISTENCES[:1])
        follows = np.diff(keys // spells, prepend=-1) == 0
        gaps = np.where(follows, np.diff(keys, prepend=0), np.inf)[:, None]
        return cls(persistences, gaps, np.full(len(persistences), constants.PART_VARIANCE[0]))

    @cached_property
    def _choices(self) -> dict[float, np.ndarray]:
        return {own: own**self.gaps for own in constants.PERSISTENCES}

    def choose_persistence(self, sums: np.ndarray, variance: float) -> None:
        """For a single part with this variance, by the evidence."""
        self.variances[0], links = variance, self._choices
        best = max(
            links, key=lambda p: evidence(sums, links[p][:, 0], self.variances, constants.SANDWICH)
        )
        self.persistences[0], self.links = best, links[best]

    def kept(self, horizon: float, idle: np.ndarray) -> np.ndarray:
        """The share of each part, (cells, parts), that lasts on average over the coming `horizon`
        of spells, in cells that have been `idle` for so many."""
        ahead = (horizon * np.linspace(0, 1, 16) + constants.LAG)[:, None]
        return np.mean(self.persistences**ahead, axis=0) * self.persistences ** idle[:, None]

    def choose_variances(self, sums: np.ndarray) -> float:
        """Moves the parts' variances toward their posterior mode, and returns the evidence.

        They move together, since one by one the first part would take all that any can explain."""
        links, (usual, spread) = self.links[-_SPELLS:].copy(), constants.PART_VARIANCE
        links[0] = 0
        busiest = np.argsort(-sums[..., 1].sum(axis=1), kind="stable")[:_CHANNELS]
        channels = np.ascontiguousarray(sums[busiest, -_SPELLS:, :2].swapaxes(1, 2))
        weights = recency(np.linspace(1, 0, len(links)))
        weights *= weights.sum() / (weights @ weights)

        def likelihood(logs: np.ndarray) -> float:
            return sum(filtered(*own, links, np.exp(logs))[0] @ weights for own in channels)

        def cost(logs: np.ndarray) -> float:
            return np.sum(((logs - np.log(usual)) / spread) ** 2) / 2 - likelihood(logs)

        bounds, options = [(-14, 3)] * links.shape[1], {"maxiter": 4, "eps": 1e-4}
        logs = minimize(cost, np.log(self.variances), bounds=bounds, options=options).x.round(2)
        self.variances = np.exp(logs)
        return float(likelihood(logs))

    def posterior(self, sums: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `kernels.heavy_tailed`."""
        pulls, parts, _, wholes = np.ascontiguousarray(np.moveaxis(sums, -1, 0))
        self.sums = np.stack([pulls, parts], axis=1)
        found, doubts = smoothed(pulls, parts, self.links, self.variances)
        if np.array_equal(parts, wholes):  # As for sums alone.
            return found, doubts
        pulls = pulls + (wholes - parts) * means
        return smoothed(pulls, wholes, self.links, self.variances)[0], doubts

    def forecast(self, last: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and variances, (channels, runs), of the runs of cells that end at `last`."""
        if len(self.variances) == 1:
            means, doubts = smoothed(*self.sums.swapaxes(0, 1).copy(), self.links, self.variances)
            kept, variance = kept[:, 0], self.variances[0]
            return means[:, last] * kept, variance + kept**2 * (doubts[:, last] - variance)
        ends = [filtered(*own, self.links, self.variances)[3:] for own in self.sums]
        lost = self.variances @ (1 - kept[0] ** 2)
        means = np.array([kept @ state for state, _ in ends])
        return means, np.array([kept @ doubts @ kept[0] + lost for _, doubts in ends])
