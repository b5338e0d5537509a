"""Scoring in process."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from made_up import customers

import bayes_spark as bs

TABLE = customers()


@pytest.fixture(scope="module")
def model():
    return bs.train(TABLE, label="churn", classifier="tan")


def changed(table=TABLE, **columns):
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def test_scores_follow_the_kept_columns(model):
    scores = bs.score(model, TABLE, keep_columns=["ID"])
    assert scores.column_names == [
        "id",
        "prediction",
        "confidence",
        "probabilities",
        "model_version",
    ]
    assert scores["id"].equals(TABLE["id"])
    assert set(scores["model_version"].to_pylist()) == {model.version}
    assert bs.score(model, TABLE).column_names[:-4] == TABLE.column_names
    assert bs.score(model, TABLE.slice(0, 0)).num_rows == 0


def test_pandas_in_gives_pandas_out_with_its_index_and_types(model):
    frame = TABLE.to_pandas().iloc[::-2].astype({"plan": "category", "age": "Int64"})
    scores = bs.score(model, frame)
    assert scores[frame.columns].equals(frame)
    expected = model.predict_proba(TABLE)[::-2, 1]
    np.testing.assert_array_equal([p["yes"] for p in scores["probabilities"]], expected)


def test_a_tie_goes_to_the_first_class():
    table = pa.table({"x": ["p", "q"] * 2, "y": ["b", "a"] * 2})
    assert bs.train(table, label="y", classifier="naive").predict(pa.table({"x": [None]})) == ["a"]


def test_a_column_named_like_a_score_is_refused_unless_it_is_left_out(model):
    table = changed(prediction=TABLE["id"])
    with pytest.raises(bs.BayesError, match=r'"prediction".*--keep-columns'):
        bs.score(model, table)
    assert bs.score(model, table, keep_columns=["id"]).num_rows == len(table)


def test_a_column_is_converted_where_its_meaning_is_certain(model):
    table = changed(autopay=TABLE["autopay"].cast(pa.int8()), age=TABLE["age"].cast(pa.int32()))
    table = table.rename_columns([name.upper() for name in table.column_names])
    np.testing.assert_array_equal(model.predict_proba(table), model.predict_proba(TABLE))
    with pytest.raises(bs.BayesError, match=r'"autopay" was boolean.*neither 0 nor 1'):
        model.predict(changed(autopay=TABLE["age"]))


def test_every_column_that_does_not_fit_is_listed(model):
    table = changed(age=TABLE["plan"], region=TABLE["id"]).drop_columns(["spend"])
    with pytest.raises(bs.BayesError) as raised:
        bs.score(model, table)
    for fault in ('"age" was integer', '"region" was string', '"spend" is not in the input'):
        assert fault in str(raised.value)


@pytest.mark.parametrize(
    ("guard", "message"),
    [
        ({"max_unseen": 0.2}, '"plan" has an unseen value in 25.00%'),
        ({"max_drift": 0.25}, '"plan" has drifted'),
        ({"min_rows": 2001}, "2,000 rows"),
    ],
)
def test_a_guard_trips_past_its_limit_only(model, guard, message):
    plans = ["gold"] * 500 + TABLE["plan"].to_pylist()[500:]
    with pytest.raises(bs.GuardError, match=message):
        bs.score(model, changed(plan=plans), **guard)
    assert len(bs.score(model, TABLE, max_unseen=0, max_drift=1e-9, min_rows=2000)) == 2000


def test_work_in_process_imports_no_spark(tmp_path):
    program = f"""
import sys, pyarrow as pa, bayes_spark as bs
table = pa.table({{"x": list("aabb"), "y": [1, 1, 2, 2]}})
bs.save(bs.train(table, label="y"), {str(tmp_path)!r})
bs.score({str(tmp_path)!r}, table)
assert "pyspark" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_polars_in_gives_polars_out():
    pl = pytest.importorskip("polars")
    table = customers(200)
    model = bs.train(table, label="churn", ignore=["id"], classifier="tan")
    plans = pl.col("plan").cast(pl.Enum(["pro", "plus", "basic"]))
    frame = pl.from_arrow(table).with_columns(plans, pl.col("region").cast(pl.Categorical))
    scores = bs.score(model, frame, top=10, reasons=2)
    assert scores.select(frame.columns).schema == frame.schema
    assert scores.select(frame.columns).rows() == frame.rows()
    yes = scores["probabilities"].struct.field("yes").to_numpy()
    assert yes == pytest.approx(model.predict_proba(table)[:, 1], abs=1e-9)
    assert scores["flagged"].sum() == 10
    assert bs.score(model, frame.clear()).shape == (0, frame.width + 4)
