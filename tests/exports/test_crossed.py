"""A large sparse table of `auto` crosses any features: categories, bins and parts of a date."""

import csv
import io
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import bayes_spark as bs
from bayes_spark.features.crossed import Crossed, parts_of
from bayes_spark.learn.auto import lookups
from tests.exports.cases import assert_same_reasons, assert_same_scores
from tests.exports.test_sql import in_duckdb

KINDS = {"Categories", "Bins", "CalendarPart"}


@cache
def crossed():
    rng, rows = np.random.default_rng(0), 6000
    shop, size, days = rng.integers(0, 3, rows), rng.integers(0, 2, rows), rng.integers(0, 70, rows)
    log_odds = 4.0 * (shop == 1) * (days % 7 < 2) * size + 2 * (shop == 1) * (1 + size) - 3
    columns = {"y": rng.logistic(size=rows) < log_odds, "size": size * 10}
    columns |= {"shop": np.array([*"abc"])[shop], "at": np.datetime64("2026-01-01") + days}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lookups, "_DENSE", 0)
        model = bs.train(pa.table(columns), label="y", cuts={"size": [5]})
    crosses = [f for f in model.blocks[0].features if isinstance(f, Crossed)]
    assert KINDS in [{type(part).__name__ for part in parts_of(f)} for f in crosses]
    gappy = {name: pa.array(own[:150], mask=rng.random(150) < 0.1) for name, own in columns.items()}
    return model, pa.table({"id": np.arange(150)} | gappy)


def test_sql_gives_our_scores_and_reasons():
    model, table = crossed()
    rows = in_duckdb(model, table, reasons=3)
    assert_same_scores(rows, model, table)
    assert_same_reasons(rows, model, table, reasons=3)


def test_onnx_gives_our_scores():
    pytest.importorskip("onnxruntime")
    from tests.exports.test_onnx import assert_same

    assert_same(*crossed())


def test_the_scorecard_and_the_report_name_every_column():
    model, table = crossed()
    lines = list(csv.DictReader(io.StringIO(bs.export(model, to="scorecard"))))
    named = {(line["column"], line["bin"]) for line in lines}
    assert ("at (weekday) with shop with size", "Thursday with b with 5 or more") in named
    assert "shop" in bs.report(model, table).html
