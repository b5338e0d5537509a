"""Gaussian models against scikit-learn and SciPy, and on awkward tables."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

import bayes_spark as bs

FORMS = ["full", "tied", "diagonal", "spherical", "tied-spherical"]


def clouds(rows=300, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    mixing = np.eye(columns) + 0.4 * rng.normal(size=(3, columns, columns))
    x = np.einsum("rij,rj->ri", mixing[y], rng.normal(size=(rows, columns)))
    return x + rng.normal(size=(3, columns))[y], y


def table(x, y, **others):
    return pa.table({f"x{i}": column for i, column in enumerate(x.T)} | {"y": y} | others)


def fit(data, **options):
    return bs.train(data, **{"label": "y", "classifier": "gaussian"} | options)


def with_gaps(x, share):
    return np.where(np.random.default_rng(1).random(x.shape) < share, np.nan, x)


def covariances(model):
    block = model.blocks[-1]
    return block.correlations * block.scales[:, :, None] * block.scales[:, None, :]


@pytest.mark.parametrize(
    ("form", "peer"),
    [
        ("diagonal", GaussianNB(var_smoothing=0)),
        ("full", QuadraticDiscriminantAnalysis()),
        ("tied", LinearDiscriminantAnalysis(solver="lsqr")),
    ],
)
def test_maximum_likelihood_matches_scikit_learn(form, peer):
    if form == "full":
        pytest.importorskip("sklearn", "1.9")  # earlier versions may divide by n - 1
    x, y = clouds()
    found = fit(table(x, y), covariance=form, smoothing="none").predict_proba(table(x, y))
    np.testing.assert_allclose(found, peer.fit(x, y).predict_proba(x), rtol=0, atol=1e-8)


def test_tied_spherical_with_uniform_priors_chooses_the_nearest_mean():
    x, y = clouds()
    model = fit(table(x, y), covariance="tied-spherical", priors="uniform")
    distances = [((x - x[y == c].mean(axis=0)) ** 2).sum(axis=1) for c in range(3)]
    np.testing.assert_array_equal(model.predict(table(x, y)), np.argmin(distances, axis=0))


def test_spherical_gives_each_class_its_mean_variance():
    x, y = clouds()
    scales = fit(table(x, y), covariance="spherical", smoothing="none").blocks[-1].scales
    np.testing.assert_allclose(scales**2, [[x[y == c].var(axis=0).mean()] * 4 for c in range(3)])


@pytest.mark.parametrize("form", FORMS[:3])
@pytest.mark.parametrize("smoothing", ["hierarchical", "none"])
def test_shifting_or_rescaling_a_column_changes_nothing(form, smoothing):
    x, y = clouds()
    x = with_gaps(np.round(x * 1024) / 1024, 0.1)
    moved = x * [1e-12, 1, -1e9, 1] + [0, 1e6, 0, 0]
    before, after = (
        fit(t, covariance=form, smoothing=smoothing).predict_proba(t)
        for t in (table(x, y), table(moved, y))
    )
    np.testing.assert_allclose(after, before, rtol=0, atol=1e-8)


@pytest.mark.parametrize(("form", "columns"), [("full", 4), ("tied", 4), ("full", 70)])
def test_missing_coordinates_are_marginalised_exactly(form, columns):
    x, y = clouds(columns=columns)
    model = fit(table(x, y), covariance=form)
    x = with_gaps(x[:25], 0.3)
    expected = np.tile(model.log_prior, (len(x), 1))
    for r, has in enumerate(~np.isnan(x)):
        for c, covariance in enumerate(covariances(model)):
            normal = multivariate_normal(model.blocks[-1].means[c, has], covariance[has][:, has])
            expected[r, c] += normal.logpdf(x[r, has])
    scores = bs.score(model, table(x, y[:25]), density=True)
    np.testing.assert_allclose(scores["log_density"], np.logaddexp.reduce(expected, axis=1))
    found = model.predict_proba(table(x, y[:25]))
    np.testing.assert_allclose(found, softmax(expected, axis=1), atol=1e-10)


def test_incomplete_rows_train():
    x, y = clouds(30_000)
    gappy = x.copy()
    gappy[np.arange(len(x)), np.arange(len(x)) % 4] = np.nan
    found, expected = (covariances(fit(table(values, y))) for values in (gappy, x))
    np.testing.assert_allclose(found, expected, atol=0.15)


def test_correlations_that_contradict_each_other_stay_positive_definite():
    a, gap = np.linspace(-1, 1, 50), np.full(50, np.nan)
    x = np.hstack([[a, a, gap], [gap, a, a], [a, gap, -a]]).T
    model = fit(table(x, np.arange(150) % 2), smoothing="none")
    assert np.linalg.eigvalsh(covariances(model)).min() > 0.01


@pytest.mark.parametrize("form", FORMS)
def test_six_rows_one_at_a_time_give_the_same_model(form):
    x, _ = clouds(6, 2)
    data = table(x, [0, 1, 0, 1, 1, 0], day=range(6))
    # With smoothing, a partition does not store its one row's exact numbers.
    for smoothing, tolerance in (("none", 1e-12), ("hierarchical", 0.05)):
        model = fit(data[:2], covariance=form, update_by="day", smoothing=smoothing)
        for row in range(2, 6):
            model = bs.update(model, data[row : row + 1])
        expected = fit(data, covariance=form, ignore="day", smoothing=smoothing).predict_proba(data)
        np.testing.assert_allclose(model.predict_proba(data), expected, atol=tolerance)


def test_a_column_that_was_left_out_stays_out_of_an_update():
    x, y = clouds()
    data = table(x, y, flat=np.ones(300), day=np.arange(300) % 2)
    model = bs.update(fit(data[::2], update_by="day"), data[1::2])
    expected = fit(table(x, y)).predict_proba(data)
    np.testing.assert_allclose(model.predict_proba(data), expected, atol=1e-12)


@pytest.mark.parametrize("smoothing", ["hierarchical", "none"])
@pytest.mark.parametrize("fault", ["twice another", "one row", "constant in a class"])
def test_a_singular_class_gives_finite_probabilities_and_a_notice(fault, smoothing):
    x, y = clouds()
    if fault == "twice another":
        x[:, 1] = 2 * x[:, 0]
    elif fault == "one row":
        y[y == 2], y[0] = 1, 2
    else:
        x[y == 2, 0] = 0.1
    model = fit(table(x, y), smoothing=smoothing)
    assert np.isfinite(model.predict_proba(table(*clouds(seed=5)))).all()
    assert any('class "2"' in notice for notice in model.notices)


def test_extreme_numbers_give_finite_probabilities():
    x, y = clouds()
    x[0, 0] = np.inf
    extremes = np.array([[np.inf, -1e308, 1e99, 0], [np.nan] * 4])
    found = fit(table(x, y)).predict_proba(table(extremes, [0, 0]))
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_gaussian_columns_inside_naive_bayes_multiply_with_its_tables():
    x, y = clouds()
    data = table(x, y, colour=np.where(np.arange(300) % 3 == 0, y, 1).astype(str))
    naive = {"classifier": "naive", "smoothing": "none"}
    mixed = fit(data, gaussian="x0,x1,x2,x3", **naive)
    expected = GaussianNB(var_smoothing=0).fit(x, y).predict_proba(x)
    expected *= fit(data, features="colour", priors="uniform", **naive).predict_proba(data)
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(mixed.predict_proba(data), expected, atol=1e-10)
