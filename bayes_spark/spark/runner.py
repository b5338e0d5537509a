"""Inputs that Spark's tasks read. Each task emits one partial result, and they merge in a tree."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any, ClassVar, TypeVar

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from bayes_spark.engine.plan import Plan
from bayes_spark.engine.runner import Input, Pass, Results, Target, Work
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import rebatch
from bayes_spark.formats.comparisons import Comparison, passing, with_compared
from bayes_spark.formats.csv_scan import Csv
from bayes_spark.formats.parquet import Parquet
from bayes_spark.formats.scan import Declined, Piece, Scan
from bayes_spark.formats.types import compacted
from bayes_spark.spark.progress import progress
from bayes_spark.spark.read.filters import masked
from bayes_spark.spark.read.packing import Packing
from bayes_spark.spark.read.routes import SparkRoute
from bayes_spark.spark.tasks import PACKED, collected, emit, in_tasks, received, task_number
from bayes_spark.spark.tasks import Work as Mapper
from bayes_spark.spark.types import spark_schema

log = logging.getLogger("bayes_spark")
T = TypeVar("T")

#: The most partials that the driver, or one reducing task, merges.
FAN_IN = 16
_GUESSED_TASKS = 256


@dataclass
class SparkInput(Input):
    """`known` are the columns about which Spark knows more than their Arrow types."""

    spark: SparkSession
    known: Sequence[StructField]

    engine = "spark"
    #: Whether tasks get the rows file by file, and so a partition's rows together.
    in_file_order: ClassVar[bool] = False

    @property
    def spark_schema(self) -> StructType:
        return spark_schema(self.schema.arrow, self.known)

    @abstractmethod
    def map(self, columns: Sequence[str], work: Mapper, result: StructType | str) -> DataFrame:
        """The lazy result of `work` in each task, on batches of at least these columns."""

    @abstractmethod
    def select(self, columns: Sequence[str]) -> "SparkInput": ...

    def gather(self, columns: Sequence[str], work: Work[T]) -> Iterable[T]:
        numbered = partial(emit, lambda batches: work(task_number(), batches))
        return collected(self.map(columns, numbered, PACKED))

    def measure(self, one_pass: Pass) -> Results | None:
        partials = self.map(one_pass.roots, partial(emit, one_pass.measure), PACKED)
        remaining = self.tasks
        while remaining > FAN_IN:
            remaining = ceil(remaining / FAN_IN)
            spread = partials.repartition(remaining, F.spark_partition_id())
            partials = in_tasks(spread, partial(emit, _merged), PACKED)
        with progress(self.spark, f"Pass {self.origin['passes']}"):
            return Pass.merge(filter(None, collected(partials)))

    @contextmanager
    def pinned(self, columns: Sequence[str]) -> Iterator["SparkInput"]:
        """Crossing from the JVM or parsing text is the cost, so it is done once."""
        packed = self.map(columns, _compact, PACKED).persist(StorageLevel.MEMORY_AND_DISK)
        try:
            yield self.recast(FrameInput, packed, "", is_packed=True)
        finally:
            packed.unpersist()

    def recast(self, kind: Callable[..., T], *fields: Any, **named: Any) -> T:
        """The same table, as another kind of input with these fields of its own."""
        shared = {n: getattr(self, n) for n in ("schema", "origin", "locations", "scope")}
        return kind(self.spark, self.known, *fields, **named, **shared)


@dataclass
class FrameInput(SparkInput):
    """The DataFrame source: any DataFrame, whose rows cross by `mapInArrow`."""

    frame: DataFrame
    #: Why no faster route was taken.
    reason: str
    #: Whether each row of the frame is a whole batch.
    is_packed: bool = False

    @property
    def tasks(self) -> int:
        try:
            return self.frame._jdf.rdd().getNumPartitions()
        except Exception:  # Spark Connect cannot tell.
            return _GUESSED_TASKS

    def select(self, columns: Sequence[str]) -> "FrameInput":
        log.info("Reading through the DataFrame source, because %s.", self.reason)
        self.origin["source"] = "DataFrame"
        return self

    def run(self, plan: Plan[T], target: Target, *, pins: bool = True) -> T:
        if self.frame.isStreaming:
            raise BayesError("Only `score` takes a streaming DataFrame. Use foreachBatch.")
        return super().run(plan, target, pins=pins)

    def head(self, rows: int) -> "FrameInput":
        return replace(self, frame=self.frame.limit(rows))

    def map(self, columns: Sequence[str], work: Mapper, result: StructType | str) -> DataFrame:
        if self.is_packed:
            return in_tasks(self.frame, partial(_on_unpacked, work), result)
        frame, types = self.frame, self.spark_schema
        if absent := set(columns) - set(frame.columns):
            frame = frame.withColumns({n: F.lit(None).cast(types[n].dataType) for n in absent})
        crossing = Packing.of(frame, columns)
        return in_tasks(
            crossing.send(frame), lambda rows: work(rebatch(map(crossing.receive, rows))), result
        )


@dataclass
class ScanInput(SparkInput):
    """Files that tasks parse with pyarrow, wherever that provably gives the rows that Spark would.

    Otherwise `frame_of` gives the same rows, with at least some columns, as a DataFrame.
    """

    scan: Scan
    route: SparkRoute
    frame_of: Callable[[Sequence[str]], DataFrame]
    #: What a row must pass. None is a filter that only Spark can evaluate.
    comparisons: Sequence[Comparison] | None = ()
    #: Why Spark is to read the rows, whatever the columns.
    declined: str = ""

    in_file_order = True

    @property
    def tasks(self) -> int:
        return self.route.tasks(self.scan.pieces)

    def select(self, columns: Sequence[str]) -> SparkInput:
        if isinstance(pieces := self._pieces(columns), Declined):
            return self.recast(FrameInput, self.frame_of(columns), pieces.reason).select(columns)
        log.info("Reading through the %s source: tasks parse the files.", self.route.name)
        self.origin["source"] = self.route.name
        scan = replace(self.scan, pieces=pieces)
        return replace(self, scan=scan, comparisons=self.comparisons or ())

    def _pieces(self, columns: Sequence[str]) -> Sequence[Piece] | Declined:
        scan, reason = self.scan, self.declined or self.route.obstacle(self.scan.pieces)
        if self.route.reader == "spark":
            return Declined("--reader is spark")
        if reason := reason or next(filter(None, map(scan.doubts.get, columns)), ""):
            return Declined(reason)
        if self.comparisons is not None:
            return scan.pieces
        if not isinstance(scan.format, Parquet):
            return Declined("it filters rows that are not in Parquet files")
        return masked(scan.pieces, self.frame_of([]))

    def head(self, rows: int) -> "ScanInput":
        why = "only its first rows are wanted"
        return replace(self, frame_of=lambda c: self.frame_of(c).limit(rows), declined=why)

    def map(self, columns: Sequence[str], work: Mapper, result: StructType | str) -> DataFrame:
        comparisons = self.comparisons
        assert comparisons is not None, "an input is selected before it is read"
        read = self.scan.reader(with_compared(self.schema.arrow, columns, comparisons))
        return self.route.map(
            self.scan.pieces, lambda opened: work(passing(comparisons, read(opened))), result
        )

    def pinned(self, columns: Sequence[str]) -> Any:
        is_text = isinstance(self.scan.format, Csv)
        return super().pinned(columns) if is_text else Input.pinned(self, columns)


def _merged(batches: Iterable[pa.RecordBatch]) -> Results | None:
    partials = (received(cell.as_py()) for batch in batches for cell in batch.column(0))
    return Pass.merge(filter(None, partials))


def _compact(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return (pa.record_batch([pa.array([compacted(batch)])], names=["value"]) for batch in batches)


def _on_unpacked(work: Mapper, packed: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    streams = (cell.as_buffer() for batch in packed for cell in batch.column(0))
    return work(batch for stream in streams for batch in pa.ipc.open_stream(stream))
