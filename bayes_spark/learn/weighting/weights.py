"""Non-negative weights on log terms, fitted for conditional likelihood (Zaidi et al.'s WANBIA).

The score of a class is its offset plus the weighted sum of the terms. The loss is convex, and
Newton's method reaches its minimum in a few steps. `terms` is (terms, classes, rows), in float32.
"""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from bayes_spark.engine.plan import Plan
from bayes_spark.stats.kernel import log_softmax, softmax

T = TypeVar("T")

#: The curvature is estimated from about this many (class, row) cells, of at least so many rows.
_CURVATURE_CELLS, _CURVATURE_ROWS = 24_000, 3_000
#: Keeps the offset of a class with no rows finite.
_OFFSET_RIDGE = 0.1


@dataclass(frozen=True)
class Observations:
    """Each row's class, and how much the row counts in the loss."""

    labels: np.ndarray
    weights: np.ndarray
    classes: int

    @property
    def log_prior(self) -> np.ndarray:
        totals = np.bincount(self.labels, self.weights, self.classes) + 1 / self.classes
        return np.log(totals / totals.sum())

    def errors(self, probabilities: np.ndarray) -> np.ndarray:
        """(classes, rows): what happened, less its probability."""
        return (self.labels == np.arange(self.classes)[:, None]) - probabilities

    def loss(self, scores: np.ndarray) -> float:
        own = log_softmax(scores)[self.labels, np.arange(len(self.labels))]
        return -float((own * self.weights).sum(dtype=float))


@dataclass(frozen=True)
class Penalty:
    """A normal prior on the weights."""

    mean: np.ndarray
    precision: np.ndarray

    @classmethod
    def of(cls, alike: int, others: int) -> "Penalty":
        """The first `alike` weights stay near each other, so that little data gives a tempered
        naive Bayes. The others stay near 0."""
        mean = np.append(np.full(alike, max(alike, 1) ** -0.5), np.zeros(others))
        precision = np.diag(np.append(np.full(alike, 32.0), np.full(others, 4.0)))
        precision[:alike, :alike] -= 0.98 * 32 / max(alike, 1)
        return cls(mean, precision)

    def pull(self, weights: np.ndarray) -> np.ndarray:
        return self.precision @ (self.mean - weights)

    def cost(self, weights: np.ndarray) -> float:
        return float((self.mean - weights) @ self.pull(weights)) / 2


@dataclass(frozen=True)
class Fit:
    """`offset` is (classes,), beside the log prior; `scores` are (classes, rows)."""

    weights: np.ndarray
    offset: np.ndarray
    scores: np.ndarray

    @classmethod
    def at(cls, terms: np.ndarray, outcomes: Observations, weights: np.ndarray) -> "Fit":
        scores = _scores(terms, weights, outcomes.log_prior)
        return cls(weights, np.zeros(outcomes.classes), scores)

    @property
    def probabilities(self) -> np.ndarray:
        return softmax(self.scores)


