"""The one account of time: a cell's value wanders from spell to spell, and is forecast.

In a table with spells each cell follows a first-order autoregression. The level, which is the table
of spells alone, is the sum of several, whose memories are from none to longer than the history.
"""

from dataclasses import dataclass, field

import numpy as np

from bayes_spark.inference.kalman import filtered, smoothed
from bayes_spark.learn.auto import constants

#: The variances of the level's parts are chosen on so many channels, and on the latest spells.
_CHANNELS, _SPELLS = 4, 2048


def recency(ages: np.ndarray) -> np.ndarray:
    """How far spells of these ages, as shares of the history, say how fast things now change."""
    return np.exp2(-ages / constants.RECENT)


@dataclass(eq=False)
class Drift:
    """`links`, (cells, parts), are each part's correlation with the cell before, and `persistences`
    those of consecutive spells. `sums` are the latest pulls and precisions."""

    persistences: np.ndarray
    links: np.ndarray
    variances: np.ndarray
    sums: np.ndarray = field(init=False)

    @classmethod
    def of(cls, keys: np.ndarray, spells: int, is_level: bool) -> "Drift":
        memories = constants.MEMORIES[max(constants.LONGEST * spells, 2) >= constants.MEMORIES]
        persistences = np.exp(-1 / memories) if is_level else np.array([constants.PERSISTENCE])
        follows = np.diff(keys // spells, prepend=-1) == 0
        links = follows[:, None] * persistences ** np.diff(keys, prepend=0)[:, None]
        return cls(persistences, links, np.full(len(persistences), 0.01))

    def choose_variances(self, sums: np.ndarray) -> float:
        """Moves each part's log variance to its posterior mean, and returns the evidence."""
        links, among = self.links[-_SPELLS:].copy(), constants.VARIANCES[::2]
        links[0] = 0
        busiest = np.argsort(-sums[..., 1].sum(axis=1), kind="stable")[:_CHANNELS]
        channels = np.ascontiguousarray(sums[busiest, -_SPELLS:, :2].swapaxes(1, 2))
        weights = recency(np.linspace(1, 0, len(links)))
        weights *= weights.sum() / (weights @ weights)
        variances, found = self.variances, np.zeros(len(among))
        for part in reversed(range(len(variances))):  # The longest memory has the first say.
            for i, variances[part] in enumerate(among):
                found[i] = sum(filtered(*own, links, variances)[0] @ weights for own in channels)
            odds = np.exp(found - found.max())
            variances[part] = np.exp(odds @ np.log(among) / odds.sum())
        return float(found.max())

    def posterior(self, sums: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `kernels.heavy_tailed`."""
        pulls, parts, _, wholes = np.ascontiguousarray(np.moveaxis(sums, -1, 0))
        self.sums = np.stack([pulls, parts], axis=1)
        _, doubts = smoothed(pulls, parts, self.links, self.variances)
        pulls = pulls + (wholes - parts) * means
        return smoothed(pulls, wholes, self.links, self.variances)[0], doubts

    def forecast(
        self, last: np.ndarray, idle: np.ndarray, horizon: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The means and variances, (channels, runs), over the coming `horizon` of spells, of the
        runs of cells that end at `last`, and have been `idle` for so many spells since."""
        ahead = (horizon * np.linspace(0, 1, 16) + constants.LAG)[:, None]
        kept = np.mean(self.persistences**ahead, axis=0) * self.persistences ** idle[:, None]
        if len(self.variances) == 1:
            means, doubts = smoothed(*self.sums.swapaxes(0, 1).copy(), self.links, self.variances)
            kept, variance = kept[:, 0], self.variances[0]
            return means[:, last] * kept, variance + kept**2 * (doubts[:, last] - variance)
        ends = [filtered(*own, self.links, self.variances)[3:] for own in self.sums]
        lost = self.variances @ (1 - kept[0] ** 2)
        means = np.array([kept @ state for state, _ in ends])
        return means, np.array([kept @ doubts @ kept[0] + lost for _, doubts in ends])
