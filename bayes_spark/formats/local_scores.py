"""Stages scores on local disk without a JVM, for the committer to publish."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv, fs

from bayes_spark.errors import BayesError
from bayes_spark.formats.csv_output import flattened, guarded
from bayes_spark.formats.detect import format_for_new
from bayes_spark.formats.file_writer import TaskWriter, holds_int96, sql_type
from bayes_spark.formats.types import spark_lacks, within
from bayes_spark.storage.committer import Committer
from bayes_spark.storage.files import LocalFolder
from bayes_spark.storage.replacement import Replacement

_UNWRITABLE = (pa.types.is_interval, pa.types.is_union, pa.types.is_run_end_encoded)


class NeedsSparkError(BayesError):
    """Raised before anything is changed, so that the run can start again on Spark."""


class LocalScores:
    """`columns` are the input's, and give the types of the keys that choose the rows to replace."""

    def __init__(
        self, folder: LocalFolder, format: str | None, replacement: Replacement, columns: pa.Schema
    ) -> None:
        if file := next(filter(Path.is_file, folder.root.parents), None):
            raise BayesError(
                f"The output would lie within {file}, a file. Choose another --output."
            )
        self.root, self.replacement, self._columns = folder.root, replacement, columns
        self.committer = Committer(folder, replacement, format, format_for_new(folder.uri))
        self.format = self.committer.format

    def model_versions(self) -> list[str]:
        """The versions that gave the scores which would be replaced."""
        versions: set[str] = set()
        for file in self.committer.replaced_files():
            for old in self._read(file):
                inside = old.filter(pa.array(self._in_scope(old)))
                versions.update(inside["model_version"].unique().to_pylist())
        return sorted(versions)

    def task_writer(self, schema: pa.Schema, classes: Sequence[str]) -> TaskWriter:
        keys = self.replacement.partition_columns
        if self.format == "csv":
            schema = flattened(pa.RecordBatch.from_pylist([], schema), classes, keys).schema
        for field in schema:
            in_no_file = any(test(part) for part in within(field.type) for test in _UNWRITABLE)
            if in_no_file or (self.format == "orc" and spark_lacks(field.type)):
                raise BayesError(
                    f'Column "{field.name}" is {field.type}, which scores in {self.format} cannot '
                    "hold. Cast it, or name the columns to keep with --keep-columns."
                )
        types = {field.name: sql_type(field.type) for field in schema}
        self.committer.prepare(types, holds_int96)
        # Here pyarrow would store timestamps otherwise than Spark does.
        risky = "timestamp" if self.format == "orc" else "timestamp_ntz"
        if (self.format == "orc" or self.committer.int96) and risky in str([*types.values()]):
            raise self._needs_spark("write timestamps to")
        self._stored = pa.schema(field for field in schema if field.name not in keys)
        root = (self.root / self.committer.staging / "new").as_posix()
        self._writer = TaskWriter(
            fs.LocalFileSystem(), root, keys, self.format, int96=self.committer.int96
        )
        return replace(self._writer, classes=tuple(classes))

    def staged_by_tasks(self, files: Sequence[str]) -> None:
        self.committer.reported = files
        carried = self.root / self.committer.staging / "carried"
        for file in self.committer.files_to_carry():
            folder = (carried / posixpath.dirname(file)).as_posix()
            replace(self._writer, root=folder, partition_columns=()).write(self._outside(file))

    def publish(self, summaries: dict[str, Any]) -> None:
        self.committer.publish(summaries)

    def discard(self) -> None:
        self.committer.discard()

    def _outside(self, file: str) -> Iterator[pa.RecordBatch]:
        """The rows of the file that stay."""
        for old in self._read(file):
            inside = self._in_scope(old)
            if inside.any() and not self.replacement.may_replace:
                raise self.replacement.refusal(self.committer.name)
            if self.format != "csv":
                old = self._as_stored(old)
            if not inside.all():
                yield old.filter(pa.array(~inside))

    def _as_stored(self, old: pa.RecordBatch) -> pa.RecordBatch:
        types = {field.name: sql_type(field.type) for field in old.schema}
        if self.committer.int96:  # It is read without its zone.
            types = {name: found.replace("_ntz", "") for name, found in types.items()}
        self.committer.check_carried(types)
        arrays = [old[f.name].cast(f.type) for f in self._stored]
        return pa.RecordBatch.from_arrays(arrays, self._stored.names)

    def _in_scope(self, old: pa.RecordBatch) -> np.ndarray:
        """By the keys that the files hold. Their folders have decided for the others."""
        inside = np.ones(len(old), bool)
        for key, value in self.replacement.keys_in_files.items():
            name = key
            if (self.committer.last or self.committer.layout)["format"] == "csv":
                name, value = guarded(key), value and guarded(value)
            if name in old.schema.names:
                # As text in one spelling, so that NaN equals itself.
                dtype = self._columns.field(key).type
                found, wanted = (
                    array.cast(dtype).cast(pa.string())
                    for array in (old[name], pa.array([value], pa.string()))
                )
                inside &= pc.is_in(found, wanted).to_numpy(zero_copy_only=False)
        return inside

    def _read(self, file: str) -> Iterator[pa.RecordBatch]:
        """CSV is read as text, so that writing it again changes no value."""
        path, layout = self.root / file, self.committer.last or self.committer.layout
        if layout["format"] == "csv" and not file.endswith((".csv", ".gz", ".bz2")):
            raise self._needs_spark("read the compressed files of")
        try:
            if layout["format"] == "parquet":
                with pq.ParquetFile(
                    path, coerce_int96_timestamp_unit="us", page_checksum_verification=True
                ) as parquet:
                    yield from parquet.iter_batches()
            elif layout["format"] == "orc":
                from pyarrow.orc import ORCFile

                orc = ORCFile(str(path))
                yield from map(orc.read_stripe, range(orc.nstripes))
            else:
                as_text = csv.ConvertOptions(
                    column_types=dict.fromkeys(layout["columns"], pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                )
                yield from csv.open_csv(
                    path, None, csv.ParseOptions(newlines_in_values=True), as_text
                )
        except (OSError, pa.ArrowException) as error:
            raise BayesError(
                f"{path} cannot be read: {error}. Nothing was changed. Restore it, or score "
                "everything again with --overwrite and no --partition."
            ) from None

    def _needs_spark(self, work: str) -> BayesError:
        return NeedsSparkError(
            f"Only Spark can {work} {self.committer.name}. Nothing was changed. Add --engine spark."
        )
