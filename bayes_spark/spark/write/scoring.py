"""Scores in Spark's tasks. The scorer travels once, in the function's closure."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from bayes_spark.scoring.scorer import Scorer, TaskResult
from bayes_spark.spark.progress import progress
from bayes_spark.spark.runner import SparkInput
from bayes_spark.spark.tasks import pack, unpack
from bayes_spark.spark.types import check_kept, spark_type
from bayes_spark.spark.write.outputs import Destination


def score_lazily(rows: SparkInput, scorer: Scorer) -> DataFrame:
    scores = rows.map(scorer.roots, partial(_score, scorer), _schema(scorer, rows.spark_schema))
    return scores.toDF(*scorer.schema.names)


def stage_scores(rows: SparkInput, scorer: Scorer, destination: Destination) -> list[TaskResult]:
    """Score into the destination's staging place, and return what each task saw.

    The input is read once, and a retried task counts once.
    """
    plain = _schema(scorer, rows.spark_schema)
    named = zip(scorer.schema.names, plain, strict=True)
    schema = StructType([StructField(name, f.dataType, True, f.metadata) for name, f in named])
    with progress(rows.spark, "Scoring"):
        if rows.in_file_order and (writer := destination.task_writer(schema)):
            tasks = list(rows.gather(scorer.roots, partial(scorer.write, writer.write)))
            destination.staged_by_tasks([file for task in tasks for file in task.files])
            return tasks

        # What a task saw rides on its last row, and is observed on the way to Spark's writer.
        observation = Observation()
        scores = rows.map(
            scorer.roots, partial(_score_and_tell, scorer), plain.add("task", "string")
        )
        # As one string, since Spark 3.5 cannot hand an observed array to Python.
        joined = F.concat_ws(" ", F.collect_list("task"))
        observed = scores.observe(observation, joined.alias("tasks"))
        destination.stage(observed.drop("task").toDF(*schema.names), scorer.model.class_names)
    return [unpack(b64decode(task)) for task in (observation.get.get("tasks") or "").split()]


def _schema(scorer: Scorer, input_schema: StructType) -> StructType:
    """Under plain names, since `mapInArrow` parses dots. Kept columns keep Spark's own types."""
    by_name = {field.name: field for field in input_schema}
    kept = [by_name[name] for name in scorer.kept.names]
    check_kept(kept)
    types = [field.dataType for field in kept]
    types += [spark_type(field.type) for field in list(scorer.schema)[len(kept) :]]
    notes = [field.metadata for field in kept] + [{}] * (len(types) - len(kept))
    return StructType([StructField(f"c{i}", t, True, notes[i]) for i, t in enumerate(types)])


def _plainly_named(scores: pa.RecordBatch, **more: pa.Array) -> pa.RecordBatch:
    names = [f"c{i}" for i in range(scores.num_columns)]
    return pa.RecordBatch.from_arrays([*scores.columns, *more.values()], [*names, *more])


def _this_task() -> TaskResult:
    context = TaskContext.get()
    return TaskResult(context.partitionId() if context else 0)


def _score(scorer: Scorer, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return map(_plainly_named, scorer.decoded(batches, _this_task()))


def _score_and_tell(scorer: Scorer, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    last_row, task = None, _this_task()
    for batch in scorer.decoded(batches, task):
        for piece in (last_row, batch.slice(0, len(batch) - 1)):
            if piece is not None and len(piece):
                yield _plainly_named(piece, task=pa.nulls(len(piece), pa.string()))
        last_row = batch.take([len(batch) - 1])
    if last_row is not None:
        yield _plainly_named(last_row, task=pa.array([b64encode(pack(task)).decode()]))
