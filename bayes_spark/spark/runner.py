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
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from bayes_spark.engine.plan import Plan
from bayes_spark.engine.runner import Input, Pass, Results, Target, Work
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import rebatch
from bayes_spark.features.schema import Schema
from bayes_spark.formats.csv_scan import Csv
from bayes_spark.formats.footers import plan_scan, read_footers
from bayes_spark.formats.local import COLUMNAR
from bayes_spark.formats.parquet import calendar_doubts
from bayes_spark.formats.scan import NotDirect, Piece, Scan
from bayes_spark.formats.types import compacted
from bayes_spark.spark.progress import progress
from bayes_spark.spark.read.filters import masked
from bayes_spark.spark.read.packing import Packing
from bayes_spark.spark.read.query_plans import files_behind
from bayes_spark.spark.read.routes import SparkRoute, route_to
from bayes_spark.spark.sql import session_zone
from bayes_spark.spark.tasks import PACKED, collected, emit, in_tasks, unpack
from bayes_spark.spark.tasks import Work as Mapper
from bayes_spark.spark.types import arrow_schema, spark_schema

log = logging.getLogger("bayes_spark")
T = TypeVar("T")

#: The most partials that the driver, or one reducing task, merges.
FAN_IN = 16
#: Why a `--reader` rules out a scan.
DECLINED = {"spark": "--reader is spark"}
_GUESSED_TASKS = 256


@dataclass
class SparkInput(Input):
    """`known` are the columns about which Spark knows more than their Arrow types."""

    spark: SparkSession
    known: Sequence[StructField]

    engine = "spark"
    #: Whether tasks get the rows file by file, and so a partition's rows together.
    in_file_order: ClassVar[bool] = False

    @staticmethod
    def of(frame: DataFrame, reader: str = "auto") -> "SparkInput":
        """A scan of the frame's files where Spark shows that it has some, and else its rows."""
        spark = frame.sparkSession
        schema = Schema(arrow_schema(frame.schema), zone=session_zone(spark))
        try:
            listed = files_behind(frame)
            format, route = COLUMNAR[listed.format](), route_to(spark, listed.pieces, reader, False)
            footers = read_footers(format, route, listed.pieces)
        except NotDirect as reason:
            return FrameInput(spark, frame.schema.fields, frame, str(reason), schema=schema)
        planned = plan_scan(format, footers, schema.arrow, listed.stored_as, listed.defaults)
        doubts = {name: f'its files store "{name}" in several types' for name in planned.converted}
        doubts |= calendar_doubts(schema.arrow) if listed.rebases_dates else {}
        scan = replace(planned.scan, doubts={**doubts, **planned.scan.doubts})
        mask = partial(masked, rows=frame, is_iceberg=listed.is_iceberg)
        return ScanInput(
            spark,
            frame.schema.fields,
            scan,
            route,
            lambda columns: frame,
            mask if listed.is_filtered else None,
            DECLINED.get(reader, ""),
            schema=schema,
            gaps=planned.gaps,
        )

    @property
    def spark_schema(self) -> StructType:
        return spark_schema(self.schema.arrow, self.known)

    @abstractmethod
    def map(self, columns: Sequence[str], work: Mapper, result: StructType | str) -> DataFrame:
        """The lazy result of `work` in each task, on batches of at least these columns."""

    @abstractmethod
    def select(self, columns: Sequence[str]) -> "SparkInput": ...

    def gather(self, columns: Sequence[str], work: Work[T]) -> Iterable[T]:
        return collected(self.map(columns, partial(_numbered, work), PACKED))

    def measure(self, one_pass: Pass) -> Results | None:
        partials = self.map(one_pass.roots, lambda rows: emit(one_pass.measure(rows)), PACKED)
        remaining = self.tasks
        while remaining > FAN_IN:
            remaining = ceil(remaining / FAN_IN)
            spread = partials.repartition(remaining, F.spark_partition_id())
            partials = in_tasks(spread, _reduce, PACKED)
        with progress(self.spark, f"Pass {self.origin['passes']}"):
            return Pass.merge(filter(None, collected(partials)))

    @contextmanager
    def pinned(self, columns: Sequence[str]) -> Iterator["SparkInput"]:
        """Crossing from the JVM or parsing text is the cost, so it is done once."""
        packed = self.map(columns, _compact, PACKED).persist(StorageLevel.MEMORY_AND_DISK)
        try:
            yield self._as_frame(packed, "", is_packed=True)
        finally:
            packed.unpersist()

    def _as_frame(self, frame: DataFrame, why: str, is_packed: bool = False) -> "FrameInput":
        shared: Any = {n: getattr(self, n) for n in ("schema", "origin", "locations", "scope")}
        return FrameInput(self.spark, self.known, frame, why, is_packed, **shared)


