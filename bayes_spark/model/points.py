"""A scorecard's scale: 600 points at odds of 50 to 1 against, and 20 more when they double."""

from math import log

import numpy as np

#: The points for one of log odds, and those of even odds.
FACTOR = 20 / log(2)
_EVEN = 600 - FACTOR * log(50)


def points_of(logs: np.ndarray, positive: int) -> np.ndarray:
    """From the two classes' log joint probabilities, (2, ...)."""
    return _EVEN + FACTOR * (logs[1 - positive] - logs[positive])


def to_whole_points(log_prior: np.ndarray, positive: int) -> np.ndarray:
    """The offset that takes the prior to the nearest whole points."""
    points = points_of(log_prior, positive)
    return np.eye(2)[positive] * (points - np.rint(points)) / FACTOR
