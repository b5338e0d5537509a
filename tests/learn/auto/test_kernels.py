"""The compiled loops against dense linear algebra, and the intervals against known truths."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal

import bayes_spark as bs
from bayes_spark.features.encoding import Bins
from bayes_spark.inference.kalman import filtered, smoothed
from bayes_spark.learn.auto import kernels


@pytest.mark.parametrize("persistences", [[0.9], [0.0, 0.6, 0.99]])
def test_kalman_s_filter_and_smoother_are_gaussian_process_regression(persistences):
    rng, persistences = np.random.default_rng(0), np.array(persistences)
    spells, variances = np.cumsum(rng.integers(1, 4, 30)), rng.uniform(0.1, 1, len(persistences))
    seen, precisions = rng.normal(size=30), rng.uniform(0.5, 9, 30)
    links = persistences ** np.diff(spells, prepend=-np.inf)[:, None]
    prior = (variances * persistences ** np.abs(spells[:, None] - spells)[..., None]).sum(axis=2)
    posterior = np.linalg.inv(np.linalg.inv(prior) + np.diag(precisions))
    noise, pulls = np.diag(1 / precisions), seen * precisions
    factor = multivariate_normal(cov=prior + noise).logpdf(seen)
    factor -= multivariate_normal(cov=noise).logpdf(seen)

    means, doubts = smoothed(pulls[None], precisions[None], links, variances)
    np.testing.assert_allclose(means[0], posterior @ pulls)
    np.testing.assert_allclose(doubts[0], np.diag(posterior))
    assert filtered(pulls, precisions, links, variances)[0].sum() == pytest.approx(factor)
    if len(variances) == 1:
        sums = np.column_stack([pulls, precisions, precisions, precisions])[None]
        assert kernels.evidence(sums, links[:, 0], variances, 1.0)[0] == pytest.approx(factor)


@pytest.mark.parametrize("classes", [2, 5])
def test_residuals_are_the_label_less_the_softmax(classes):
    rng, channels = np.random.default_rng(0), 1 if classes == 2 else classes
    scores = rng.normal(0, 8, (channels, 2500)).astype(np.float32)
    labels = rng.integers(0, classes, 2500).astype(np.uint16)
    errors, curvatures = np.zeros((2, *scores.shape), np.float32)
    kernels.residuals(scores, labels, np.full(2500, 2, np.float32), errors, curvatures)
    chances = softmax(np.pad(scores, ((classes - channels, 0), (0, 0))), axis=0)
    expected = 2 * (np.eye(classes)[labels].T - chances)
    np.testing.assert_allclose(errors, expected[-channels:], atol=1e-4)
    np.testing.assert_allclose(curvatures, (chances * (1 - chances))[-channels:], atol=1e-4)


def test_many_short_cuts_give_the_bins_that_a_search_does():
    cuts = np.arange(-300, 300) / 8
    numbers = np.random.default_rng(0).normal(0, 30, 9000)
    numbers[: len(cuts)], numbers[-6:] = cuts, [np.inf, -np.inf, -0.0, 1e-320, -1e308, np.nan]
    expected = np.where(np.isnan(numbers), 0, np.searchsorted(cuts, numbers, "right") + 1)
    np.testing.assert_array_equal(Bins("x", tuple(cuts)).lookup(numbers), expected)


@pytest.mark.parametrize("rows", [2000, 20_000])
def test_intervals_of_nine_tenths_hold_about_as_many_true_probabilities(rows):
    effects = np.random.default_rng(9).normal(0, 0.7, (2, 300))

    def table(seed, rows):
        rng = np.random.default_rng(seed)
        x, shop, plan = rng.normal(size=rows), rng.zipf(1.3, rows) % 300, rng.integers(0, 6, rows)
        truth = expit(x - 1 + effects[0, shop] + effects[1, plan])
        columns = {"x": x, "shop": shop.astype(str), "plan": plan.astype(str)}
        return pa.table(columns | {"y": rng.random(rows) < truth}), truth

    model = bs.train(table(0, rows)[0], label="y", positive=True, categorical=["shop", "plan"])
    fresh, truth = table(1, 5000)
    scores = bs.score(model, fresh, interval=0.9)
    low, high = (scores[f"probability_{end}"].to_numpy() for end in ("low", "high"))
    assert 0.8 < np.mean((low <= truth) & (truth <= high)) < 0.97
