"""Files of scores that tasks write with pyarrow, as Spark would have written them.

This spares the rows a crossing into the JVM. Each attempt's files have names of their own, and
only those that a finished task reports are published, so a retried task adds nothing twice.
"""

import io
import posixpath
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSystem

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import kind_of
from bayes_spark.features.values import distinct
from bayes_spark.formats.csv_output import lines
from bayes_spark.formats.types import INSTANT, within
from bayes_spark.storage.partitions import folder_name

#: Whether Parquet's footer can hold notes for Spark. That came with pyarrow 17.
WRITES_NOTES = hasattr(pq.ParquetWriter, "add_key_value_metadata")
_INTEGERS = {8: "tinyint", 16: "smallint", 32: "int", 64: "bigint", 128: "decimal(20,0)"}
_KEY_ALIASES = ("bool", "i1", "i2", "i4", "i8", "f4", "f8", "date32", "timestamp[us]")
_KEY_TYPES = (*map(pa.type_for_alias, _KEY_ALIASES), INSTANT)
_UNSTORABLE = (pa.types.is_interval, pa.types.is_union, pa.types.is_run_end_encoded)


@dataclass(frozen=True)
class FileWriter:
    """With `stored`, files have that schema, partition columns included, as Iceberg wants."""

    files: FileSystem
    root: str
    partition_columns: Sequence[str]
    format: str = "parquet"
    codec: str = "snappy"
    int96: bool = False
    footer: Mapping[str, str] = field(default_factory=dict)
    stored: pa.Schema | None = None

    def write(self, batches: Iterable[pa.RecordBatch]) -> list[str]:
        """A file for each run of rows in one partition. Returns their paths below the root."""
        written = []
        write = {"parquet": self._parquet, "orc": self._orc, "csv": self._csv}[self.format]
        runs = (run for batch in batches for run in self._runs(batch))
        for folder, group in groupby(runs, itemgetter(0)):
            path = posixpath.join(folder, f"part-{uuid.uuid4().hex}.c000.{self.format}")
            if self.files.type_name == "local":
                self.files.create_dir(posixpath.join(self.root, folder))
            with self.files.open_output_stream(f"{self.root}/{path}") as file:
                write(file, map(itemgetter(1), group))
            written.append(path)
        return written

    def _runs(self, batch: pa.RecordBatch) -> Iterator[tuple[str, pa.RecordBatch]]:
        changes = np.zeros(len(batch) - 1, bool)
        for name in self.partition_columns:
            indices = distinct(batch.column(name))[1]
            changes |= indices[1:] != indices[:-1]
        in_folders = self.partition_columns if self.stored is None else ()
        rows = batch.select([i for i, n in enumerate(batch.schema.names) if n not in in_folders])
        for start, stop in pairwise([0, *(np.flatnonzero(changes) + 1), len(batch)]):
            keys = [(name, batch.column(name)[start].as_py()) for name in self.partition_columns]
            # Only a table format tells an empty string from null.
            names = (folder_name(*key, keeps_empty=not in_folders) for key in keys)
            yield "/".join(names), rows[start:stop]

    def _parquet(self, file: pa.NativeFile, batches: Iterator[pa.RecordBatch]) -> None:
        first = next(batches)
        # Strings that come as a dictionary are written from it. Later ones may have more values.
        found = zip(self.stored or first.schema, first.schema.types, strict=True)
        schema = pa.schema(
            own.with_type(pa.dictionary(pa.int32(), dtype.value_type))
            if pa.types.is_dictionary(dtype)
            else own
            for own, dtype in found
        )
        with pq.ParquetWriter(
            file,
            schema,
            compression=self.codec,
            dictionary_pagesize_limit=2
            ** 17,  # Ids and probabilities give up their dictionary early.
            # Arrow leaves NaN out of a column's bounds. Spark, to which NaN is the largest
            # number, would then skip its rows, and Iceberg would delete them with their file.
            write_statistics=[f.name for f in schema if not pa.types.is_floating(f.type)],
            use_deprecated_int96_timestamps=self.int96,
            write_page_checksum=True,
            data_page_version="1.0",  # Iceberg's vectorised reader lacks 2.0's booleans.
            store_schema=False,
        ) as writer:
            if WRITES_NOTES:
                # Without a version, Spark 3 suspects old dates of being in the legacy calendar.
                writer.add_key_value_metadata({"org.apache.spark.version": "3.5.0", **self.footer})
            for batch in chain([first], batches):
                writer.write_table(pa.Table.from_batches([batch]).cast(schema))

    def _orc(self, file: pa.NativeFile, batches: Iterator[pa.RecordBatch]) -> None:
        from pyarrow.orc import ORCWriter

        # The ORC library aborts the process if a write fails, as on a full disk.
        held = _Held()
        with ORCWriter(held, compression=self.codec) as writer:
            for batch in batches:
                writer.write(pa.Table.from_batches([batch]))
                file.write(held.taken())
        file.write(held.taken())

    def _csv(self, file: pa.NativeFile, batches: Iterator[pa.RecordBatch]) -> None:
        for n, batch in enumerate(batches):
            if n == 0:
                file.write(lines([pa.array([name]) for name in batch.schema.names]))
            file.write(lines(batch.columns))


