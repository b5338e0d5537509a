"""From counts to probabilities. The class axis is first and the outcome's is last."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayes_spark.errors import BayesError
from bayes_spark.options.training import Training

_STRENGTHS = 2.0 ** np.arange(0, 21)


class Smoothing(Protocol):
    def prior(self, counts: np.ndarray) -> np.ndarray:
        """P(class), from (classes,)."""

    def margin(self, counts: np.ndarray) -> np.ndarray:
        """P(value | class), from (classes, values)."""

    def conditional(self, counts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
        """P(value | parents, class), from (classes, parents..., values).

        `backoff` is the table with a parent fewer, and broadcasts against `counts`.
        """

    def supports(self, counts: np.ndarray, backoff: np.ndarray, rivals: int) -> bool:
        """Whether to keep the parent that `backoff` lacks, the best of `rivals` candidates."""


def smoothing_for(options: Training) -> Smoothing:
    strength = options.smoothing_strength
    if strength == 0:
        raise BayesError(f"--smoothing-strength must be above 0 for {options.smoothing} smoothing.")
    if options.smoothing == "laplace":
        return Laplace(1.0 if strength is None else strength)
    return Hierarchical(strength)


def normalised(weights: np.ndarray) -> np.ndarray:
    """Weights scaled to sum to 1 along the last axis; uniform where all are 0."""
    totals = weights.sum(axis=-1, keepdims=True)
    uniform = np.full(weights.shape, 1 / max(weights.shape[-1], 1))
    return np.divide(weights, totals, out=uniform, where=totals > 0)


@dataclass(frozen=True)
class Laplace:
    """(count + strength) / (total + strength * outcomes), in every table."""

    strength: float

    def prior(self, counts: np.ndarray) -> np.ndarray:
        return normalised(counts + self.strength)

    def margin(self, counts: np.ndarray) -> np.ndarray:
        return normalised(counts + self.strength)

    def conditional(self, counts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
        return normalised(counts + self.strength)

    def supports(self, counts: np.ndarray, backoff: np.ndarray, rivals: int) -> bool:
        return True


@dataclass(frozen=True)
class Hierarchical:
    """Each table is shrunk toward a simpler one, by the strength that its counts make likeliest.

    So a table of noise, however large, collapses into the simpler one and gives no evidence.
    """

    strength: float | None = None

    def prior(self, counts: np.ndarray) -> np.ndarray:
        return normalised(counts + 1 / len(counts))

    def margin(self, counts: np.ndarray) -> np.ndarray:
        # Shrink P(class | value) toward the base rate, then turn it round by Bayes' rule. Adding
        # the same pseudo-counts to every class would make each rare value favour a rare class.
        class_given_value = self.conditional(counts.T, self.prior(counts.sum(axis=1)))
        return normalised(class_given_value.T * self.prior(counts.sum(axis=0)))

    def conditional(self, counts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
        strength = self.strength or _STRENGTHS[log_bayes_factors(counts, backoff).argmax()]
        return normalised(counts + strength * backoff)

    def supports(self, counts: np.ndarray, backoff: np.ndarray, rivals: int) -> bool:
        return bool(log_bayes_factors(counts, backoff).max() > np.log(max(rivals, 2)))


def log_bayes_factors(counts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
    """For each strength, how much likelier Dirichlet(strength * backoff) makes the counts than
    `backoff` itself does. Rounded, so that the order of a sum never decides between two."""
    from scipy.special import gammaln

    def excess(n: np.ndarray, alpha: np.ndarray | float) -> float:
        return float((gammaln(n + alpha) - gammaln(alpha) - n * np.log(alpha)).sum())

    seen = (counts > 0) & (backoff > 0)
    cells, base = counts[seen], np.broadcast_to(backoff, counts.shape)[seen]
    totals = counts.sum(axis=-1)
    totals = totals[totals > 0]
    return np.round([excess(cells, s * base) - excess(totals, s) for s in _STRENGTHS], 4)
