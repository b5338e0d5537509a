"""Writes files of scores on local disk, and reads them back, with no JVM."""

import posixpath
from collections.abc import Sequence
from functools import partial

import pyarrow as pa
from pyarrow import csv, fs

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import Schema, fold
from bayes_spark.features.zones import UTC
from bayes_spark.formats.destination import FILE, Batches, Engine, Outgoing, Request
from bayes_spark.formats.file_writer import FileWriter, check_storable, only_spark_writes, sql_type
from bayes_spark.formats.local import LocalInput, needs_spark
from bayes_spark.formats.types import conformed, spark_lacks
from bayes_spark.scoring.scorer import TaskResult
from bayes_spark.storage.arrow_files import arrow_path
from bayes_spark.storage.files import Folder, local_folder
from bayes_spark.storage.log import Entry
from bayes_spark.storage.partitions import folder_values

#: Any other CSV has been compressed in Hadoop's way.
_CSV_ENDINGS = (".csv", ".gz", ".bz2")


class LocalEngine(Engine):
    zone = UTC

    def open_folder(self, uri: str) -> Folder:
        return local_folder(uri)

    def types(self, schema: pa.Schema) -> dict[str, str]:
        return {field.name: sql_type(field.type) for field in schema}

    def write(self, rows: Outgoing, uri: str, layout: Entry) -> list[TaskResult]:
        format, int96 = layout["format"], layout.get("int96", False)
        if format == "orc":
            check_storable(rows.schema, format, spark_lacks)
            rows = rows.typed()
        if reason := only_spark_writes(rows.schema, format, int96):
            raise needs_spark(reason)
        files, keys = fs.LocalFileSystem(), layout["partition_columns"]
        return rows.written_by(FileWriter(files, arrow_path(uri), keys, format, int96=int96))

    def read(self, uri: str, files: Sequence[str], layout: Entry, wanted: pa.Schema) -> LocalInput:
        if layout["format"] == "csv" and not all(file.endswith(_CSV_ENDINGS) for file in files):
            raise needs_spark("the old scores are compressed in Hadoop's way")
        shares = [partial(_read, arrow_path(uri), file, layout) for file in files]
        return LocalInput(shares, schema=Schema(wanted))


def is_left_to_spark(last: Entry, request: Request) -> bool:
    """Whether it may take Spark to find a run's old rows among the scores of this commit."""
    types = {fold(name): type for name, type in last.get("columns", {}).items()}
    is_zoned = any(types.get(fold(key)) == "timestamp" for key in request.partition)
    files = last["move"].values() if last.get("format") == "csv" else ()
    return is_zoned or not all(file.endswith(_CSV_ENDINGS) for file in files)


def _read(root: str, file: str, layout: Entry, wanted: pa.Schema) -> Batches:
    from pyarrow import dataset  # It is slow to import.

    path, format = f"{root}/{file}", layout["format"]
    if format == "parquet":
        format = dataset.ParquetFileFormat(
            coerce_int96_timestamp_unit="us", page_checksum_verification=True
        )
    elif format == "csv":
        as_text = csv.ConvertOptions(
            column_types=dict.fromkeys(layout["columns"], pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        format = dataset.CsvFileFormat(csv.ParseOptions(newlines_in_values=True), None, as_text)
    constants = folder_values(posixpath.dirname(file)) | {FILE: posixpath.basename(file)}
    try:
        stored = dataset.dataset(path, format=format, filesystem=fs.LocalFileSystem())
        for batch in stored.to_batches(
            columns=[n for n in stored.schema.names if n in wanted.names]
        ):
            yield conformed(batch, list(zip(wanted.names, wanted.types, strict=True)), constants)
    except (OSError, pa.ArrowException) as error:
        raise BayesError(
            f"{path} cannot be read: {error}. Nothing was changed. Restore it, or score "
            "everything again with --overwrite and no --partition."
        ) from None
