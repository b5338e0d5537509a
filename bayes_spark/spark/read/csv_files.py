"""Have Spark list the files and bring their bytes to the tasks, from any storage that it reads.

A small file arrives whole. A large one arrives as lines, cut among many tasks, unless its
records span lines or it is UTF-16: then one task streams it from start to end.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, groupby, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.formats.csv.dialect import SAMPLE_ROWS, Dialect
from bayes_spark.formats.csv.records import Stretch, read_dialect
from bayes_spark.formats.csv.text import is_wide, unpack
from bayes_spark.formats.detect import glob_escaped
from bayes_spark.options.reading import CsvOptions
from bayes_spark.spark.sql import quoted
from bayes_spark.spark.tasks import in_tasks

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

LARGE_BYTES = 2**24

_FILE_ID = "xxhash64(_metadata.file_path) AS file"
_LINES = (
    "CAST(NULL AS STRING) AS path",
    _FILE_ID,
    "_metadata.file_block_start AS start",
    "_metadata.file_block_start + _metadata.file_block_length >= _metadata.file_size AS last",
    "CAST(value AS BINARY) AS data",
)
_WHOLE = ("path", _FILE_ID, "0L AS start", "true AS last", "content AS data")


@dataclass(frozen=True)
class LargeFile:
    path: str
    dialect: Dialect
    wide: bool  # UTF-16 or UTF-32
    in_order: bool


@dataclass(frozen=True)
class CsvFiles:
    files: DataFrame  # one row a file
    folders: tuple[str, ...]
    large: Mapping[int, LargeFile]

    def in_order(self, paths: set[str]) -> CsvFiles:
        """The same scan, with these files each left to one task."""
        changed = {
            at: replace(file, in_order=True)
            for at, file in self.large.items()
            if file.path in paths
        }
        return replace(self, large={**self.large, **changed})

    def map(
        self, work: Callable[[Iterator[Stretch]], Iterator[pa.RecordBatch]], schema: Any
    ) -> DataFrame:
        spark, large = self.files.sparkSession, self.large
        frames = [self.files.where(f"length <= {LARGE_BYTES}").selectExpr(*_WHOLE)]
        if cut := [file.path for file in large.values() if not file.in_order]:
            frames.append(_lines(spark, cut, wide=False))
        frames += [
            _lines(spark, [f.path], f.wide).coalesce(1) for f in large.values() if f.in_order
        ]
        source = reduce(lambda a, b: a.union(b), frames)
        return in_tasks(source, lambda batches: work(_pieces(batches, large)), schema)


def open_scan(
    spark: SparkSession,
    uri: str,
    options: CsvOptions,
    known: Sequence[str],
    filters: Sequence[str],
) -> CsvFiles:
    files, folders = _list_files(spark, uri)
    chosen = _prune(files, folders, filters) if folders else files
    listed = chosen.selectExpr(_FILE_ID, "path", "length").collect()
    if not listed:  # where no partition matches, one file still has to supply the columns
        listed = files.selectExpr(_FILE_ID, "path", "length").take(1)
        chosen = files.where(files["path"].isin([row.path for row in listed]))
    found = [row for row in listed if row.length > LARGE_BYTES]
    with ThreadPoolExecutor(8) as pool:
        opened = pool.map(lambda row: _open_large(spark, row.path, options, known), found)
        return CsvFiles(
            chosen, folders, {row.file: file for row, file in zip(found, opened, strict=True)}
        )


def _list_files(spark: SparkSession, uri: str) -> tuple[DataFrame, tuple[str, ...]]:
    """Partition columns are asked for as text, or Spark would read zip=00123 as 123."""
    from pyspark.errors import AnalysisException
    from pyspark.sql.types import StringType, StructField, StructType

    for pattern in dict.fromkeys([uri, glob_escaped(uri)]):  # a name such as "sales [2026].csv"
        try:
            files = spark.read.format("binaryFile").load(pattern)
            fields = files.schema.fields
        except AnalysisException as error:
            if "PATH_NOT_FOUND" not in str(error):
                raise
            continue
        own = [f for f in fields if f.name in ("path", "modificationTime", "length", "content")]
        folders = tuple(field.name for field in fields if field not in own)
        if folders:
            schema = StructType(own + [StructField(name, StringType()) for name in folders])
            files = spark.read.format("binaryFile").schema(schema).load(pattern)
        return files, folders
    raise BayesError(f"There is no file or folder at {uri}. Check the path.")


def _prune(files: DataFrame, folders: Sequence[str], filters: Sequence[str]) -> DataFrame:
    """Apply those filters that need nothing but partition columns."""
    from pyspark.errors import AnalysisException

    # A frame with those columns only: a filter on data named "length" must not see the file's.
    # It selects from nothing, since a filter also sees the columns beneath a selection.
    columns = ", ".join(f"'' AS {quoted(name)}" for name in folders)
    probe = files.sparkSession.sql(f"SELECT {columns}")
    for term in chain.from_iterable(map(conjuncts, filters)):
        if re.search(r"(?i)\b(rand|randn|random|uuid)\(", term):
            continue
        try:
            _ = probe.where(term).schema
        except AnalysisException:
            continue
        files = files.where(term)
    return files


def conjuncts(predicate: str) -> list[str]:
    """Terms that must all hold for a SQL predicate to hold; itself, where that is not plain."""
    tokens = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|[()]|--|/\*|\w+"""
    terms, start, depth, between = [], 0, 0, False
    for token in re.finditer(tokens, predicate):
        word = token[0].lower()
        depth += (word == "(") - (word == ")")
        if word in ("--", "/*") or (depth == 0 and word in ("or", "case")):
            return [predicate]
        if depth == 0 and word == "and" and not between:
            terms.append(predicate[start : token.start()])
            start = token.end()
        elif depth == 0 and word in ("and", "between"):
            between = word == "between"
    return [term.strip() for term in (*terms, predicate[start:])]