@dataclass(frozen=True)
class Quadratic:
    """The log likelihood near a fit, as a function of the weights with the offsets at their best.

    A change `d` in the weights moves the best offsets by `offset_step - offset_slope @ d`.
    """

    slope: np.ndarray
    curvature: np.ndarray
    offset_step: np.ndarray
    offset_slope: np.ndarray

    @classmethod
    def around(cls, fit: Fit, terms: np.ndarray, outcomes: Observations) -> "Quadratic":
        probabilities = fit.probabilities
        errors = outcomes.errors(probabilities)
        doubt = 1 - (probabilities**2).sum(axis=0) + (errors**2).sum(axis=0)
        wanted = max(_CURVATURE_ROWS, _CURVATURE_CELLS // outcomes.classes)
        rows, boost = thin(doubt * outcomes.weights, wanted)
        chances = probabilities[:, rows]
        mass = chances * boost * outcomes.weights[rows]

        centred = terms.take(rows, axis=2)
        centred -= np.einsum("tcr,cr->tr", centred, chances)[:, None]
        mixed = np.einsum("tcr,cr->tc", centred, mass).astype(float)
        centred *= np.sqrt(mass)
        flat = centred.reshape(len(terms), mass.size)
        curvature = (flat @ flat.T).astype(float)
        # Single precision must not make repeated terms look better than singular.
        curvature[np.diag_indices(len(terms))] *= 1 + 1e-4

        between = mass.astype(float) @ chances.T
        inverse = np.linalg.inv(np.diag(between.sum(axis=1) + _OFFSET_RIDGE) - between)
        errors *= outcomes.weights
        step = inverse @ (errors.sum(axis=1, dtype=float) - _OFFSET_RIDGE * fit.offset)
        slope = terms.reshape(len(terms), errors.size) @ errors.ravel() - mixed @ step
        return cls(slope, curvature - mixed @ inverse @ mixed.T, step, inverse @ mixed.T)


def on_one_thread(plan: Plan[T]) -> Plan[T]:
    """The plan, with BLAS held to one thread between its passes.

    Threads change the order of a sum and so its last bits, which a greedy search magnifies.
    """
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be held.
    from threadpoolctl import threadpool_limits

    answers: Any = None
    while True:
        try:
            with threadpool_limits(1, "blas"):
                requests = plan.send(answers)
        except StopIteration as stop:
            return stop.value
        answers = yield requests


def thin(importance: np.ndarray, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """About `wanted` rows at even steps of importance, and how many rows each stands for."""
    if len(importance) <= wanted:
        return np.arange(len(importance)), np.ones(len(importance), np.float32)
    importance = importance.astype(float) + 1e-6
    chances = np.minimum(importance * wanted / importance.sum(), 1)
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    return rows, (1 / chances[rows]).astype(np.float32)


def fit_weights(
    terms: np.ndarray,
    outcomes: Observations,
    penalty: Penalty,
    fit: Fit | None = None,
    steps: int = 25,
) -> Fit:
    """The weights of greatest penalised likelihood, or those `steps` from `fit` toward them."""
    fit = fit or Fit.at(terms, outcomes, np.zeros(len(terms)))
    loss = _objective(fit, outcomes, penalty)
    for _ in range(steps):
        before = loss
        fit, loss = _newton_step(fit, loss, terms, outcomes, penalty)
        if before - loss < 0.01 + 1e-4 * loss:
            break
    return fit


def _newton_step(
    fit: Fit, loss: float, terms: np.ndarray, outcomes: Observations, penalty: Penalty
) -> tuple[Fit, float]:
    near = Quadratic.around(fit, terms, outcomes)
    curvature = near.curvature + penalty.precision
    target = near.slope + penalty.pull(fit.weights) + curvature @ fit.weights
    change = _non_negative_solution(curvature, target) - fit.weights
    shift = near.offset_step - near.offset_slope @ change
    scores = _scores(terms, change, shift)
    for halvings in range(16):
        size = 0.5**halvings
        moved = Fit(
            fit.weights + size * change, fit.offset + size * shift, fit.scores + size * scores
        )
        if (lower := _objective(moved, outcomes, penalty)) <= loss:
            return moved, lower
    return fit, loss


def _non_negative_solution(curvature: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The w >= 0 that minimises w'(curvature)w / 2 - target'w."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    if not len(target):
        return target
    scale = np.diag(curvature) ** -0.5
    root = np.linalg.cholesky(curvature * scale * scale[:, None])
    right = solve_triangular(root, target * scale, lower=True)
    return nnls(root.T, right, maxiter=100 * len(target))[0] * scale


def _objective(fit: Fit, outcomes: Observations, penalty: Penalty) -> float:
    offsets = _OFFSET_RIDGE * float(fit.offset @ fit.offset) / 2
    return outcomes.loss(fit.scores) + penalty.cost(fit.weights) + offsets


def _scores(terms: np.ndarray, weights: np.ndarray, offset: np.ndarray) -> np.ndarray:
    return np.tensordot(weights.astype(np.float32), terms, 1) + offset.astype(np.float32)[:, None]
