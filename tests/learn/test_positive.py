"""Training settles the positive class, and every update keeps it."""

import numpy as np
import pyarrow as pa
import pytest
from base_table import base

import bayes_spark as bs

NAIVE = {"label": "y", "classifier": "naive", "update_by": "day"}


def day(number, **rows):
    labels = np.repeat(list(rows), list(rows.values()))
    return pa.table({"y": labels, "x": np.arange(len(labels)) % 3, "day": [number] * len(labels)})


def test_it_stays_when_it_becomes_the_commoner_class_or_a_third_arrives(tmp_path):
    assert bs.train(day(1, cancelled=49, kept=51), model=tmp_path, **NAIVE).positive == "cancelled"
    assert bs.update(tmp_path, day(2, cancelled=70, kept=30)).positive == "cancelled"
    bs.update(tmp_path, day(3, away=5, kept=5), accept="odd-labels")
    assert bs.load(tmp_path).positive == "cancelled"


def test_of_more_than_two_classes_only_a_named_one_is_positive():
    rows = day(1, a=5, b=9, c=9)
    assert bs.train(rows, **NAIVE).positive is None
    assert bs.train(rows, positive="b", **NAIVE).positive == "b"
    with pytest.raises(bs.BayesError, match='--positive names "d", which is not a class'):
        bs.train(rows, positive="d", **NAIVE)


def test_it_has_the_label_s_type(tmp_path):
    bs.train(base(), label="y", classifier="naive", positive="false", model=tmp_path)
    assert bs.load(tmp_path).positive is False


def test_an_update_that_would_lose_it_is_refused():
    model = bs.train(day(1, bad=5, good=9), **NAIVE)
    with pytest.raises(bs.BayesError, match='positive class, "bad", would have no rows'):
        bs.update(model, day(2, good=9, fair=9), window=1, accept="odd-labels")


@pytest.mark.parametrize(("positive", "way"), [(None, "increasing"), ("good", "decreasing")])
def test_a_constraint_binds_it(positive, way):
    table = base(1500)
    is_bad = np.array(table["y"]) & (np.arange(1500) % 2 == 0)
    table = table.set_column(0, "y", pa.array(np.where(is_bad, "bad", "good")))
    options = {"label": "y", "monotone": {"x": way}, "positive": positive}
    assert bs.evaluate(bs.train(table, **options), table).auc > 0.75
    assert bs.cross_validate(table, folds=2, **options).auc > 0.75