def _lines(spark: SparkSession, paths: list[str], wide: bool) -> DataFrame:
    # Cut at \n alone, the lines of a wide file join again into exactly its bytes.
    reader = spark.read.option("lineSep", "\n") if wide else spark.read
    reader = reader.option("recursiveFileLookup", "true")  # no partition columns
    return reader.text([glob_escaped(path) for path in paths]).selectExpr(*_LINES)


def _open_large(
    spark: SparkSession, path: str, options: CsvOptions, known: Sequence[str]
) -> LargeFile:
    def head(wide: bool) -> bytes:
        rows = _lines(spark, [path], wide).select("data").coalesce(1).take(2 * SAMPLE_ROWS)
        return b"".join(bytes(row.data) + b"\n" for row in rows)

    first = head(wide=False)
    wide = is_wide(first, options.encoding)
    dialect = read_dialect(path, head(wide=True) if wide else first, options, known)
    if dialect is None:
        raise BayesError(f"{path} starts with hundreds of blank lines. Remove them.")
    return LargeFile(path, dialect, wide, in_order=wide)


@dataclass(frozen=True)
class _Run:
    """Neighbouring rows of a batch that come from one split of one file."""

    path: str | None
    file: int
    start: int
    last: bool
    data: pa.Array


def _runs(batches: Iterable[pa.RecordBatch]) -> Iterator[_Run]:
    for batch in batches:
        file, start = batch["file"].to_numpy(), batch["start"].to_numpy()
        edges = np.flatnonzero((file[1:] != file[:-1]) | (start[1:] != start[:-1])) + 1
        for begin, end in pairwise([0, *edges, batch.num_rows] if batch.num_rows else []):
            first = [batch[name][begin].as_py() for name in ("path", "file", "start", "last")]
            yield _Run(first[0], first[1], first[2], first[3], batch["data"][begin:end])


def _pieces(batches: Iterable[pa.RecordBatch], large: Mapping[int, LargeFile]) -> Iterator[Stretch]:
    def piece_of(run: _Run) -> tuple[int, int]:
        return run.file, 0 if run.path or large[run.file].in_order else run.start

    for _, runs in groupby(_runs(batches), piece_of):
        first = next(runs)
        if first.path:
            for data in first.data:  # more than once only if a pattern names the file twice
                yield Stretch(first.path, unpack(first.path, data.as_py()))
        else:
            file = large[first.file]
            chunks = _joined(chain([first], runs), file)  # noqa: B031
            yield Stretch(
                file.path, chunks, file.dialect, first.start == 0, first.last or file.in_order
            )


def _joined(runs: Iterable[_Run], file: LargeFile) -> Iterator[bytes]:
    reached = 0
    for run in runs:
        if run.start < reached:
            raise RuntimeError(f"Spark delivered the parts of {file.path} out of order.")
        reached = run.start
        lines = pa.ListArray.from_arrays([0, len(run.data)], run.data.cast(pa.binary()))
        yield pc.binary_join(lines, pa.scalar(b"\n"))[0].as_py() + b"\n"
