"""The columns of --time-column, --cuts and --monotone."""

from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from base_table import NAIVE, base, column_of

import bayes_spark as bs
from bayes_spark.features.batch import Batch
from bayes_spark.features.clock import Clock
from bayes_spark.features.schema import Schema
from bayes_spark.model.model import bind

DAYS = [date(2026, 3, 1 + n % 20) for n in range(600)]
AS_TEXT = [f"{day:%d/%m/%Y}" for day in DAYS]


@pytest.mark.parametrize("days", [DAYS, [str(day) for day in DAYS], AS_TEXT])
@pytest.mark.parametrize(
    "options",
    [{"update_by": "day"}, {"time_column": "DAY", "ignore": "day"}, {"time_column": "day"}],
)
def test_the_time_column_is_named_or_implied_and_is_read_as_seconds(days, options):
    table = base(day=days)
    model = bs.train(table, label="y", **options)
    assert model.options.time_column == "day"
    rows = table.slice(1, 1).to_batches()[0]
    batch = Batch(rows, bind(model, Schema(rows.schema), model.kinds("day")))
    times = Clock.of(column_of(model, "day")).times(batch)
    assert times.tolist() == [(DAYS[1] - date(1970, 1, 1)).total_seconds()]


def test_no_other_key_or_classifier_implies_a_time_column():
    assert bs.train(base(), label="y", update_by="colour").options.time_column is None
    assert bs.train(base(day=DAYS), update_by="day", **NAIVE).options.time_column is None


@pytest.mark.parametrize("classifier", ["naive", "tan", "kdb", "aode", "joint", "network", "auto"])
@pytest.mark.parametrize("x", [lambda x: x, lambda x: x.astype(str)], ids=["numbers", "text"])
def test_cuts_give_exactly_those_bins(classifier, x):
    model = bs.train(base(x=x), label="y", classifier=classifier, cuts={"X": [19, 22, 25.5]})
    (margin,) = (m for m in model.margins if m.feature.column == "x")
    assert margin.feature.cuts == (19, 22, 25.5)
    bins = np.digitize(base()["x"], [19, 22, 25.5])
    np.testing.assert_array_equal(margin.counts.sum(axis=0)[1:], np.bincount(bins))
    scores = model.predict_proba(base(colour=["red"] * 600))[:, 1].round(12)
    assert len(set(zip(bins, scores, strict=True))) == len(set(scores)) == 4


def test_monotone_names_are_resolved_and_keep_a_column_numeric():
    table = base(paid=[True, False] * 300, band=lambda x: pa.array(x // 5).dictionary_encode())
    model = bs.train(table, label="y", monotone="BAND=increasing,Paid=decreasing")
    assert model.options.monotone == {"band": "increasing", "paid": "decreasing"}
    assert column_of(model, "band").role != "categorical"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_column": "when"}, '--time-column names "when", which is not a column'),
        ({"time_column": "colour"}, '--time-column names "colour", which holds "blue"'),
        ({"time_column": "paid"}, '--time-column names "paid", of type bool'),
        ({"time_column": "x", "weight": "x"}, "the label or the weight"),
        ({"half_life": "90d"}, "Give --time-column"),
        ({"cuts": "colour=1:2"}, '--cuts names "colour", which holds "blue"'),
        ({"cuts": "paid=0.5"}, '--cuts names "paid", which is categorical'),
        ({"cuts": "x=20", "ignore": "x"}, '--cuts names "x", which is left out'),
        ({"cuts": "x=20", "classifier": "gaussian"}, '--cuts names "x", which is gaussian'),
        ({"monotone": "x=increasing", "classifier": "tan"}, "--monotone is not for the tan"),
        ({"monotone": "x=increasing", "categorical": "x"}, '"x", which is categorical'),
        ({"monotone": "colour=increasing"}, '--monotone names "colour", which holds'),
        ({"monotone": "x=increasing", "label": "colour"}, "needs two classes.* has 3"),
        ({"monotone": "x=increasing", "positive": "maybe"}, '--positive.*"maybe"'),
    ],
)
def test_a_column_that_cannot_serve_is_refused(options, message):
    with pytest.raises(bs.BayesError, match=message):
        bs.train(base(paid=[True, False] * 300), **{"label": "y"} | options)
