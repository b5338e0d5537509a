"""Scores in parallel. The scorer travels once, in the function's closure."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from bayes_spark.metrics.tally import Tally
from bayes_spark.model.scorer import Scorer
from bayes_spark.spark.batches import Batches
from bayes_spark.spark.runner import pack, unpack
from bayes_spark.spark.types import spark_type
from bayes_spark.stats.plan import merged


def score_lazily(batches: Batches, scorer: Scorer, input_schema: StructType) -> DataFrame:
    scores = batches.map(scorer.roots, partial(_score, scorer), _schema(scorer, input_schema))
    return scores.toDF(*scorer.schema.names)


class TalliedScores:
    """Scores for one action, after which `tally` says what the tasks saw.

    Each task's tally rides on its last row, and is observed on the way to the writer, so the
    input is read once and a retried task counts once.
    """

    def __init__(
        self, batches: Batches, scorer: Scorer, input_schema: StructType, keys: tuple[str, ...]
    ) -> None:
        self._observation = Observation()
        schema = _schema(scorer, input_schema).add("tally", "binary")
        scores = batches.map(scorer.roots, partial(_score_and_tally, scorer, keys), schema)
        observed = scores.observe(self._observation, F.collect_list("tally").alias("tallies"))
        self.frame = observed.drop("tally").toDF(*scorer.schema.names)

    def tally(self) -> Tally | None:
        tallies = self._observation.get.get("tallies")
        return merged(map(unpack, tallies)) if tallies else None


def _schema(scorer: Scorer, input_schema: StructType) -> StructType:
    """Under plain names, since `mapInArrow` parses dots. Kept columns keep Spark's own types."""
    by_name = {field.name: field for field in input_schema}
    kept = [by_name[name] for name in scorer.kept.names]
    types = [field.dataType for field in kept]
    types += [spark_type(field.type) for field in list(scorer.schema)[len(kept) :]]
    notes = [field.metadata for field in kept] + [{}] * (len(types) - len(kept))
    return StructType([StructField(f"c{i}", t, True, notes[i]) for i, t in enumerate(types)])


def _plainly_named(scores: pa.RecordBatch, **more: pa.Array) -> pa.RecordBatch:
    names = [f"c{i}" for i in range(scores.num_columns)]
    return pa.RecordBatch.from_arrays([*scores.columns, *more.values()], [*names, *more])


def _score(scorer: Scorer, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return (_plainly_named(scores) for scores, _ in scorer.score(batches))


def _score_and_tally(
    scorer: Scorer, keys: tuple[str, ...], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    total, last_row = None, None
    for scores, scored in scorer.score(batches):
        tally = Tally.of(scored, keys)
        total = tally if total is None else total.merge(tally)
        for piece in (last_row, scores.slice(0, len(scores) - 1)):
            if piece is not None and len(piece):
                yield _plainly_named(piece, tally=pa.nulls(len(piece), pa.binary()))
        last_row = scores.take([len(scores) - 1])
    if last_row is not None:
        yield _plainly_named(last_row, tally=pa.array([pack(total)]))
