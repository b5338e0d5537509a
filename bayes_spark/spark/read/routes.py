"""How Spark's tasks come by a file: they open it with pyarrow, or Spark hands them its bytes."""

import io
import posixpath
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from itertools import chain, groupby, pairwise
from math import ceil
from typing import Any, ClassVar, NamedTuple, TypeVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.fs import FileSystem
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from bayes_spark.errors import BayesError
from bayes_spark.formats import csv_scan
from bayes_spark.formats.csv.records import Stretch
from bayes_spark.formats.detect import glob_escaped
from bayes_spark.formats.scan import Opened, Piece, check_size, open_each, share_out
from bayes_spark.spark.read.settings import hadoop_settings, is_classic
from bayes_spark.spark.tasks import PACKED, collected, emit, in_tasks, on_each
from bayes_spark.storage.arrow_files import arrow_filesystem, arrow_path, client_filesystem
from bayes_spark.storage.files import is_hidden, shown

T = TypeVar("T")

#: Spark holds a file that it hands over whole, several times, in the JVM and in the task.
LARGEST_WHOLE_BYTES = 2**27
#: Each larger file is a branch of the query, whose planning time grows with their square.
MOST_LARGE_FILES = 500
#: Reading this many footers takes less time than starting a job.
FEW_FILES = 64
_SMALL_BYTES = 2**23
#: Spark Connect does not tell.
_GUESSED_CORES = 16
_WHOLE = ("path", "0L AS start", "true AS last", "content AS data", "true AS whole")
_LINES = (
    "_metadata.file_path AS path",
    "_metadata.file_block_start AS start",
    "_metadata.file_block_start + _metadata.file_block_length >= _metadata.file_size AS last",
    "CAST(value AS BINARY) AS data",
    "false AS whole",
)

FileWork = Callable[[Opened], Iterator[pa.RecordBatch]]


@dataclass
class SparkRoute(ABC):
    """`storage` is that of the driver, where pyarrow can open it. `reader` is the option."""

    spark: SparkSession
    storage: FileSystem | None
    reader: str

    name: ClassVar[str]

    @abstractmethod
    def map(self, pieces: Sequence[Piece], work: FileWork, result: StructType | str) -> DataFrame:
        """The lazy result of `work` in each task."""

    @abstractmethod
    def tasks(self, pieces: Sequence[Piece]) -> int: ...

    def obstacle(self, pieces: Sequence[Piece]) -> str | None:
        """Why this route cannot bring these files, if it cannot."""
        return None

    def visit(self, pieces: Sequence[Piece], work: Callable[[Opened], T]) -> Iterable[T]:
        return collected(self.map(pieces, partial(emit, work), PACKED))

    def is_worth_tasks(self, pieces: Sequence[Piece]) -> bool:
        return len(pieces) > FEW_FILES

    def open(self, piece: Piece) -> pa.NativeFile:
        if self.storage is not None:
            return self.storage.open_input_file(arrow_path(piece.uri))
        jvm: Any = self.spark._jvm
        path = jvm.org.apache.hadoop.fs.Path(piece.uri)
        stream = path.getFileSystem(self._hadoop_settings).open(path)
        return pa.PythonFile(_HadoopFile(jvm, stream, piece.size), "r")

    @cached_property
    def _hadoop_settings(self) -> Any:
        return hadoop_settings(self.spark)

    @cached_property
    def cores(self) -> int:
        return (
            self.spark.sparkContext.defaultParallelism if is_classic(self.spark) else _GUESSED_CORES
        )


