"""Runs work in Spark's Python workers, which are reused, and may run the caller's tasks too."""

import gc
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from threading import Lock, Timer
from typing import TYPE_CHECKING, Any, TypeAlias
from zipimport import zipimporter

import pyarrow as pa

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


if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructType

#: All of one task's batches in, and its result out.
Work: TypeAlias = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]


def in_tasks(frame: "DataFrame", work: Work, result: "StructType | str") -> "DataFrame":
    """`mapInArrow`, with no stall, and without most of what Spark spends between two tasks."""
    return frame.mapInArrow(partial(_run, work), result)


#: The result of a task that `emit`s a value.
PACKED = "value binary"


def emit(value: Any) -> Iterator[pa.RecordBatch]:
    yield pa.record_batch([pa.array([pack(value)])], names=["value"])


def collected(emitted: "DataFrame") -> Iterator[Any]:
    """Runs the job at once, and unpacks one value at a time."""
    return (unpack(row[0]) for row in emitted.collect())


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
        received = ReadAhead(batches)
        for result in work(received):
            with received.sending():
                yield result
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
