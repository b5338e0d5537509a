"""Non-negative weights on log terms, fitted for conditional likelihood (Zaidi et al.'s WANBIA).

The score of a class is its log prior and offset, plus the weighted sum of the terms.
"""

from typing import Any

import numpy as np

from bayes_spark.engine.plan import Plan, T
from bayes_spark.stats.kernel import log_softmax

#: The precision of each weight about the mean of all, and the share of it that spares that mean.
_PRECISION, _SHARED = 32.0, 0.98
#: Keeps the offset of a class with no rows finite.
_OFFSET_RIDGE = 0.1


def fit_weights(
    terms: np.ndarray, labels: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights of `terms`, (terms, classes, rows), and the offsets, for rows of these `counts`.

    Their prior holds the weights near each other, so that little data gives a tempered naive Bayes.
    """
    from scipy.optimize import minimize

    size, classes, _ = terms.shape
    truth, flat = labels == np.arange(classes)[:, None], terms.reshape(size, -1)
    totals = truth @ counts + 1 / classes
    # The search takes far fewer steps where each unknown has about the same curvature.
    spreads = [term.var(axis=0) @ counts / 16 + _PRECISION for term in terms]
    scales = np.append(spreads, totals) ** -0.5

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, offsets = np.split(point * scales, [size])
        scores = (weights @ flat).reshape(truth.shape) + (np.log(totals) + offsets)[:, None]
        logs, away = log_softmax(scores), weights - size**-0.5
        errors, pull = (np.exp(logs) - truth) * counts, _PRECISION * (away - _SHARED * away.mean())
        penalty = (away @ pull + _OFFSET_RIDGE * offsets @ offsets) / 2
        slope = np.append(flat @ errors.ravel() + pull, errors.sum(1) + _OFFSET_RIDGE * offsets)
        return penalty - (logs * truth).sum(axis=0) @ counts, slope * scales

    bounds = [(0, None)] * size + [(None, None)] * classes
    best = minimize(loss, 0 * scales, jac=True, bounds=bounds, options={"ftol": 1e-8, "maxcor": 40})
    return best.x[:size] * scales[:size], best.x[size:] * scales[size:]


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
