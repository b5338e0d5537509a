"""The base rate's drift: a level of log odds for each spell of time, and its forecast.

The corrections are fitted beside the level, so that no column is credited with what only happened
at one time. The model keeps the forecast alone.
"""

from dataclasses import dataclass

import numpy as np

from bayes_spark.learn.weighting.weights import Observations
from bayes_spark.stats.kernel import softmax

#: The half-lives of the averages that are tried, as shares of all spells.
_MEMORIES = (np.inf, 0.25, 0.06, 0.015, 0.004, 0.001)
#: A forecast is judged on the spells that follow it, up to this share of all.
_HORIZON = 0.04
_EVEN = 1.0


@dataclass(frozen=True)
class Forecast:
    """The coming level, (classes,), and the factor by which doubt of it tempers log odds."""

    level: np.ndarray
    temper: float

    def applied(self, scores: np.ndarray) -> np.ndarray:
        return self.temper * (scores + self.level[:, None])


def forecast(
    levels: np.ndarray, spells: np.ndarray, scores: np.ndarray, outcomes: Observations
) -> Forecast:
    """From the fitted `levels`, (classes, spells), and the `scores` that include them.

    The forecast is the mix of moving averages that would have done best in the past. A fitted level
    knows its later neighbours, so each spell's own errors are first added back to it.
    """
    from scipy.optimize import nnls

    chances, size = softmax(scores), spells[outcomes.weights > 0].max() + 1

    def by_spell(values: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(spells, own * outcomes.weights)[:size] for own in values])

    precision = by_spell(chances * (1 - chances)) + 1e-9
    # With two classes both errors speak of the same log odds.
    step = (len(scores) - 1) / len(scores)
    sums = precision * levels[:, :size] + step * by_spell(outcomes.errors(chances))
    ahead = np.subtract.outer(np.arange(size), np.arange(size))
    later = (ahead < 0) & (ahead >= -max(_HORIZON * size, 1))
    weight = precision @ later.T
    observed = sums @ later.T / (weight + 1e-9)
    spread = _spread(levels[:, :size], precision, later)

    pasts = [np.exp2(-np.abs(ahead) / (memory * size)) * (ahead >= 0) for memory in _MEMORIES]
    averages = np.array([sums @ past.T / (precision @ past.T + 1e-12) for past in pasts])
    judged = weight * (np.arange(size) >= size // 8)
    misses = ((averages - observed) * np.sqrt(judged)).reshape(len(pasts), -1)
    # A heavy row makes the shares add up to 1, and a light one for each keeps them near equal.
    heavy = 1e3 * (np.abs(misses).max() + 1)
    system = np.vstack([misses.T, np.full(len(pasts), heavy), _EVEN * np.eye(len(pasts))])
    shares = nnls(system, heavy * (np.arange(len(system)) == misses.shape[1]))[0].round(4)
    shares /= shares.sum()
    noise = (judged * step / (weight + 1e-9)).sum()
    error = float((((shares @ misses) ** 2).sum() - noise) / (judged.sum() + 1e-9))
    level = shares @ averages[:, :, -1]
    variance = 2 * (max(error, 0) + spread) / step
    # The mean of a logistic over normal log odds (MacKay, 1992).
    return Forecast(level, (1 + np.pi * variance / 8) ** -0.5)


def _spread(levels: np.ndarray, precision: np.ndarray, later: np.ndarray) -> float:
    """The variance of the level within a horizon."""
    weight = precision @ later.T + 1e-9
    squares = (precision * levels**2) @ later.T - ((precision * levels) @ later.T) ** 2 / weight
    return float(squares.sum() / weight.sum())
