"""Runs a pass on Spark: each task emits one partial result, and partials merge in a tree."""

import logging
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from bayes_spark.engine.runner import Pass, Results
from bayes_spark.features.schema import Schema
from bayes_spark.spark.progress import progress
from bayes_spark.spark.read.batches import Batches
from bayes_spark.spark.read.direct_batches import DirectBatches
from bayes_spark.spark.read.frame_batches import FrameBatches
from bayes_spark.spark.read.scan import NotDirect
from bayes_spark.spark.tasks import in_tasks

log = logging.getLogger("bayes_spark")

#: The most partials that the driver, or one reducing task, merges.
FAN_IN = 16
_PARTIAL = StructType().add("partial", "binary")


def choose_batches(
    frame: DataFrame, schema: Schema, columns: Sequence[str], reader: str
) -> Batches:
    """The direct source where it provably reads what Spark would, else the DataFrame source."""
    try:
        if reader == "spark":
            raise NotDirect("--reader is spark")
        batches = DirectBatches.of(frame, pa.schema(map(schema.arrow.field, columns)))
    except NotDirect as reason:
        log.info("Reading through the DataFrame source, because %s.", reason)
        return FrameBatches(frame, tuple(columns))
    log.info("Reading through the direct source: the input is a plain scan of Parquet files.")
    return batches


@dataclass
class SparkSource:
    spark: Any
    schema: Schema
    batches: Batches
    passes: int = 0

    def run(self, one_pass: Pass) -> Results | None:
        self.passes += 1
        partials = self.batches.map(one_pass.roots, partial(_measure, one_pass), _PARTIAL)
        remaining = self.batches.tasks
        while remaining > FAN_IN:
            remaining = ceil(remaining / FAN_IN)
            spread = partials.repartition(remaining, F.spark_partition_id())
            partials = in_tasks(spread, _reduce, _PARTIAL)
        with progress(self.spark, f"Pass {self.passes}"):
            return Pass.merge(unpack(row[0]) for row in partials.collect())


def pack(value: Any) -> bytes:
    """A statistic, for its way between the processes of one run. It is never stored."""
    raw = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return len(raw).to_bytes(8, "little") + pa.compress(raw, "lz4", asbytes=True)


def unpack(packed: bytes) -> Any:
    size = int.from_bytes(packed[:8], "little")
    return pickle.loads(pa.decompress(memoryview(packed)[8:], size, "lz4"))


def _measure(one_pass: Pass, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    yield from _emit(one_pass.measure(batches))


def _reduce(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    yield from _emit(Pass.merge(unpack(cell.as_py()) for b in batches for cell in b.column(0)))


def _emit(results: Results | None) -> Iterator[pa.RecordBatch]:
    if results is not None:
        yield pa.record_batch([pa.array([pack(results)])], names=["partial"])
