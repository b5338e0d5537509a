"""Whether some periods have all but lost a class, beyond what chance and the past would give.

A period's count of a class is negative binomial: Poisson, about a rate that wanders from period
to period as much as it has in the past. `counts` and `sizes` are (periods,), from the earliest.
"""

import math

import numpy as np

#: With more classes, it is ordinary for one to die out.
MOST_CLASSES = 5
#: Until the past shows otherwise, a rate wanders by this share. That belief is worth two periods.
_WANDER, _WANDER_PERIODS = 0.35, 2
#: What is left of a rate that is lost, and of one that has only fallen.
_LOST, _FALLEN = (0.001, 0.05, 0.12), (0.25, 0.35, 0.5, 0.7)
_LEAST_PAST = 3


def is_lost(count: float, size: float, counts: np.ndarray, sizes: np.ndarray, odds: float) -> bool:
    """Whether one period lacks the class that the others have, by these log `odds`."""
    expected, shape = size * counts.sum() / sizes.sum(), _shape(counts, sizes)
    if count > 0.2 * expected or not _is_lowest(count, size, counts, sizes, 1):
        return False
    shape = 1 / (1 / shape + 1 / counts.sum())  # The past rate is itself in doubt.
    fits = _log_likelihood(np.array([count]), np.array([[count + 1e-9], [expected]]), shape)
    return bool(fits[0] - fits[1] > odds)


def lost_tail(counts: np.ndarray, sizes: np.ndarray, odds: float, most: float = math.inf) -> int:
    """How many of the last periods, if any, lose the class: at once, or by tailing off to none.

    Such a shape must beat a steady rate by these log `odds`, and fit as well as any fall that
    stops short of none.
    """
    most = min(most, len(counts) - max(len(counts) // 3, _LEAST_PAST))
    best, found = odds, 0
    if most < 1:
        return 0
    ages = np.arange(len(counts))[::-1] + 0.5
    floors = np.array([*_LOST, *_FALLEN])[:, None, None]
    for length in np.unique(np.geomspace(1, most, 24).round().astype(int)).tolist():
        past = counts[:-length], sizes[:-length]
        if not past[0].any():
            break
        ripe = np.minimum(ages / length, 1)
        shares = floors + (1 - floors) * np.array([ripe == 1, ripe, 1 - (1 - ripe) ** 3, ripe**2])
        exposures = np.vstack([shares.reshape(-1, len(counts)), np.ones(len(counts))]) * sizes
        means = exposures * counts.sum() / exposures.sum(axis=1, keepdims=True)
        fits = _log_likelihood(counts, means, _shape(*past))
        lost, fallen = np.split(fits[:-1], [len(_LOST) * shares.shape[1]])
        if lost.max() - fits[-1] > best and lost.max() > fallen.max() - 1:
            ends = {length, math.ceil(length / 2), math.ceil(length / 4)}
            if any(_is_lowest(counts[-n:].sum(), sizes[-n:].sum(), *past, n) for n in ends):
                best, found = lost.max() - fits[-1], length
    return found


def _is_lowest(count: float, size: float, counts: np.ndarray, sizes: np.ndarray, run: int) -> bool:
    """Whether no `run` of past periods came near so low a rate, as each weekend might.

    A run that is too small to show a rate does not count, unless it is of this size.
    """
    past, rows = (np.convolve(each, np.ones(run), "valid") for each in (counts, sizes))
    is_telling = (rows >= size / 2) | (rows * counts.sum() / sizes.sum() >= 10)
    return bool(counts.any() and (count * rows < 0.6 * past * size)[is_telling].all())


def _shape(counts: np.ndarray, sizes: np.ndarray) -> float:
    """One over the squared share by which the rate wanders, by the method of moments."""
    means = sizes * counts.sum() / sizes.sum()
    # A period tells of the wandering as far as its count is large enough to show it.
    weights = (means / (means + _WANDER**-2)) ** 2
    excess = weights @ (((counts - means) ** 2 - means) / means**2)
    periods = weights.sum() * (1 - 1 / len(counts))
    return (periods + _WANDER_PERIODS) / (max(excess, 0) + _WANDER_PERIODS * _WANDER**2)


def _log_likelihood(counts: np.ndarray, means: np.ndarray, shape: float) -> np.ndarray:
    """For each row of `means`, less the terms that do not depend on it."""
    return (counts * np.log(means) - (counts + shape) * np.log(means + shape)).sum(axis=1)
