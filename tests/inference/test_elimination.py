import pickle

import numpy as np
import pytest

from bayes_spark.inference import elimination, planning
from bayes_spark.inference.cpts import Tables
from bayes_spark.inference.elimination import expected_counts, log_joint, posterior
from bayes_spark.inference.planning import BudgetError, barren
from bayes_spark.inference.sampling import forward_sample


@pytest.fixture(params=["plain", "in logs", "split and chunked"])
def route(request, monkeypatch):
    if request.param == "in logs":
        monkeypatch.setattr(elimination, "_LOG_TINY", 1.0)
    if request.param == "split and chunked":
        monkeypatch.setattr(planning, "_WORTH_SPLITTING", 60)
        monkeypatch.setattr(planning, "_CHEAP_ROW", 0)
        monkeypatch.setattr(elimination, "_CHUNK_ENTRIES", 50)


def random_codes(tables, seed, rows=30):
    """Any states, possible or not; each variable is missing never, sometimes or always."""
    rng = np.random.default_rng(seed)
    codes = np.array([rng.integers(1, size + 1, rows) for size in tables.sizes], np.uint8)
    rates = rng.choice([0, 0.4, 0.4, 1], (len(codes), 1))
    return np.where(rng.random(codes.shape) < rates, 0, codes).astype(np.uint8)


@pytest.mark.parametrize("seed", range(15))
def test_elimination_equals_summing_the_full_joint(seed, route, random_tables, full_joint):
    tables = random_tables(seed)
    codes = random_codes(tables, seed)
    for targets in [], [3], [5, 1]:
        joints = [np.einsum(full_joint(tables, row), range(7), targets) for row in codes.T]
        expected = np.stack(joints, axis=-1)
        np.testing.assert_allclose(np.exp(log_joint(tables, codes, targets)), expected)
        evidence = expected.reshape(-1, codes.shape[1]).sum(axis=0)
        probabilities, possible = posterior(tables, codes, targets)
        np.testing.assert_array_equal(possible, evidence > 0)
        np.testing.assert_allclose(probabilities, expected / np.where(possible, evidence, 1))


@pytest.mark.parametrize("seed", range(8))
def test_expected_counts_are_weighted_family_posteriors(seed, route, random_tables, full_joint):
    tables = random_tables(seed)
    codes = random_codes(tables, seed)
    weights = np.linspace(0.5, 2, codes.shape[1])
    counts = expected_counts(tables, codes, weights)
    joints = [full_joint(tables, row) for row in codes.T]
    for variable, family in enumerate(tables.families):
        expected = np.zeros_like(counts[variable])
        for joint, weight in zip(
            joints, weights * ~barren(tables, codes == 0)[variable], strict=True
        ):
            expected += weight * np.einsum(joint, range(7), list(family)) / (joint.sum() or 1)
        np.testing.assert_allclose(counts[variable], expected, atol=1e-12)


def test_opposing_evidence_far_below_the_smallest_double_cancels():
    children = 600
    tables = Tables(
        ((), *[(0,)] * children),
        (np.array([0.3, 0.7]), *[np.array([[0.999, 0.001], [0.001, 0.999]])] * children),
    )
    codes = np.repeat([0, 1, 2], [1, children // 2, children // 2])[:, None]
    np.testing.assert_allclose(posterior(tables, codes, [0])[0][:, 0], [0.3, 0.7])
    np.testing.assert_allclose(log_joint(tables, codes), children / 2 * np.log(0.999 * 0.001))


def grid(side):
    """Each cell depends on those above and to the left, so the tree width is `side`."""
    rng = np.random.default_rng(0)
    parents = tuple(
        (*([v - side] if v >= side else []), *([v - 1] if v % side else []))
        for v in range(side * side)
    )
    return Tables(parents, tuple(rng.dirichlet([1] * 4, [4] * len(p)) for p in parents))


def test_a_query_over_the_budget_is_refused_and_points_to_sampling():
    with pytest.raises(BudgetError, match="--samples") as refusal:
        posterior(grid(16), np.zeros((256, 1), int), [255])
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


def test_rows_with_scattered_gaps_are_exact_in_a_network_too_wide_to_eliminate():
    tables = grid(14)
    codes = forward_sample(tables, range(200), seed=1)
    codes[np.random.default_rng(1).random(codes.shape) < 0.1] = 0
    one_by_one = [log_joint(tables, codes[:, [row]])[0] for row in range(5)]
    np.testing.assert_allclose(log_joint(tables, codes)[:5], one_by_one)


def test_no_rows_give_no_posteriors(random_tables):
    tables = random_tables(0)
    probabilities, possible = posterior(tables, np.zeros((7, 0), int), [2])
    assert (probabilities.shape, possible.shape) == ((tables.sizes[2], 0), (0,))
