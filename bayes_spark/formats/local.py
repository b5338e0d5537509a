"""The local engine's inputs: files or a stream, read on threads in this process, with no JVM."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
from pyarrow.fs import LocalFileSystem

from bayes_spark.engine.runner import Input, Work
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import rebatch
from bayes_spark.features.frames import without_views
from bayes_spark.features.keys import given_value, spell
from bayes_spark.features.schema import Hints, Schema, fold, own_zone
from bayes_spark.features.zones import UTC, with_own_zone
from bayes_spark.formats.comparisons import Comparison, passing, with_compared
from bayes_spark.formats.csv_scan import HADOOP_ENDINGS
from bayes_spark.formats.detect import locate
from bayes_spark.formats.folder import COLUMNAR, plan_folder
from bayes_spark.formats.listing import list_files, partitions_of
from bayes_spark.formats.scan import Declined, Opened, Piece, open_each, share_out
from bayes_spark.formats.types import compacted, conformed, table_type
from bayes_spark.options.reading import Reading
from bayes_spark.storage.arrow_files import arrow_path
from bayes_spark.storage.files import local_folder

T = TypeVar("T")

#: `--engine auto` leaves larger inputs to Spark.
MOST_LOCAL_BYTES = 2**30
#: Each thread holds a batch and its codes, and beyond this many they mostly wait for each other.
MOST_THREADS = 8

#: Gives one task's rows, with those of the wanted columns that it has.
Share = Callable[[pa.Schema], Iterator[pa.RecordBatch]]


def threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_THREADS)


def on_threads(work: Callable[[Any], T], tasks: Sequence[Any]) -> Iterator[T]:
    """The results in order. After a failure no task starts, and none is left running."""
    if len(tasks) == 1:  # Some streams may be read only on the caller's thread.
        yield work(tasks[0])
        return
    pool = ThreadPoolExecutor(threads())
    try:
        yield from pool.map(work, tasks)
    finally:
        pool.shutdown(cancel_futures=True)


class LocalRoute:
    def open(self, piece: Piece) -> pa.NativeFile:
        return pa.OSFile(arrow_path(piece.uri))

    def visit(self, pieces: Sequence[Piece], work: Callable[[Opened], T]) -> Iterable[T]:
        shares = share_out(pieces, threads())
        return on_threads(lambda share: work(open_each(LocalFileSystem(), share)), shares)

    def is_worth_tasks(self, pieces: Sequence[Piece]) -> bool:
        return True


@dataclass
class LocalInput(Input):
    """Only the rows that pass the `comparisons` are read. What `is_costly` is read only once."""

    shares: Sequence[Share]
    is_costly: bool = False
    comparisons: Sequence[Comparison] = ()
    doubts: Mapping[str, str] = field(default_factory=dict)

    @property
    def tasks(self) -> int:
        return len(self.shares)

    def select(self, columns: Sequence[str]) -> "LocalInput":
        for name in self.doubts.keys() & {*columns, *(own.column for own in self.comparisons)}:
            raise needs_spark(self.doubts[name])
        return self

    def as_table(self) -> "LocalInput":
        """A stream in the types that its columns would have in a file, as written scores need."""
        own = self.schema
        arrow = pa.schema(
            with_own_zone(f.with_type(table_type(f.type)), own_zone(f)) for f in own.arrow
        )
        return replace(self, schema=Schema(arrow, own.partition_columns, own.notations, own.zone))

    def gather(self, columns: Sequence[str], work: Work[T]) -> Iterable[T]:
        return on_threads(lambda task: work(task, self.batches(task, columns)), range(self.tasks))

    def batches(self, task: int, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        wanted = with_compared(self.schema.arrow, columns, self.comparisons)
        return passing(self.comparisons, self.shares[task](wanted))

    def head(self, rows: int) -> "LocalInput":
        def first(wanted: pa.Schema) -> Iterator[pa.RecordBatch]:
            left = rows
            for batch in (
                b for task in range(self.tasks) for b in self.batches(task, wanted.names)
            ):
                yield batch.slice(0, left)
                if (left := left - len(batch)) <= 0:
                    return

        return replace(self, shares=[first], is_costly=False)

    @contextmanager
    def pinned(self, columns: Sequence[str]) -> Iterator["LocalInput"]:
        if not self.is_costly:
            yield self
            return
        with tempfile.TemporaryDirectory(prefix="bayes-spark-") as folder:
            shares = list(self.gather(columns, partial(_spilled, Path(folder))))
            yield replace(self, shares=shares, is_costly=False, comparisons=())


def _spilled(folder: Path, task: int, batches: Iterator[pa.RecordBatch]) -> Share:
    files = []
    for number, batch in enumerate(batches):
        files.append(folder / f"{task}-{number}.arrows")
        files[-1].write_bytes(compacted(batch))
    return lambda _: (batch for file in files for batch in pa.ipc.open_stream(file.read_bytes()))


def needs_spark(reason: str) -> BayesError:
    return BayesError(f"The local engine cannot do this, because {reason}. Use --engine spark.")


def plan_files(address: str, options: Reading, hints: Hints) -> LocalInput | Declined:
    found = locate(address, options.format, local_folder)
    is_csv, is_auto = found.format == "csv", options.engine == "auto"
    if not is_csv and found.format not in COLUMNAR:
        return Declined(f"the input is in {found.format} format")
    files = list_files(LocalFileSystem(), found.address, found.is_pattern)
    if isinstance(files, Declined):
        return files
    if is_csv and any(piece.uri.endswith(HADOOP_ENDINGS) for piece in files):
        return Declined("the input is compressed in Hadoop's way")
    parts = partitions_of(files, options.partition, hints, UTC, infers=not is_csv)
    if any(map(pa.types.is_timestamp, parts.keys.types)):
        return Declined("a partition key is a timestamp")
    if is_auto and sum(piece.size for piece in parts.chosen) > MOST_LOCAL_BYTES:
        return Declined("the files hold more than 1 GiB")
    scan = plan_folder(found, parts, LocalRoute(), options, hints, local_folder)
    if isinstance(scan, Declined):
        return scan
    if is_auto and scan.doubts:
        return Declined(next(iter(scan.doubts.values())))

    def read(share: Sequence[Piece], wanted: pa.Schema) -> Iterator[pa.RecordBatch]:
        return scan.reader(wanted)(open_each(LocalFileSystem(), share))

    opened = LocalInput(
        [partial(read, share) for share in share_out(scan.pieces, threads())],
        is_costly=is_csv,
        doubts=scan.doubts,
        schema=Schema(scan.schema, parts.keys.names, scan.notations),
        origin={**found.origin, "source": "direct", **scan.origin},
        locations=(found.folder.uri,),
        scope=parts.scope,
        gaps=scan.gaps,
    )
    return _narrowed(opened, options.partition)


def open_stream(
    schema: pa.Schema, read: Callable[[list[str]], Iterable[pa.RecordBatch]], options: Reading
) -> LocalInput:
    """`read` starts the stream, which has at least the columns that it is given."""
    schema = pa.schema([f.with_type(without_views(f.type)) for f in schema], schema.metadata)

    def share(wanted: pa.Schema) -> Iterator[pa.RecordBatch]:
        fields = list(zip(wanted.names, wanted.types, strict=True))
        batches = read([name for name in wanted.names if name in schema.names])
        return rebatch(conformed(batch, fields, {}) for batch in batches)

    origin = {"input": "a stream of Arrow batches", "source": "in process"}
    whole = LocalInput([share], is_costly=True, schema=Schema(schema), origin=origin)
    if isinstance(opened := _narrowed(whole, options.partition), Declined):
        raise BayesError(f"A stream cannot be read so: {opened.reason}. Filter it yourself.")
    return opened


def _narrowed(opened: LocalInput, partition: Mapping[str, Any]) -> LocalInput | Declined:
    """Applies `--partition` to the columns that are not the folders' keys."""
    keys, comparisons, scope = {fold(name): name for name in opened.scope}, [], {}
    for key, given in partition.items():
        if name := keys.get(fold(key)):
            scope[name] = opened.scope[name]
            continue
        column = opened.schema.require(key, "--partition")
        if column.kind not in ("string", "boolean", "integer", "date") or column.path[1:]:
            return Declined(f'--partition names "{column.name}", of type {column.type}')
        value = given_value(column.name, dtype := table_type(column.type), given, UTC)
        comparisons.append(Comparison.equal(column.name, value, dtype))
        scope[column.name] = spell(value, UTC)
    return replace(opened, comparisons=comparisons, scope=scope)
