import numpy as np
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark.stats import compiled


@pytest.fixture
def both(monkeypatch):
    """A function's result under NumPy, and under the compiled loops."""

    def run(function):
        found = []
        for warm_up in (np.inf, -1):
            monkeypatch.setattr(compiled, "WARM_UP", warm_up)
            before = sum(compiled._compiled.cache_info()[:2])
            found.append(function())
            assert (sum(compiled._compiled.cache_info()[:2]) > before) == (warm_up < 0)
        return found

    return run


@pytest.mark.parametrize(
    "options", [{"classifier": "tan"}, {"classifier": "tan", "weight": "w"}, {"update_by": "dt"}]
)
def test_both_kernels_give_the_same_model_and_scores(both, options):
    table = customers(3000).drop_columns(["id"])
    table = table.append_column("w", [np.random.default_rng(0).uniform(0.5, 2, len(table))])

    def version_and_scores():
        model = bs.train(table, label="churn", **options)
        return model.version, model.predict_proba(table).tolist()

    plain, fast = both(version_and_scores)
    assert plain == fast


def test_both_kernels_sum_gradients_alike(both):
    rng = np.random.default_rng(0)
    cells, values = rng.integers(0, 50, 1000).astype(np.uint8), rng.normal(size=(4, 1000))
    plain, fast = both(lambda: compiled.sum_cells(cells, values, 60))
    np.testing.assert_array_equal(plain, fast)
    np.testing.assert_allclose(plain[7], values[:, cells == 7].sum(axis=1))
