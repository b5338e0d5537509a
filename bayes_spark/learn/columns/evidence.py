"""Whether telling a column's values apart says more about the label than merging them."""

import numpy as np

from bayes_spark.stats.profile import Profile

#: Nats. Chance alone gains as much in under one column of 500.
CLEARLY = 4.0
_STRENGTHS = (2.0, 16.0, 128.0)


def gain(counts: np.ndarray, profile: Profile) -> float:
    """The nats that knowing the value saves on these rows, each predicted from all the others.

    `counts` is (classes, values), and small weights count as whole rows.
    """
    counts = counts * max(profile.rows / profile.class_counts.sum(), 1.0)
    by_class = counts.sum(axis=1, keepdims=True)
    prior = (by_class + 0.5) / (by_class + 0.5).sum()

    def log_likelihood(cells: np.ndarray, strength: float) -> float:
        own = np.minimum(cells, 1)
        predicted = (cells - own + strength * prior) / (cells.sum(axis=0) - own + strength)
        return float((cells * np.log(predicted)).sum())

    best = max(log_likelihood(counts, strength) for strength in _STRENGTHS)
    return round(best - log_likelihood(by_class, _STRENGTHS[-1]), 4)
