"""Draws synthetic rows in parallel. Each task makes its own stretch of the same table."""

from math import ceil

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructField, StructType

from bayes_spark.network.network import Synthetic
from bayes_spark.spark.tasks import on_each
from bayes_spark.spark.types import spark_type

_TASKS, _FEWEST_ROWS, _MOST_ROWS = 64, 250_000, 16_000_000


def synthetic_frame(
    spark: SparkSession, synthetic: Synthetic, rows: int, tasks: int | None
) -> DataFrame:
    if tasks is None:
        tasks = ceil(rows / min(max(rows / _TASKS, _FEWEST_ROWS), _MOST_ROWS))
    tasks = min(tasks, rows)
    schema = StructType([StructField(f.name, spark_type(f.type)) for f in synthetic.schema])
    stretches = [range(rows * task // tasks, rows * (task + 1) // tasks) for task in range(tasks)]
    return on_each(spark, stretches, synthetic.batches, schema)
