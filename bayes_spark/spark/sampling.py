"""Draws synthetic rows in parallel. Each task makes its own stretch of the same table."""

from collections.abc import Iterator
from functools import partial
from math import ceil

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructField, StructType

from bayes_spark.network.network import Synthetic
from bayes_spark.spark.tasks import in_tasks
from bayes_spark.spark.types import spark_type

_TASKS, _FEWEST_ROWS, _MOST_ROWS = 64, 250_000, 16_000_000


def synthetic_frame(
    spark: SparkSession, synthetic: Synthetic, rows: int, tasks: int | None
) -> DataFrame:
    if tasks is None:
        tasks = ceil(rows / min(max(rows / _TASKS, _FEWEST_ROWS), _MOST_ROWS))
    tasks = min(tasks, rows)
    # Plain names at first, since `mapInArrow` parses dots.
    fields = [StructField(f"c{i}", spark_type(f.type)) for i, f in enumerate(synthetic.schema)]
    numbers = spark.range(tasks, numPartitions=tasks)
    drawn = in_tasks(numbers, partial(_draw, synthetic, rows, tasks), StructType(fields))
    return drawn.toDF(*synthetic.schema.names)


def _draw(
    synthetic: Synthetic, rows: int, tasks: int, numbers: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    names = [f"c{i}" for i in range(len(synthetic.columns))]
    for task in (task for batch in numbers for task in batch.column(0).to_pylist()):
        for batch in synthetic.batches(range(rows * task // tasks, rows * (task + 1) // tasks)):
            yield pa.RecordBatch.from_arrays(batch.columns, names)
