"""Tables in memory other than pyarrow's and pandas'."""

import numpy as np
import pyarrow as pa
import pytest
from base_table import NAIVE, base

import bayes_spark as bs

TABLE = base()


def polars():
    pl = pytest.importorskip("polars")
    return pl.from_arrow(TABLE)


def polars_categories():
    return polars().cast({"colour": pytest.importorskip("polars").Categorical})


def duckdb():
    return pytest.importorskip("duckdb").from_arrow(TABLE)


@pytest.mark.parametrize(
    "make", [polars, polars_categories, duckdb, TABLE.to_reader, TABLE.to_pylist]
)
def test_streams_and_rows_train_and_score_as_the_table_does(make):
    model = bs.train(TABLE, **NAIVE)
    assert bs.train(make(), **NAIVE).version == model.version
    np.testing.assert_array_equal(model.predict_proba(make()), model.predict_proba(TABLE))


def test_polars_text_within_lists_and_structs_is_read_and_filtered():
    pl = pytest.importorskip("polars")
    frame = polars().with_columns(inner=pl.struct("colour"), words=pl.concat_list("colour"))
    model = bs.train(frame, text="words", partition={"colour": "red"}, **NAIVE)
    assert model.rows == TABLE["colour"].to_pylist().count("red")


def test_a_key_that_a_row_lacks_is_missing_and_rows_may_mix_numbers_with_text():
    model = bs.train(TABLE, **NAIVE)
    rows = [{"x": 25}, {"x": "19.5", "colour": "red"}, {"x": float("nan"), "colour": None}]
    table = pa.table({"x": [25, 19.5, None], "colour": [None, "red", None]})
    np.testing.assert_array_equal(model.predict_proba(rows), model.predict_proba(table))


@pytest.mark.parametrize("data", [[1, 2], 7, "table.csv"])
def test_anything_else_is_refused_with_what_is_taken(data):
    with pytest.raises(bs.BayesError, match="list of dicts"):
        bs.train(TABLE, **NAIVE).predict_proba(data)


def test_probabilities_come_from_a_dataset_as_from_its_table():
    from pyarrow.dataset import dataset

    table = pa.table({"x": ["a", "b", None] * 9, "y": [0, 1, 1] * 9})
    model = bs.train(table, label="y", classifier="naive")
    assert (model.predict_proba(dataset(table)) == model.predict_proba(table)).all()
