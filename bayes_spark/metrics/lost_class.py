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
#: Each has the number of ways to get there that count, of which the first is at once.
_LOST, _FALLEN = {0.001: 4, 0.05: 4, 0.12: 4}, {0.2: 1, 0.27: 1, 0.35: 2, 0.5: 4, 0.7: 4}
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
    lengths = np.unique(np.geomspace(1, max(most, 1), 24).round().astype(int)).tolist()
    pasts = {n: (counts[:-n], sizes[:-n]) for n in lengths if n <= most and counts[:-n].any()}

    def gain(length: int, floors: dict[float, int], shape: float) -> float:
        """Of the best way to fall to one of these floors, over a steady rate."""
        ripe = np.minimum((np.arange(len(counts))[::-1] + 0.5) / length, 1)
        ways = np.array([ripe == 1, ripe, 1 - (1 - ripe) ** 3, ripe**2])
        falls = [floor + (1 - floor) * ways[:count] for floor, count in floors.items()]
        shares = np.vstack([*falls, np.ones(len(counts))])
        means = shares * sizes * (counts.sum() / (shares @ sizes))[:, None]
        *fits, steady = _log_likelihood(counts, means, shape)
        return float(max(fits) - steady)

    gains = {n: gain(n, _LOST, _shape(*past)) for n, past in pasts.items()}
    if max(gains.values(), default=0) <= odds:
        return 0
    best = max(gains, key=gains.__getitem__)
    past, ends = pasts[best], {best, math.ceil(best / 2), math.ceil(best / 4)}
    lost, fallen = (max(gain(n, own, _shape(*past)) for n in pasts) for own in (_LOST, _FALLEN))
    is_new = any(_is_lowest(counts[-n:].sum(), sizes[-n:].sum(), *past, n) for n in ends)
    return best if is_new and lost > fallen - 1 else 0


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
