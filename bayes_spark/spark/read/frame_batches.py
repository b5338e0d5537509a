"""The DataFrame source: any DataFrame, through `mapInArrow`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from bayes_spark.features.batch import rebatch
from bayes_spark.spark.read.packing import Packing
from bayes_spark.spark.tasks import Work, in_tasks

_GUESSED_TASKS = 256


@dataclass(frozen=True)
class FrameBatches:
    """Crossing from the JVM is the cost, so `pin` does it once and keeps compact batches."""

    frame: DataFrame
    columns: tuple[str, ...]
    packed: DataFrame | None = None

    name = "DataFrame"

    @cached_property
    def tasks(self) -> int:
        try:
            counted = self.frame if self.packed is None else self.packed
            return counted._jdf.rdd().getNumPartitions()
        except Exception:  # Spark Connect cannot tell.
            return _GUESSED_TASKS

    def map(self, columns: Sequence[str], work: Work, result: StructType) -> DataFrame:
        if self.packed is not None:
            return in_tasks(self.packed, partial(_on_unpacked, work), result)
        crossing = Packing.of(self.frame, columns)
        return in_tasks(crossing.send(self.frame), partial(_on_received, crossing, work), result)

    def pin(self) -> "FrameBatches":
        packed = self.map(self.columns, _pack, StructType().add("batch", "binary"))
        return replace(self, packed=packed.persist(StorageLevel.MEMORY_AND_DISK))

    def release(self) -> None:
        if self.packed is not None:
            self.packed.unpersist()


def _on_received(
    crossing: Packing, work: Work, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    return work(rebatch(map(crossing.receive, batches)))


def _pack(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    for batch in batches:
        compact = pa.RecordBatch.from_arrays([*map(_compact, batch.columns)], batch.schema.names)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, compact.schema, options=options) as writer:
            writer.write_batch(compact)
        yield pa.record_batch([pa.array([sink.getvalue().to_pybytes()])], names=["batch"])


def _compact(array: pa.Array) -> pa.Array:
    if array.type != pa.string() or pc.count_distinct(array[:2048]).as_py() > 1024:
        return array
    encoded = pc.dictionary_encode(array)
    narrow = pa.dictionary(pa.int8(), pa.string())
    return encoded.cast(narrow) if len(encoded.dictionary) < 128 else encoded


def _on_unpacked(work: Work, packed: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    streams = (cell.as_buffer() for batch in packed for cell in batch.column(0))
    return work(batch for stream in streams for batch in pa.ipc.open_stream(stream))
