"""Scores in parallel. The scorer travels once, in the function's closure."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from bayes_spark.formats.parquet_writer import TaskWriter
from bayes_spark.scoring.scorer import Scorer, Scores
from bayes_spark.spark.read.batches import Batches
from bayes_spark.spark.read.direct_batches import DirectBatches
from bayes_spark.spark.runner import pack, unpack
from bayes_spark.spark.types import check_kept, spark_type
from bayes_spark.spark.write.file_scores import FileScores
from bayes_spark.spark.write.outputs import Destination


def score_lazily(batches: Batches, scorer: Scorer, input_schema: StructType) -> DataFrame:
    scores = batches.map(scorer.roots, partial(_score, scorer), _schema(scorer, input_schema))
    return scores.toDF(*scorer.schema.names)


def stage_scores(
    batches: Batches, scorer: Scorer, input_schema: StructType, destination: Destination
) -> list[Any]:
    """Score into the destination's staging place, and return each task's counts.

    The input is read once, and a retried task counts once.
    """
    plain = _schema(scorer, input_schema)
    named = zip(scorer.schema.names, plain, strict=True)
    schema = StructType([StructField(name, f.dataType, True, f.metadata) for name, f in named])
    if (
        isinstance(batches, DirectBatches)
        and isinstance(destination, FileScores)
        and (writer := destination.task_writer(schema))
    ):
        work = partial(_score_and_write, scorer, writer)
        rows = batches.map(scorer.roots, work, StructType().add("result", "binary")).collect()
        results = [unpack(row[0]) for row in rows]
        destination.staged_by_tasks([file for files, _ in results for file in files])
        return [counts for _, counts in results]

    # Each task's counts ride on its last row, and are observed on the way to Spark's writer.
    observation = Observation()
    work = partial(_score_and_count, scorer)
    scores = batches.map(scorer.roots, work, plain.add("counts", "string"))
    # As one string, since Spark 3.5 cannot hand an observed array to Python.
    joined = F.concat_ws(" ", F.collect_list("counts"))
    observed = scores.observe(observation, joined.alias("counts"))
    destination.stage(observed.drop("counts").toDF(*schema.names), scorer.model.class_names)
    return [unpack(b64decode(counts)) for counts in (observation.get.get("counts") or "").split()]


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


def _score(scorer: Scorer, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return map(_plainly_named, Scores(scorer, batches).decoded())


def _score_and_write(
    scorer: Scorer, writer: TaskWriter, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    scores = Scores(scorer, batches)
    if files := writer.write(scores):
        yield pa.record_batch([pa.array([pack((files, scores.counts))])], names=["result"])


def _score_and_count(scorer: Scorer, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    last_row, scores = None, Scores(scorer, batches)
    for batch in scores.decoded():
        for piece in (last_row, batch.slice(0, len(batch) - 1)):
            if piece is not None and len(piece):
                yield _plainly_named(piece, counts=pa.nulls(len(piece), pa.string()))
        last_row = batch.take([len(batch) - 1])
    if last_row is not None:
        yield _plainly_named(last_row, counts=pa.array([b64encode(pack(scores.counts)).decode()]))
