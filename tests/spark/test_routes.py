"""The direct, DataFrame and in-process routes give one model and the same scores."""

import numpy as np
import pyarrow as pa
import pytest
from chispa import assert_df_equality
from made_up import customers, write_lake
from pyspark.sql import functions as F

import bayes_spark as bs
from bayes_spark.spark import runner

TABLE = customers(12_000).append_column("w", [np.random.default_rng(0).random(12_000)])
OPTIONS = {"label": "churn", "classifier": "tan", "update_by": "dt"}


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return write_lake(TABLE, tmp_path_factory.mktemp("lake"), max_rows_per_group=1000)


def routes(spark, lake):
    frame = spark.read.parquet(lake)
    yield "direct", lake
    yield "DataFrame", frame.coalesce(1)
    yield "DataFrame", frame.repartition(7).sortWithinPartitions(F.hash("id"))


def test_every_route_gives_the_same_version(spark, lake):
    table = TABLE.select([*spark.read.parquet(lake).columns])
    expected = bs.train(table, ignore="w", **OPTIONS).version
    assert bs.train(table.sort_by("spend"), ignore="w", **OPTIONS).version == expected
    for source, data in routes(spark, lake):
        model = bs.train(data, ignore="w", **OPTIONS)
        assert (model.trained_on["source"], model.trained_on["passes"]) == (source, 2)
        assert model.version == expected


def test_fractional_weights_agree_through_a_tree_of_merges(spark, lake, monkeypatch):
    monkeypatch.setattr(runner, "FAN_IN", 3)
    expected = bs.train(TABLE, weight="w", **OPTIONS).predict_proba(TABLE)
    for _, data in routes(spark, lake):
        found = bs.train(data, weight="w", **OPTIONS).predict_proba(TABLE)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_both_sources_score_as_the_model_does(spark, lake):
    model = bs.train(TABLE, **OPTIONS)
    direct, through_spark = (
        bs.score(model, lake, reader=reader, partition={"dt": "2026-01-03"})
        .orderBy("id")
        .limit(200)
        for reader in ("auto", "spark")
    )
    assert_df_equality(direct, through_spark)
    found = [row.probabilities["yes"] for row in direct.collect()]
    assert found == model.predict_proba(TABLE)[2:1000:5, 1].tolist()


def test_a_frame_that_is_not_deterministic_is_read_once(spark):
    import random

    coin = F.udf(lambda: random.choice("pq")).asNondeterministic()
    frame = spark.range(400, numPartitions=1).select(
        coin().alias("a"), coin().alias("b"), coin().alias("y")
    )
    model = bs.train(
        frame.withColumn("day", F.lit(1)), label="y", update_by="day", classifier="tan"
    )
    kept = model.history[0].statistics()
    np.testing.assert_array_equal(kept["pairs"][(0, 1)].sum(axis=2), model.margins[0].counts)


@pytest.mark.parametrize("reader", ["auto", "spark"])
def test_awkward_names_structs_and_large_ids_survive(spark, tmp_path, reader):
    y = np.arange(40) % 2
    table = pa.table(
        {
            "key": pa.array([None, *range(2**60, 2**60 + 39)]),
            "plan.type": y.astype(str),
            "net `income`": y * 2.5,
            "home": [{"city": str(n)} if i else None for i, n in enumerate(y)],
            "y": pa.array(y, pa.int16()),
        }
    )
    lake = write_lake(table, tmp_path, by=[])
    model = bs.train(lake, label="y", classifier="naive", reader=reader)
    assert list(model.features) == ["plan.type", "net `income`", "home.city"]
    scores = bs.score(model, lake, reader=reader)
    assert dict(scores.dtypes)["prediction"] == "smallint"
    assert [tuple(row.asDict(True).values())[:6] for row in scores.collect()] == [
        (*row.values(), row["y"]) for row in table.to_pylist()
    ]


def test_a_mistake_found_in_a_task_is_a_plain_error(spark):
    frame = spark.createDataFrame(
        [("a", "p", -1.0), ("b", "q", 1.0)], "x string, y string, w double"
    )
    with pytest.raises(bs.BayesError, match=r'^The weight column "w" holds -1;.*--where\.$'):
        bs.train(frame, label="y", weight="w")