def route_to(
    spark: SparkSession, pieces: Sequence[Piece], reader: str, is_text: bool
) -> SparkRoute:
    """The direct route where pyarrow opens the files with Spark's own access, and else bytes."""
    stores = {p.uri.split("/")[2] if "://" in p.uri else "": p.uri for p in pieces}
    uri = next(iter(stores.values()), "file:/")
    storage = arrow_filesystem(spark, uri) if len(stores) <= 1 else None
    is_hadoops = is_text and any(p.uri.endswith(csv_scan.HADOOP_ENDINGS) for p in pieces)
    if storage is not None and reader != "bytes" and not is_hadoops:
        return DirectRoute(spark, storage, reader)
    storage = None if is_classic(spark) else client_filesystem(spark, uri)
    return BytesRoute(spark, storage, reader, is_text)


@dataclass
class DirectRoute(SparkRoute):
    name = "direct"

    def tasks(self, pieces: Sequence[Piece]) -> int:
        return len(share_out(pieces, self.cores))

    def map(self, pieces: Sequence[Piece], work: FileWork, result: StructType | str) -> DataFrame:
        storage, shares = self.storage, share_out(pieces, self.cores)
        return on_each(self.spark, shares, lambda share: work(open_each(storage, share)), result)


@dataclass
class BytesRoute(SparkRoute):
    """A small file arrives whole, and a large one as the runs of bytes between its line feeds.

    Text that has several parts is cut among tasks. Any other large file goes to one task, which
    streams it if it is text, and else keeps it on disk while it parses it.
    """

    is_text: bool
    _sources: dict[object, DataFrame] = field(default_factory=dict)

    name = "bytes"

    def obstacle(self, pieces: Sequence[Piece]) -> str | None:
        if not self.is_text and sum(map(self._comes_as_lines, pieces)) > MOST_LARGE_FILES:
            return f"Spark would have to fetch over {MOST_LARGE_FILES} files of more than 128 MiB"
        for piece in pieces:
            if is_hidden(posixpath.basename(piece.uri)):
                return f"Spark would not hand over a file named like {shown(piece.uri)}"
        return None

    def is_worth_tasks(self, pieces: Sequence[Piece]) -> bool:
        """Tasks are sent whole files, and so large ones are left to the driver."""
        is_small = sum(piece.size for piece in pieces) < _SMALL_BYTES * len(pieces)
        return is_small and super().is_worth_tasks(pieces) and not self.obstacle(pieces)

    def tasks(self, pieces: Sequence[Piece]) -> int:
        return max(self.cores, ceil(sum(piece.size + 2**22 for piece in pieces) / 2**26))

    def map(self, pieces: Sequence[Piece], work: FileWork, result: StructType | str) -> DataFrame:
        if problem := self.obstacle(pieces):
            raise BayesError(f"{problem}. Rename it.")
        pieces = [piece for piece in pieces if piece.chosen_parts]
        lines = {p.uri: _is_cut(p, self.is_text) for p in pieces if self._comes_as_lines(p)}
        # Spark lists the files again for every DataFrame.
        key = tuple(piece.uri for piece in pieces), tuple(lines.items())
        if key not in self._sources:
            self._sources[key] = self._source([uri for uri in key[0] if uri not in lines], lines)
        by_path = {arrow_path(piece.uri): piece for piece in pieces}
        return in_tasks(self._sources[key], partial(_on_bytes, by_path, self.is_text, work), result)

    def _comes_as_lines(self, piece: Piece) -> bool:
        if not self.is_text:
            return piece.size > LARGEST_WHOLE_BYTES
        return piece.size > csv_scan.LARGE_BYTES or piece.uri.endswith(csv_scan.HADOOP_ENDINGS)

    def _source(self, whole: Sequence[str], lines: Mapping[str, bool]) -> DataFrame:
        def load(uris: Iterable[str], format: str, **options: str) -> DataFrame:
            reader = self.spark.read.options(recursiveFileLookup="true", **options)  # so no keys
            frame = reader.load(list(map(glob_escaped, uris)), format)
            return frame.selectExpr(*(_WHOLE if format == "binaryFile" else _LINES))

        frames = [load(whole, "binaryFile")] if whole else []
        if cut := [uri for uri, is_cut in lines.items() if is_cut]:
            frames.append(load(cut, "text"))
        # Cut at \n alone, the lines of any file join again into exactly its bytes.
        frames += [load([uri], "text", lineSep="\n").coalesce(1) for uri in lines if uri not in cut]
        # From Spark 4.1, a union whose branches all have one task has only one. This has none.
        empty = self.spark.range(0).selectExpr("'' AS path", "X'' AS content")
        return reduce(lambda a, b: a.union(b), frames, empty.selectExpr(*_WHOLE))