class _Held(io.BytesIO):
    """Keeps what is written until it is taken, even once it has been closed."""

    def taken(self) -> bytes:
        content = self.getvalue()
        self.truncate(self.seek(0))
        return content

    def close(self) -> None:
        pass


def sql_type(dtype: pa.DataType) -> str:
    """The type as which Spark reads a column that was written from this one."""
    if pa.types.is_dictionary(dtype) or pa.types.is_run_end_encoded(dtype):
        return sql_type(dtype.value_type)
    if pa.types.is_struct(dtype):
        return f"struct<{','.join(f'{child.name}:{sql_type(child.type)}' for child in dtype)}>"
    if pa.types.is_map(dtype):
        return f"map<{sql_type(dtype.key_type)},{sql_type(dtype.item_type)}>"
    if pa.types.is_duration(dtype):
        return "bigint"
    match kind := kind_of(dtype):
        case "list":
            return f"array<{sql_type(dtype.value_type)}>"
        case "integer":
            return _INTEGERS[dtype.bit_width * (1 + pa.types.is_unsigned_integer(dtype))]
        case "float":
            return "double" if dtype == pa.float64() else "float"
        case "decimal":
            return f"decimal({dtype.precision},{dtype.scale})"
        case "timestamp":
            return "timestamp" if dtype.tz else "timestamp_ntz"
    return {"null": "void", "other": "binary"}.get(kind, kind)


def key_type(sql: str) -> pa.DataType:
    """The reverse of `sql_type`, for a column whose values choose rows."""
    if decimal := re.fullmatch(r"decimal\((\d+),(\d+)\)", sql):
        return pa.decimal128(*map(int, decimal.groups()))
    return next((dtype for dtype in _KEY_TYPES if sql_type(dtype) == sql), pa.string())


def _in_no_file(dtype: pa.DataType) -> bool:
    return any(test(part) for part in within(dtype) for test in _UNSTORABLE)


def check_storable(
    schema: pa.Schema, format: str, is_unfit: Callable[[pa.DataType], bool] = _in_no_file
) -> None:
    if unfit := next((field for field in schema if is_unfit(field.type)), None):
        raise BayesError(
            f'Column "{unfit.name}" is {unfit.type}, which scores in {format} cannot hold. '
            "Cast it, or name the columns to keep with --keep-columns."
        )


def only_spark_writes(schema: pa.Schema, format: str, int96: bool) -> str:
    """The reason, where pyarrow would store these columns' timestamps otherwise than Spark does."""
    times = [
        part for dtype in schema.types for part in within(dtype) if kind_of(part) == "timestamp"
    ]
    if format == "orc" and times:
        return "the output is ORC with timestamps"
    if int96 and any(getattr(time, "tz", None) is None for time in times):
        return "the output has INT96 timestamps, and others without a zone"
    return ""


def holds_int96(parquet: bytes) -> bool:
    """Whether this file has timestamps in the old form that Spark writes by default."""
    stored = pq.read_metadata(pa.BufferReader(parquet)).schema
    return any(stored.column(leaf).physical_type == "INT96" for leaf in range(len(stored)))
