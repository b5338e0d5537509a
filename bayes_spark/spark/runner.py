"""Runs a pass on Spark: each task emits one partial result, and partials merge in a tree."""

import logging
import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from bayes_spark.engine.runner import Input, Pass, Results, Work
from bayes_spark.features.schema import Schema
from bayes_spark.spark.progress import progress
from bayes_spark.spark.read.batches import Batches
from bayes_spark.spark.read.direct_batches import DirectBatches
from bayes_spark.spark.read.frame_batches import FrameBatches
from bayes_spark.spark.read.scan import NotDirect
from bayes_spark.spark.read.table import Table
from bayes_spark.spark.tasks import Work as Mapper
from bayes_spark.spark.tasks import in_tasks
from bayes_spark.spark.types import arrow_schema

log = logging.getLogger("bayes_spark")
T = TypeVar("T")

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
class SparkInput(Input):
    """An input that Spark's tasks read."""

    table: Table
    reader: str = "auto"
    chosen: Any = None

    engine = "spark"

    @classmethod
    def of(cls, frame: DataFrame) -> "SparkInput":
        return cls(Table(frame, (), {}), schema=Schema(arrow_schema(frame.schema)))

    @property
    def spark(self) -> SparkSession:
        return self.table.frame.sparkSession

    @property
    def spark_schema(self) -> StructType:
        return self.table.frame.schema

    @property
    def in_file_order(self) -> bool:
        """Whether tasks get the rows file by file, and so a partition's rows together."""
        return isinstance(self.chosen, DirectBatches)

    def batches(self, columns: Sequence[str]) -> Batches:
        return self.select(columns).chosen

    def select(self, columns: Sequence[str]) -> "SparkInput":
        batches = choose_batches(self.table.frame, self.schema, columns, self.reader)
        self.origin["source"] = batches.name
        return replace(self, chosen=batches)

    def map(self, columns: Sequence[str], work: Mapper, result: StructType) -> DataFrame:
        """The lazy result of `work` in each task."""
        return self.chosen.map(columns, work, result)

    def gather(self, columns: Sequence[str], work: Work[T]) -> Iterable[T]:
        packed = self.map(columns, lambda batches: _emit([work(_task(), batches)]), _PARTIAL)
        return [unpack(row[0])[0] for row in packed.collect()]

    def head(self, rows: int) -> "SparkInput":
        return replace(self, table=replace(self.table, frame=self.table.frame.limit(rows)))

    @contextmanager
    def pinned(self, columns: Sequence[str]) -> Iterator["SparkInput"]:
        batches = self.chosen.pin()
        try:
            yield replace(self, chosen=batches)
        finally:
            batches.release()

    def measure(self, one_pass: Pass) -> Results | None:
        passes = self.origin["passes"] - 1
        return SparkSource(self.spark, self.schema, self.chosen, passes).run(one_pass)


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


def _task() -> int:
    context = TaskContext.get()
    return context.partitionId() if context else 0
