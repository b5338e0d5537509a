"""From counts to probabilities. The class axis is first and the outcome's is last."""

from dataclasses import dataclass

import numpy as np

from bayes_spark.errors import BayesError
from bayes_spark.options.training import Training
from bayes_spark.stats.kernel import softmax

_STRENGTHS = 2.0 ** np.arange(0, 21)
_CELLS_AT_ONCE = 2**14


def normalised(weights: np.ndarray) -> np.ndarray:
    """Weights scaled to sum to 1 along the last axis; uniform where all are 0."""
    totals = weights.sum(axis=-1, keepdims=True)
    uniform = np.full(weights.shape, 1 / max(weights.shape[-1], 1))
    return np.divide(weights, totals, out=uniform, where=totals > 0)


def shrunk(
    counts: np.ndarray,
    backoff: np.ndarray | float,
    strength: np.ndarray | float,
    totals: np.ndarray | float | None = None,
) -> np.ndarray:
    """The m-estimate: frequencies, as if `strength` more rows had followed `backoff`.

    `totals` are the sums along the last axis, unless `counts` are only some of the cells.
    """
    totals = counts.sum(axis=-1, keepdims=True) if totals is None else totals
    return (counts + strength * backoff) / (totals + strength)


@dataclass(frozen=True)
class Smoothing:
    """Plain frequencies, which is `none`. Every other method adds pseudo-counts to them."""

    def pseudo_counts(self, counts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
        """What to add to `counts`, (classes, parents..., values); it broadcasts against them.

        `backoff` is the table with a parent fewer. Here it fills in where there are no rows.
        """
        return backoff * (counts.sum(axis=-1, keepdims=True) == 0)

    def class_pseudo_counts(self, counts: np.ndarray) -> np.ndarray:
        return self.pseudo_counts(counts, np.full(len(counts), 1 / len(counts)))

    def prior(self, counts: np.ndarray) -> np.ndarray:
        """P(class), from (classes,)."""
        return normalised(counts + self.class_pseudo_counts(counts))

    def margin(self, counts: np.ndarray) -> np.ndarray:
        """P(value | class), from (classes, values)."""
        return self.conditional(counts, overall(counts))

    def conditional(self, counts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
        """P(value | parents, class), from (classes, parents..., values)."""
        return normalised(counts + self.pseudo_counts(counts, backoff))

    def supports(self, counts: np.ndarray, backoff: np.ndarray, rivals: int) -> bool:
        """Whether to keep the parent that `backoff` lacks, the best of `rivals` candidates."""
        return True


def overall(counts: np.ndarray) -> np.ndarray:
    """P(value) over all classes, never 0, from (classes, values)."""
    totals = counts.sum(axis=0)
    return normalised(np.where(totals > 0, totals, 0.5))


@dataclass(frozen=True)
class Laplace(Smoothing):
    """(count + strength) / (total + strength * outcomes), in every table."""

    strength: float = 1.0

    def pseudo_counts(self, counts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
        return np.array(self.strength)


@dataclass(frozen=True)
class MEstimate(Smoothing):
    """(count + strength * backoff) / (total + strength)."""

    strength: float = 1.0

    def pseudo_counts(self, counts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
        return self.strength * backoff


@dataclass(frozen=True)
class Constant(Smoothing):
    """A probability of 0 becomes strength / n, where the table has n rows; then it is rescaled."""

    strength: float = 0.5

    def pseudo_counts(self, counts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
        floor = self._numerator(counts) / max(float(counts.sum()), 1)
        zeros = (counts == 0) * counts.sum(axis=-1, keepdims=True)
        return zeros * floor + super().pseudo_counts(counts, backoff)

    def _numerator(self, counts: np.ndarray) -> np.ndarray | float:
        return self.strength


@dataclass(frozen=True)
class ConstantPrior(Constant):
    """A probability of 0 becomes strength * P(class) / n."""

    strength: float = 1.0

    def _numerator(self, counts: np.ndarray) -> np.ndarray | float:
        by_class = counts.sum(axis=tuple(range(1, counts.ndim)), keepdims=True)
        return self.strength * by_class / (by_class.sum() or 1)


@dataclass(frozen=True)
class Hierarchical(Smoothing):
    """Each table is shrunk toward a simpler one, by a strength that is learned from its counts.

    So a table of noise, however large, collapses into the simpler one and gives no evidence.
    """

    strength: float | None = None

    def pseudo_counts(self, counts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
        return (self.strength or learned_strength(log_bayes_factors(counts, backoff))) * backoff

    def class_pseudo_counts(self, counts: np.ndarray) -> np.ndarray:
        return np.array(1 / len(counts))

    def margin(self, counts: np.ndarray) -> np.ndarray:
        # Shrink P(class | value) toward the base rate, then turn it round by Bayes' rule. Adding
        # the same pseudo-counts to every class would make each rare value favour a rare class.
        class_given_value = self.conditional(counts.T, self.prior(counts.sum(axis=1)))
        return normalised(class_given_value.T * self.prior(counts.sum(axis=0)))

    def supports(self, counts: np.ndarray, backoff: np.ndarray, rivals: int) -> bool:
        return bool(log_bayes_factors(counts, backoff).max() > np.log(max(rivals, 2)))


def smoothing_for(options: Training) -> Smoothing:
    strength = options.smoothing_strength
    if options.smoothing == "none":
        if strength:
            raise BayesError("--smoothing none has no strength. Leave --smoothing-strength out.")
        return Smoothing()
    if strength is not None and not 0 < strength < np.inf:
        raise BayesError(
            f"--smoothing-strength is {strength:g}; expected a finite number above 0. "
            "For plain frequencies, use --smoothing none."
        )
    method = {
        "hierarchical": Hierarchical,
        "laplace": Laplace,
        "m-estimate": MEstimate,
        "constant": Constant,
        "constant-prior": ConstantPrior,
    }[options.smoothing]
    return method() if strength is None else method(strength)


def learned_strength(log_factors: np.ndarray) -> float:
    """The posterior mean of the log strength, under a prior that falls as 1 / sqrt(strength).

    A few rows fit every large strength about equally, so the likeliest alone would often be the
    largest, and erase what they do say.
    """
    logs = log_factors - np.log(_STRENGTHS) / 2
    posterior = softmax(logs)
    return float(2 ** np.round(posterior @ np.log2(_STRENGTHS), 3))


def log_bayes_factors(counts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
    """For each strength, how much likelier Dirichlet(strength * backoff) makes the counts than
    `backoff` itself does."""
    seen = (counts > 0) & (backoff > 0)
    base = np.broadcast_to(backoff, counts.shape)[seen]
    return sparse_log_bayes_factors(counts[seen], base, counts.sum(axis=-1))


def sparse_log_bayes_factors(cells: np.ndarray, base: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The same, from the cells that have rows, their back-off probabilities and the totals of
    each distribution. Rounded, so that the order of a sum never decides between two."""
    totals = totals[totals > 0]
    return np.round(_excess(cells, base) - _excess(totals, np.ones(len(totals))), 4)


def _excess(counts: np.ndarray, base: np.ndarray) -> np.ndarray:
    from scipy.special import gammaln

    total = np.zeros(len(_STRENGTHS))
    # A single row is as likely under any strength.
    counts, base = counts[counts != 1], base[counts != 1]
    for start in range(0, len(counts), _CELLS_AT_ONCE):
        n = counts[start : start + _CELLS_AT_ONCE]
        alpha = _STRENGTHS[:, None] * base[start : start + _CELLS_AT_ONCE]
        total += (gammaln(n + alpha) - gammaln(alpha) - n * np.log(alpha)).sum(axis=1)
    return total
