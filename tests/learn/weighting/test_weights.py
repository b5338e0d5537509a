import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from bayes_spark.learn.weighting.weights import fit_weights


def drawn(rows, weights, offset):
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(len(weights), len(offset), rows))
    scores = np.tensordot(weights, terms, 1) + np.array(offset)[:, None]
    labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=0)
    counts = rng.uniform(0.5, 1.5, rows)
    return terms, labels, counts, np.log(np.bincount(labels, counts) + 1 / len(offset))


def test_recovers_known_weights_and_holds_a_misleading_term_at_zero():
    *given, log_prior = drawn(30_000, [0.5, 1.5, 0.0, -0.1], [0.0, 1.0, -1.0])
    weights, offsets = fit_weights(*given)
    assert weights == pytest.approx([0.5, 1.5, 0, 0], abs=0.03)
    assert weights[3] == 0
    assert np.diff(offsets + log_prior) == pytest.approx([1, -2], abs=0.06)


def test_agrees_with_an_optimiser_that_is_given_no_gradient():
    terms, labels, counts, log_prior = drawn(300, [0.5, 1.5, -0.5, 0.2], [0.0, 1.0, -1.0])
    precision = 32 * (np.eye(4) - 0.98 / 4)

    def objective(point):
        away, offset = point[:4] - 0.5, point[4:]
        scores = np.tensordot(point[:4], terms, 1) + (offset + log_prior)[:, None]
        own = log_softmax(scores, axis=0)[labels, np.arange(300)]
        return away @ precision @ away / 2 + 0.05 * offset @ offset - own @ counts

    best = minimize(objective, np.zeros(7), bounds=[(0, None)] * 4 + [(None, None)] * 3)
    assert fit_weights(terms, labels, counts)[0] == pytest.approx(best.x[:4], abs=2e-3)