class _Run(NamedTuple):
    """Neighbouring rows of a batch that come from one split of one file."""

    piece: Piece
    start: int
    last: bool
    whole: bool
    data: pa.Array


def _on_bytes(
    pieces: Mapping[str, Piece], is_text: bool, work: FileWork, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    def split_of(run: _Run) -> tuple[str, int]:
        return run.piece.uri, run.start if _is_cut(run.piece, is_text) else 0

    def opened() -> Opened:
        for _, runs in groupby(_runs(pieces, batches), split_of):
            first = next(runs)
            if first.whole:
                yield first.piece, pa.BufferReader(first.data[0].as_buffer())
                continue
            chunks = _joined(chain([first], runs))  # noqa: B031
            if is_text:
                ends = first.last or not _is_cut(first.piece, is_text)
                yield first.piece, Stretch(first.piece.uri, chunks, None, first.start == 0, ends)
            else:
                yield from _from_disk(first.piece, chunks)

    return work(opened())


def _is_cut(piece: Piece, is_text: bool) -> bool:
    return is_text and len(piece.parts) > 1


def _from_disk(piece: Piece, chunks: Iterable[bytes]) -> Opened:
    with tempfile.NamedTemporaryFile(prefix="bayes-spark-") as copy:
        copy.writelines(chunks)
        # The last line has been given a line feed, if it had none.
        check_size(piece, piece.size if copy.tell() == piece.size + 1 else copy.tell())
        copy.truncate(piece.size)
        copy.flush()
        with pa.OSFile(copy.name) as file:
            yield piece, file


def _runs(pieces: Mapping[str, Piece], batches: Iterable[pa.RecordBatch]) -> Iterator[_Run]:
    for batch in filter(len, batches):
        paths, start = batch["path"], batch["start"].to_numpy()
        changes = pc.not_equal(paths[1:], paths[:-1]).to_numpy(zero_copy_only=False)
        edges = np.flatnonzero(changes | (start[1:] != start[:-1])) + 1
        for begin, end in pairwise([0, *edges, len(batch)]):
            path, at, last, whole = (
                batch[n][begin].as_py() for n in ("path", "start", "last", "whole")
            )
            piece = pieces[arrow_path(path if whole else unquote(path))]
            yield _Run(piece, at, last, whole, batch["data"][begin:end])


def _joined(runs: Iterable[_Run]) -> Iterator[bytes]:
    reached = 0
    for run in runs:
        if run.start < reached:
            raise RuntimeError(f"Spark delivered the parts of {run.piece.uri} out of order.")
        reached = run.start
        lines = pa.ListArray.from_arrays([0, len(run.data)], run.data.cast(pa.binary()))
        yield pc.binary_join(lines, pa.scalar(b"\n"))[0].as_py() + b"\n"


class _HadoopFile(io.RawIOBase):
    """A file that the driver's JVM has opened, for reading its footer or its first lines."""

    def __init__(self, jvm: Any, stream: Any, size: int) -> None:
        self._bytes = jvm.org.apache.commons.io.IOUtils.toByteArray
        self._stream, self._size, self._at = stream, size, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        if (size := min(self._size if size < 0 else size, self._size - self._at)) <= 0:
            return b""
        self._stream.seek(self._at)
        self._at += size
        return bytes(self._bytes(self._stream, size))

    def close(self) -> None:
        if not self.closed:
            self._stream.close()
        super().close()
