"""Hive support is fixed when a session starts, so this test has a process of its own."""

import os
import sys

import pytest
from pyspark.sql import SparkSession

import bayes_spark as bs
from tests.integration.cases import DAY_1, DAY_2, rows_of
from tests.integration.servers import ROOT, SMALL_SPARK, run

pytestmark = pytest.mark.integration

CREATE = """CREATE TABLE {} (id bigint, prediction string, confidence double,
    probabilities map<string, double>, model_version string) PARTITIONED BY (dt date)
    STORED AS {} TBLPROPERTIES ('bayes_spark.scores' = 'true')"""


def test_a_table_stored_as_parquet_takes_scores_and_reruns(plain, models, tmp_path):
    for name, model in zip(("old", "new"), models, strict=True):
        bs.save(model, tmp_path / name)
    driver = [sys.executable, "-m", "tests.integration.test_hive", plain]
    run(driver, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)})


def drive(plain):
    spark = SparkSession.builder.config(map=SMALL_SPARK).enableHiveSupport().getOrCreate()
    spark.sql(CREATE.format("scores", "PARQUET"))
    options = {"output": "table:scores", "keep_columns": ["id"]}
    for model, day in [("old", DAY_1), ("old", DAY_2), ("new", DAY_2)]:
        bs.score(model, plain, partition={"dt": day}, **options)
    first, second = (
        bs.score(m, plain, partition={"dt": d}) for m, d in [("old", DAY_1), ("new", DAY_2)]
    )
    assert rows_of(spark.table("scores")) == rows_of(first.union(second))

    spark.sql(f"ALTER TABLE scores PARTITION (dt = '{DAY_1}') SET LOCATION '{plain}/dt={DAY_1}'")
    with pytest.raises(bs.BayesError, match="outside its own folder"):
        bs.score("new", plain, partition={"dt": DAY_1}, **options)
    spark.sql(CREATE.format("texts", "TEXTFILE"))
    with pytest.raises(bs.BayesError, match="STORED AS PARQUET"):
        bs.score("new", plain, output="table:texts")


if __name__ == "__main__":
    drive(sys.argv[1])
