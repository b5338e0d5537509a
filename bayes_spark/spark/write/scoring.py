"""Scores in parallel. The scorer travels once, in the function's closure."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from bayes_spark.engine.plan import merged
from bayes_spark.formats.parquet_writer import TaskWriter
from bayes_spark.metrics.drift import ScoreCounts
from bayes_spark.scoring.scorer import Scorer
from bayes_spark.spark.read.batches import Batches
from bayes_spark.spark.read.direct_batches import DirectBatches
from bayes_spark.spark.runner import pack, unpack
from bayes_spark.spark.types import check_kept, spark_type
from bayes_spark.spark.write.destination import Destination
from bayes_spark.spark.write.file_scores import FileScores


def score_lazily(batches: Batches, scorer: Scorer, input_schema: StructType) -> DataFrame:
    scores = batches.map(scorer.roots, partial(_score, scorer), _schema(scorer, input_schema))
    return scores.toDF(*scorer.schema.names)


def stage_scores(
    batches: Batches,
    scorer: Scorer,
    input_schema: StructType,
    keys: tuple[str, ...],
    destination: Destination,
) -> ScoreCounts | None:
    """Score into the destination's staging place, and return what the tasks saw.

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
        work = partial(_score_and_write, scorer, keys, writer)
        rows = batches.map(scorer.roots, work, StructType().add("result", "binary")).collect()
        results = [unpack(row[0]) for row in rows]
        destination.staged_by_tasks([file for files, _ in results for file in files])
        return merged(unpack(tally) for _, tally in results) if results else None

    # Each task's tally rides on its last row, and is observed on the way to Spark's writer.
    observation = Observation()
    work = partial(_score_and_tally, scorer, keys)
    scores = batches.map(scorer.roots, work, plain.add("tally", "string"))
    # As one string, since Spark 3.5 cannot hand an observed array to Python.
    joined = F.concat_ws(" ", F.collect_list("tally"))
    observed = scores.observe(observation, joined.alias("tallies"))
    destination.stage(observed.drop("tally").toDF(*schema.names), scorer.model.class_names)
    tallies = (observation.get.get("tallies") or "").split()
    return merged(unpack(b64decode(tally)) for tally in tallies) if tallies else None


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
    return (_plainly_named(scorer.decoded(scores)) for scores, _ in scorer.score(batches))


class _Tallying:
    """One task's scores. Once they have been read, `total` is their packed tally."""

    def __init__(
        self, scorer: Scorer, keys: tuple[str, ...], batches: Iterator[pa.RecordBatch]
    ) -> None:
        self._scored, self._keys = scorer.score(batches), keys
        self._total: ScoreCounts | None = None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for scores, scored in self._scored:
            tally = ScoreCounts.of(scored, self._keys)
            self._total = tally if self._total is None else self._total.merge(tally)
            yield scores

    @property
    def total(self) -> bytes:
        return pack(self._total)


def _score_and_write(
    scorer: Scorer, keys: tuple[str, ...], writer: TaskWriter, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    scores = _Tallying(scorer, keys, batches)
    if files := writer.write(scores):
        yield pa.record_batch([pa.array([pack((files, scores.total))])], names=["result"])


def _score_and_tally(
    scorer: Scorer, keys: tuple[str, ...], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    last_row, tallying = None, _Tallying(scorer, keys, batches)
    for scores in map(scorer.decoded, tallying):
        for piece in (last_row, scores.slice(0, len(scores) - 1)):
            if piece is not None and len(piece):
                yield _plainly_named(piece, tally=pa.nulls(len(piece), pa.string()))
        last_row = scores.take([len(scores) - 1])
    if last_row is not None:
        yield _plainly_named(last_row, tally=pa.array([b64encode(tallying.total).decode()]))
