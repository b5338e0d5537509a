import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from bayes_spark.learn.weighting.weights import Observations, Penalty, fit_weights, thin


def drawn(rows, weights, offset):
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(len(weights), len(offset), rows)).astype(np.float32)
    scores = np.tensordot(weights, terms, 1) + np.array(offset)[:, None]
    labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=0)
    return terms, Observations(labels, rng.uniform(0.5, 1.5, rows).astype(np.float32), len(offset))


def test_recovers_known_weights_and_holds_a_misleading_term_at_zero():
    terms, outcomes = drawn(30_000, [0.5, 1.5, 0.0, -0.1], [0.0, 1.0, -1.0])
    fit = fit_weights(terms, outcomes, Penalty.of(0, 4))
    assert fit.weights == pytest.approx([0.5, 1.5, 0, 0], abs=0.03)
    assert fit.weights[3] == 0
    assert np.diff(fit.offset + outcomes.log_prior) == pytest.approx([1, -2], abs=0.06)


def test_agrees_with_a_general_optimiser():
    terms, outcomes = drawn(300, [0.5, 1.5, -0.5, 0.2], [0.0, 1.0, -1.0])
    penalty = Penalty.of(2, 2)

    def objective(point):
        weights, offset = point[:4], point[4:]
        scores = np.tensordot(weights, terms, 1) + (offset + outcomes.log_prior)[:, None]
        own = log_softmax(scores, axis=0)[outcomes.labels, np.arange(300)]
        return penalty.cost(weights) + 0.05 * offset @ offset - own @ outcomes.weights

    best = minimize(objective, np.zeros(7), bounds=[(0, None)] * 4 + [(None, None)] * 3)
    assert fit_weights(terms, outcomes, penalty).weights == pytest.approx(best.x[:4], abs=2e-3)


def test_thinned_rows_stand_for_all_rows():
    importance = np.random.default_rng(0).exponential(size=50_000)
    rows, boost = thin(importance, 2000)
    assert len(rows) == pytest.approx(2000, abs=1)
    assert importance[rows] @ boost == pytest.approx(importance.sum(), rel=1e-3)
