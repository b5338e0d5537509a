"""Derived features are those of a plain loop over the strictly earlier rows."""

from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from payments import assert_as_loop, payments

import bayes_spark as bs
from bayes_spark.history.moments import Cuts, Moments


def test_every_statistic_equals_a_plain_loop(every_feature, table):
    statistics = {derived.statistic for derived in every_feature.recipe.derived.values()}
    assert statistics == {
        "count",
        "total",
        "mean",
        "share",
        "latest",
        "state",
        "since",
        "against",
        "deviation",
    }
    assert {link.lag for link in every_feature.recipe.links} == {0, 86_400}
    assert_as_loop(every_feature.recipe, bs.features(every_feature, table), table)


@pytest.mark.parametrize("files", [1, 7])
def test_order_files_and_ranges_change_no_bit(every_feature, table, tmp_path, request, files):
    whole = bs.features(every_feature, table)
    request.getfixturevalue("small_ranges")
    for number, rows in enumerate(np.array_split(np.random.default_rng(0).permutation(400), files)):
        pq.write_table(table.take(rows), tmp_path / f"{number}.parquet", row_group_size=50)
    assert bs.features(every_feature, tmp_path, engine="local").sort_by("id").equals(whole)


@pytest.mark.spark
def test_spark_gives_the_same_bits(spark, every_feature, table, tmp_path, request):
    whole = bs.features(every_feature, table)
    request.getfixturevalue("small_ranges")
    pq.write_table(table, tmp_path / "payments.parquet")
    frame = spark.read.parquet(str(tmp_path)).repartition(3)
    found = bs.features(every_feature, frame).orderBy("id").collect()
    assert [row.asDict() for row in found] == whole.to_pylist()
    # Rows in memory may have their history on Spark.
    late = bs.features(every_feature, table[300:], related={"history": frame})
    assert late.equals(whole[300:])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(row=st.integers(1, 399), seed=st.integers(1, 99), size=st.sampled_from([1, 1e30]))
def test_nothing_at_or_after_a_rows_time_changes_its_features(
    every_feature, table, row, seed, size
):
    now, other = table["at"][row].as_py(), payments(seed=seed)
    other = other.set_column(4, "amount", pc.multiply(other["amount"], size))
    tied = other[:20].set_column(2, "at", pa.array([now] * 20))
    future = [tied, other.filter(pc.field("at") >= now)]
    past = table.filter(pc.field("at") < now)
    is_unsettled = pc.greater_equal(past["at"], now - timedelta(days=1))
    past = past.set_column(6, "fraud", pc.xor(past["fraud"], is_unsettled))
    changed = pa.concat_tables([table[row : row + 1], *future, past])
    before, after = bs.features(every_feature, table), bs.features(every_feature, changed)
    assert after[:1].to_pylist() == before[row : row + 1].to_pylist()


def test_labels_are_not_used_without_a_delay(table, monkeypatch):
    monkeypatch.setattr("bayes_spark.api.recipes.earning", lambda recipe, *_: list(recipe.derived))
    related = {"copy": {"input": table, "on": "card", "time_column": "at"}}
    model = bs.train(
        table,
        label="fraud",
        time_column="at",
        history="card",
        related=related,
        classifier="naive",
        bins="quantile",
    )
    read = {derived.column for derived in model.recipe.derived.values()}
    assert "amount" in read
    assert "fraud" not in read


def test_a_row_with_only_a_date_is_seen_from_the_next_day(table, monkeypatch):
    monkeypatch.setattr("bayes_spark.api.recipes.earning", lambda recipe, *_: list(recipe.derived))
    related = {"visits": {"input": table.select(["card", "dt"]), "on": "card", "time_column": "dt"}}
    model = bs.train(
        table,
        label="fraud",
        time_column="at",
        related=related,
        history_windows="1d",
        classifier="naive",
        bins="quantile",
    )
    rows = table.to_pylist()
    for row in bs.features(model, table, related={"visits": table}).drop_null().to_pylist():
        yesterday = (row["card"], row["dt"] - timedelta(days=1))
        assert row["visits in the last day"] == sum((r["card"], r["dt"]) == yesterday for r in rows)


def test_a_key_with_a_third_of_the_rows_fills_no_range():
    random = np.random.default_rng(0)
    keys = (random.integers(1, 500, 30_000) * (random.random(30_000) > 1 / 3)).astype(np.uint64)
    moments = Moments.of(keys, random.random(30_000))
    held = np.zeros(31, int)
    for number, part in Cuts.every(1000, moments).deal(moments):
        held[number] += len(part)
    assert held.max() <= 1002


def test_the_deviation_is_right_for_a_key_with_very_many_large_amounts(every_feature, table):
    size, random = 60_000, np.random.default_rng(0)
    rows = table.take(np.zeros(size, int))
    amounts = random.lognormal(16, 1, size)
    times = pc.add(rows["at"], pa.array(np.arange(size), pa.duration("s")))
    rows = rows.set_column(2, "at", times).set_column(4, "amount", [amounts])
    derived = every_feature.recipe.derived.values()
    name = next(d.name for d in derived if d.statistic == "deviation" and d.window > size)
    *before, last = np.log(amounts)
    found = bs.features(every_feature, rows, related={"history": rows})[name][-1].as_py()
    assert found == pytest.approx((last - np.mean(before)) / np.std(before), rel=1e-6)
