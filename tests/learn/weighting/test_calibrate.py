import numpy as np
import pyarrow as pa
import pytest

import bayes_spark as bs


def repeated(seed, rows=3000):
    """One feature that agrees with the label three times in four, under ten names."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.5
    signal = np.where(rng.random(rows) < 0.75, y, ~y)
    return pa.table({f"x{i}": signal for i in range(10)} | {"y": y, "dt": np.full(rows, seed)})


def confidence(model):
    return model.predict_proba(repeated(9)).max(axis=1).mean()


@pytest.mark.parametrize("classifier", ["naive", "tan", "kdb", "aode"])
def test_a_repeated_feature_counts_once(classifier):
    model = bs.train(repeated(0), label="y", classifier=classifier, calibrate=True)
    assert confidence(model) == pytest.approx(0.75, abs=0.02)


def test_naive_bayes_without_it_is_overconfident():
    assert confidence(bs.train(repeated(0), label="y", classifier="naive")) > 0.99


def test_a_column_that_only_remembers_the_training_rows_loses_its_weight():
    rng = np.random.default_rng(0)
    table = repeated(0).append_column("noise", [[f"n{i}" for i in rng.integers(0, 1000, 3000)]])
    model = bs.train(table, label="y", classifier="naive", smoothing="laplace", calibrate=True)
    assert model.blocks[0].weights["noise"] < 0.1


def test_an_update_of_a_stored_model_keeps_the_weights(tmp_path):
    first = bs.train(repeated(0), label="y", classifier="naive", calibrate=True, update_by=["dt"])
    bs.save(first, tmp_path / "model")
    second = bs.update(bs.load(tmp_path / "model"), repeated(1))
    assert (second.rows, second.blocks[0].weights) == (6000, first.blocks[0].weights)
    assert confidence(second) == pytest.approx(0.75, abs=0.02)


def test_needs_a_label():
    with pytest.raises(bs.BayesError, match="Give --label"):
        bs.train(repeated(0), classifier="naive", calibrate=True)


def test_a_fold_may_use_a_column_that_the_whole_model_leaves_out():
    rng = np.random.default_rng(0)
    y = rng.random(200) < 0.5
    table = pa.table({f"x{i}": rng.normal(0.45 * y) for i in range(20)} | {"y": y})
    plain = bs.train(table, label="y", classifier="naive")
    assert 0 < len(plain.features) < 20
    assert bs.train(table, label="y", classifier="naive", calibrate=True).features == plain.features
