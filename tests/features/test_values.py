"""Columns of every type, and columns whose type changes between training and scoring."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from base_table import NAIVE, assert_twins, base, scores
from every_type import ARROW, ARROW_LEFT_OUT, LABEL, PANDAS, PANDAS_LEFT_OUT

import bayes_spark as bs


def table_of(column):
    if isinstance(column, pd.Series):
        return pd.DataFrame({"v": column, "y": LABEL})
    return pa.concat_tables([pa.table({"v": column, "y": LABEL})] * 2)


def each(*groups):
    columns = [(f"{i}-{name}", c) for i, group in enumerate(groups) for name, c in group.items()]
    return pytest.mark.parametrize("column", [pytest.param(c, id=name) for name, c in columns])


@each(ARROW, PANDAS)
def test_a_column_of_a_simple_type_is_learned_and_explained(column):
    table = table_of(column)
    model = bs.train(table, **NAIVE)
    assert model.predict(table).tolist()[: len(LABEL)] == LABEL
    assert len(bs.score(model, table, reasons=1)) == len(table)


@each(ARROW_LEFT_OUT, PANDAS_LEFT_OUT)
def test_any_other_is_left_out_with_advice(column):
    table = table_of(column)
    model = bs.train(table, **NAIVE)
    assert any(
        '"v" is left out' in notice and "To learn from it" in notice for notice in model.notices
    )
    assert len(bs.score(model, table)) == len(table)


def test_all_types_at_once_serve_auto_and_cross_validation():
    table = pa.table(ARROW | ARROW_LEFT_OUT | {"y": LABEL})
    assert bs.train(table, label="y").predict(table).tolist() == LABEL
    assert bs.cross_validate(table, folds=2, **NAIVE).to_dict()["accuracy"] == 1


def test_durations_bytes_and_huge_codes_are_learned_as_their_twins():
    colours = base()["colour"].combine_chunks()
    assert_twins(base(x=lambda x: (x * 1000).round().astype("timedelta64[ms]")), base())
    assert_twins(base(colour=colours.cast(pa.binary())), base())
    codes = colours.dictionary_encode().indices.to_numpy().astype(np.uint64) + np.uint64(2**63 - 1)
    np.testing.assert_allclose(scores(base(colour=codes), categorical="colour"), scores(base()))


def test_a_duration_does_not_stand_for_a_number_of_unknown_unit():
    with pytest.raises(bs.BayesError, match='"x" was float in training and is duration here'):
        bs.train(base(), **NAIVE).predict(base(x=lambda x: x.astype("timedelta64[s]")))


@pytest.mark.parametrize("role", [{"label": "day"}, {"categorical": "day"}])
def test_a_date_past_the_calendar_is_refused_as_a_class_or_a_category(role):
    table = base(day=pa.array([3_000_000, 0] * 300, pa.date32()))
    with pytest.raises(bs.BayesError, match='"day" holds a date outside the years 1 to 9999'):
        bs.train(table, **NAIVE | role)


@pytest.mark.parametrize("name", ["string", "date32", "timestamp_us", "bool"])
def test_a_column_that_is_all_nan_is_missing(name):
    model = bs.train(table_of(ARROW[name]), **NAIVE)
    np.testing.assert_allclose(model.predict_proba(pd.DataFrame({"v": [np.nan]})), [[0.5, 0.5]])
    with pytest.raises(bs.BayesError, match=r'"v" was \w+ in training and is float here'):
        model.predict(pd.DataFrame({"v": [np.nan, 2.5]}))


@pytest.mark.parametrize(
    ("trained", "scored"),
    [
        (pa.array([0.1, 0.3]), pa.array([0.1, 0.3], pa.float32())),
        (pa.array([0.1, 0.3], pa.float32()), pa.array([0.1, 0.3])),
        (pa.array([0.0, 1.0]), pa.array([-0.0, 1.0])),
        (pa.array(["1", "2", "X"]), pa.array([1, 2])),
        (pa.array(["01", "02", "X"]), pa.array([1.0, 2.0])),
        (pa.array(["1.5", "2.0", "X"]), pa.array([1.5, 2.0])),
        (pa.array(["True", "False", "X"]), pa.array([True, False])),
        (pa.array([1, 2]), pa.array(["1", "2"])),
        (pa.array([True, False]), pa.array(["yes", "No"])),
    ],
)
def test_categories_are_found_again_in_another_type(trained, scored):
    rows = np.arange(60) % len(trained)
    model = bs.train(pa.table({"v": trained.take(rows), "y": rows == 0}), categorical="v", **NAIVE)
    expected = model.predict_proba(pa.table({"v": trained[:2]}))
    np.testing.assert_array_equal(model.predict_proba(pa.table({"v": scored})), expected)
    assert expected[0, 1] > 0.9
