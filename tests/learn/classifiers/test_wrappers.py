"""The searches of selective and semi-naive Bayes."""

import numpy as np
import pyarrow as pa
import pytest
from public_data import uci

import bayes_spark as bs

either_way = pytest.mark.parametrize("search", ["forward", "backward"])


def echoes(rng, y, chance):
    return y ^ (rng.random(len(y)) > chance)


@either_way
def test_selective_keeps_one_of_several_copies(search):
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.4
    copies = dict.fromkeys(["copy1", "copy2", "copy3"], echoes(rng, y, 0.75))
    table = pa.table(copies | {"other": echoes(rng, y, 0.8), "y": y})
    model = bs.train(table, label="y", classifier="selective", search=search)
    assert sorted(name[:4] for name in model.features) == ["copy", "othe"]


@either_way
def test_semi_naive_joins_columns_that_matter_only_together(search):
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.4
    a = echoes(rng, y, 0.6)
    table = pa.table({"a": a, "b": a ^ echoes(rng, y, 0.95), "other": echoes(rng, y, 0.8), "y": y})
    model = bs.train(table, label="y", classifier="semi-naive", search=search)
    assert model.arcs == [("a", "b")]
    assert np.mean(model.predict(table) == y) > 0.93


def test_selective_errs_on_adult_about_as_published(shared):
    train, test = uci("adult-train").drop_null(), uci("adult-test").drop_null()
    model = bs.train(train, label="class", classifier="selective")
    assert np.mean(model.predict(test) != test["class"].to_numpy()) <= 0.143
