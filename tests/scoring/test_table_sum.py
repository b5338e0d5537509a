import pickle

import numpy as np
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark.model.table_sum import TableSum

SIZES = [2, 3, 1, 17, 5, 300, 70_000, 4]
FAMILIES = [(0,), (3, 1), (1, 3), (), (7, 0, 4), (5, 3), (5,), (6,), (2, 4), (4,), (5, 1, 3)]


@pytest.mark.parametrize("channels", [1, 2, 3, 7])
@pytest.mark.parametrize("families", [FAMILIES, [()], [(i,) for i in (0, 1, 3)] * 300])
def test_joined_tables_give_the_sum_of_the_tables_in_any_batch(channels, families):
    rng, rows = np.random.default_rng(0), 9000
    codes = [rng.integers(size, size=rows).astype(np.min_scalar_type(size)) for size in SIZES]
    tables = [(own, rng.normal(size=(channels, *(SIZES[i] for i in own)))) for own in families]
    tables[-1][1].flat[0] = -np.inf
    expected = np.zeros((channels, rows))
    for family, table in tables:
        expected += table[(slice(None), *(codes[i] for i in family))].reshape(channels, -1)

    summed = TableSum(tables)
    np.testing.assert_allclose(whole := summed(codes, rows), expected, atol=1e-11)
    in_a_task = pickle.loads(pickle.dumps(summed))
    np.testing.assert_array_equal(in_a_task([own[-3:] for own in codes], 3), whole[:, -3:])


@pytest.mark.parametrize("classifier", ["naive", "tan", "auto"])
def test_reasons_change_no_bit_of_the_scores(classifier):
    table = customers(1000).drop_columns(["id", "dt"])
    model = bs.train(table, label="churn", classifier=classifier)
    plain, explained = bs.score(model, table), bs.score(model, table, reasons=2)
    assert plain["probabilities"].equals(explained["probabilities"])