@dataclass
class FrameInput(SparkInput):
    """The DataFrame source: any DataFrame, whose rows cross by `mapInArrow`."""

    frame: DataFrame
    why: str
    #: Whether each row of the frame is a whole batch.
    is_packed: bool = False

    @property
    def tasks(self) -> int:
        try:
            return self.frame._jdf.rdd().getNumPartitions()
        except Exception:  # Spark Connect cannot tell.
            return _GUESSED_TASKS

    def select(self, columns: Sequence[str]) -> "FrameInput":
        log.info("Reading through the DataFrame source, because %s.", self.why)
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
        return in_tasks(crossing.send(frame), partial(_on_received, crossing, work), result)


@dataclass
class ScanInput(SparkInput):
    """Files that tasks parse with pyarrow, wherever that provably gives the rows that Spark would.

    Otherwise `frame_of` gives the same rows, with at least some columns, as a DataFrame. `mask`
    cuts pieces down to the rows that pass a filter.
    """

    scan: Scan
    route: SparkRoute
    frame_of: Callable[[Sequence[str]], DataFrame]
    mask: Callable[[Sequence[Piece]], Sequence[Piece]] | None = None
    #: Why Spark is to read the rows, whatever the columns.
    declined: str = ""

    in_file_order = True

    @property
    def tasks(self) -> int:
        return self.route.tasks(self.scan.pieces)

    def select(self, columns: Sequence[str]) -> SparkInput:
        try:
            if obstacle := self.declined or self.route.obstacle(self.scan.pieces):
                raise NotDirect(obstacle)
            self.scan.check(columns)
            if self.mask and not isinstance(self.scan.format, COLUMNAR["parquet"]):
                raise NotDirect("it filters rows that are not in Parquet files")
            pieces = self.mask(self.scan.pieces) if self.mask else self.scan.pieces
        except NotDirect as reason:
            return self._as_frame(self.frame_of(columns), str(reason)).select(columns)
        log.info("Reading through the %s source: tasks parse the files.", self.route.name)
        self.origin["source"] = self.route.name
        return replace(self, scan=replace(self.scan, pieces=pieces), mask=None)

    def head(self, rows: int) -> "ScanInput":
        why = "only its first rows are wanted"
        return replace(self, frame_of=lambda c: self.frame_of(c).limit(rows), declined=why)

    def map(self, columns: Sequence[str], work: Mapper, result: StructType | str) -> DataFrame:
        assert self.mask is None, "an input is selected before it is read"
        read = self.scan.reader(pa.schema(map(self.schema.arrow.field, columns)))
        return self.route.map(self.scan.pieces, lambda opened: work(read(opened)), result)

    def pinned(self, columns: Sequence[str]) -> Any:
        is_text = isinstance(self.scan.format, Csv)
        return super().pinned(columns) if is_text else Input.pinned(self, columns)


def _numbered(work: Work[Any], batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    context = TaskContext.get()
    return emit(work(context.partitionId() if context else 0, batches))


def _reduce(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    partials = (unpack(cell.as_py()) for batch in batches for cell in batch.column(0))
    return emit(Pass.merge(filter(None, partials)))


def _on_received(
    crossing: Packing, work: Mapper, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    return work(rebatch(map(crossing.receive, batches)))


def _compact(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return (pa.record_batch([pa.array([compacted(batch)])], names=["value"]) for batch in batches)


def _on_unpacked(work: Mapper, packed: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    streams = (cell.as_buffer() for batch in packed for cell in batch.column(0))
    return work(batch for stream in streams for batch in pa.ipc.open_stream(stream))
