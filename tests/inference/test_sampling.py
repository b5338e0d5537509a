from itertools import pairwise

import numpy as np
import pytest

from bayes_spark.errors import BayesError
from bayes_spark.inference import sampling
from bayes_spark.inference.cpts import Tables
from bayes_spark.inference.sampling import estimate, forward_sample

COIN_AND_SENSOR = Tables(((), (0,)), (np.array([0.3, 0.7]), np.array([[0.9, 0.1], [0.2, 0.8]])))


def test_rows_depend_on_the_seed_and_not_on_the_partitioning(random_tables):
    tables = random_tables(1)
    whole = forward_sample(tables, range(1000), seed=5)
    parts = [forward_sample(tables, range(*cut), 5) for cut in pairwise([0, 1, 7, 7, 502, 1000])]
    np.testing.assert_array_equal(np.hstack(parts), whole)
    assert not np.array_equal(forward_sample(tables, range(1000), seed=6), whole)


@pytest.mark.parametrize("seed", range(4))
def test_rows_follow_the_joint_distribution(seed, random_tables, full_joint):
    tables, rows = random_tables(seed, variables=5), 100_000
    counts = np.zeros(tables.sizes)
    np.add.at(counts, tuple(forward_sample(tables, range(rows), seed) - 1), 1)
    expected = full_joint(tables) * rows
    assert not counts[expected == 0].any()
    assert (abs(counts - expected) <= 5 * np.sqrt(expected) + 1).all()


def test_a_variable_can_have_more_states_than_a_byte_holds():
    codes = forward_sample(Tables(((),), (np.full(300, 1 / 300),)), range(20_000), seed=0)
    assert set(codes[0].tolist()) == set(range(1, 301))


@pytest.mark.parametrize("reject", [False, True])
def test_the_stated_error_is_the_spread_over_seeds(reject):
    runs = [
        estimate(COIN_AND_SENSOR, [0], {1: 1}, samples=2000, seed=seed, reject=reject)
        for seed in range(200)
    ]
    found = [run.probabilities[0] for run in runs]
    assert np.mean(found) == pytest.approx(0.27 / 0.41, abs=0.004)
    assert np.std(found) == pytest.approx(runs[0].standard_errors[0], rel=0.15)
    share = 0.41 if reject else 0.41**2 / (0.3 * 0.81 + 0.7 * 0.04)
    assert runs[0].effective_samples == pytest.approx(2000 * share, rel=0.1)


def test_chunks_do_not_change_the_estimate(monkeypatch):
    whole = estimate(COIN_AND_SENSOR, [0], {1: 2}, samples=50, seed=3)
    monkeypatch.setattr(sampling, "_CHUNK_ROWS", 1)
    chunked = estimate(COIN_AND_SENSOR, [0], {1: 2}, samples=50, seed=3)
    np.testing.assert_allclose(chunked.probabilities, whole.probabilities)
    np.testing.assert_allclose(chunked.standard_errors, whole.standard_errors)


def test_weights_below_the_smallest_double_still_count_where_rejection_finds_nothing():
    rare = np.array([[1e-5, 1 - 1e-5]] * 2)
    tables = Tables(((), *[(0,)] * 100), (np.array([0.3, 0.7]), *[rare] * 100))
    evidence = dict.fromkeys(range(1, 101), 1)
    result = estimate(tables, [0], evidence, samples=5000, seed=0)
    np.testing.assert_allclose(result.probabilities, [0.3, 0.7], atol=0.03)
    with pytest.raises(BayesError, match=r"None of the 500 samples.*likelihood weighting"):
        estimate(tables, [0], evidence, samples=500, seed=0, reject=True)
