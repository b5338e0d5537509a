"""Keeps a task from waiting for ever on its connection to the JVM.

Input and output share one TCP connection. If unread input overflows its buffer, Linux may drop
the JVM's packets, and with them its word that it has room for more output. A task that is then
sending never reads, and never finishes. Reading some input ends that.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, Timer

import pyarrow as pa

_PATIENCE_SECONDS = 1.0
#: As much as Linux's largest default buffer.
_BYTES_AHEAD = 2**25


class Inlet(Iterator[pa.RecordBatch]):
    """A task's input, which reads ahead while the task is slow to send."""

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
