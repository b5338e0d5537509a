"""Runs work in Spark's Python workers, which are reused, and may run the caller's tasks too."""

import gc
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from threading import Lock, Timer
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar
from zipimport import zipimporter

import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.spark.failures import portable

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

T = TypeVar("T")
#: All of one task's batches in, and its result out.
Work: TypeAlias = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]
#: The result of a task that `emit`s a value.
PACKED = "value binary"

_PATIENCE_SECONDS = 1.0
#: As much as Linux's largest default buffer.
_BYTES_AHEAD = 2**25


class ReadAhead(Iterator[pa.RecordBatch]):
    """A task's input, which reads ahead while the task is slow to send.

    Input and output share one TCP connection. If unread input overflows its buffer, Linux may drop
    the JVM's packets, and with them its word that it has room for more output. A task that is then
    sending never reads, and never finishes. Reading some input ends that.
    """

    def __init__(self, batches: Iterator[pa.RecordBatch]) -> None:
        self._batches = batches
        self._ahead: deque[pa.RecordBatch | Exception] = deque()
        self._lock = Lock()

    def __next__(self) -> pa.RecordBatch:
        with self._lock:
            found = self._ahead.popleft() if self._ahead else next(self._batches)
        if isinstance(found, Exception):
            raise found
        return found

    @contextmanager
    def sending(self) -> Iterator[None]:
        timer = Timer(_PATIENCE_SECONDS, self._read_ahead)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _read_ahead(self) -> None:
        with self._lock:
            size = sum(batch.nbytes for batch in self._ahead if isinstance(batch, pa.RecordBatch))
            try:
                while size < _BYTES_AHEAD:
                    self._ahead.append(batch := next(self._batches))
                    size += batch.nbytes
            except Exception as error:  # The end of the input too. It is raised in its turn.
                self._ahead.append(error)


def in_tasks(frame: "DataFrame", work: Work, result: "StructType | str") -> "DataFrame":
    """`mapInArrow`, with no stall, and without most of what Spark spends between two tasks."""
    if isinstance(result, str):
        return frame.mapInArrow(partial(_run, work), result)
    # Under plain names, since `mapInArrow` parses dots.
    plain = type(result)()
    for place, field in enumerate(result):
        plain.add(f"c{place}", field.dataType, True, field.metadata)
    names = plain.names

    def renamed(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (pa.RecordBatch.from_arrays(batch.columns, names) for batch in work(batches))

    return frame.mapInArrow(partial(_run, renamed), plain).toDF(*result.names)


def on_each(
    spark: "SparkSession",
    shares: Sequence[T],
    work: Callable[[T], Iterator[pa.RecordBatch]],
    result: "StructType | str",
) -> "DataFrame":
    """A task for each share. They are pickled apart, so that a task unpacks only its own."""
    pickled = tuple(map(pickle.dumps, shares))

    def on_own(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for number in [number for batch in numbers for number in batch.column(0).to_pylist()]:
            yield from work(pickle.loads(pickled[number]))

    return in_tasks(spark.range(0, len(shares), 1, len(shares)), on_own, result)


def task_number() -> int:
    from pyspark import TaskContext

    return context.partitionId() if (context := TaskContext.get()) else 0


def emit(work: Callable[[T], Any], given: T) -> Iterator[pa.RecordBatch]:
    """What `work` returns, or the user's error that it raises, which no retry would mend."""
    try:
        value = work(given)
    except BayesError as error:
        value = portable(type(error), str(error))
    yield pa.record_batch([pa.array([pack(value)])], names=["value"])


def received(emitted: bytes) -> Any:
    if isinstance(value := unpack(emitted), BayesError):
        raise value
    return value


def collected(emitted: "DataFrame") -> Iterator[Any]:
    """Runs the job at once, and unpacks one value at a time."""
    return (received(row[0]) for row in emitted.collect())


def pack(value: Any) -> bytes:
    """A value, for its way between the processes of one run. It is never stored."""
    raw = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return len(raw).to_bytes(8, "little") + pa.compress(raw, "lz4", asbytes=True)


def unpack(packed: bytes) -> Any:
    size = int.from_bytes(packed[:8], "little")
    return pickle.loads(pa.decompress(memoryview(packed)[8:], size, "lz4"))


def _run(work: Work, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    # Arrow's own allocator returns each batch's pages to the system, and must then fault them in.
    pool = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        rows = ReadAhead(batches)
        for result in work(rows):
            with rows.sending():
                yield result
        deque(rows, 0)  # A worker that leaves its input unread is ended, and may lose its output.
    finally:
        pa.set_memory_pool(pool)
    _forget_zip_importers()
    _spare_modules_from_collection()


def _forget_zip_importers() -> None:
    """Before a task, Spark has each of them read its archive's index again, its own jar's too.
    Python makes one anew, from the index that it holds, when an import needs it."""
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]


@cache
def _spare_modules_from_collection() -> None:
    """After a task, Spark looks for garbage among all objects, and most are those of modules."""
    gc.collect()
    gc.freeze()
