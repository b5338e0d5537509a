"""Stages scores as Parquet, ORC or CSV files with Spark, for the committer to publish."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from bayes_spark.formats.detect import format_for_new, glob_escaped
from bayes_spark.formats.file_writer import WRITES_NOTES, TaskWriter, holds_int96
from bayes_spark.spark.sql import matches, sql_types
from bayes_spark.spark.write.csv_output import (
    CSV_OPTIONS,
    CSV_READ_OPTIONS,
    flatten,
    guard_formulas,
    matches_written,
)
from bayes_spark.storage.arrow_files import arrow_filesystem, arrow_path
from bayes_spark.storage.committer import Committer
from bayes_spark.storage.files import Folder
from bayes_spark.storage.log import Entry
from bayes_spark.storage.partitions import Scope
from bayes_spark.storage.replacement import Replacement

CODECS = {"snappy": "snappy", "zstd": "zstd", "gzip": "gzip", "uncompressed": "none"}
TIMESTAMPS = "spark.sql.parquet.outputTimestampType"


class FileScores:
    """`int96` is the form of Parquet's timestamps where no rows stay to decide it."""

    def __init__(
        self,
        spark: SparkSession,
        folder: Folder,
        format: str | None,
        replacement: Replacement,
        int96: bool = False,
    ) -> None:
        self._int96 = int96
        self.spark, self.root, self.replacement = spark, folder.uri, replacement
        self.committer = Committer(folder, replacement, format, format_for_new(folder.uri))
        self.format = self.committer.format
        self._staging = f"{folder.uri}/{self.committer.staging}"

    def model_versions(self) -> list[str]:
        """The versions that gave the scores which would be replaced."""
        if not (files := self.committer.replaced_files()):
            return []
        stored = _Stored(self.spark, self.root, self.committer.last or self.committer.layout)
        old = stored.read(files)
        return model_versions(old.where(stored.matches(old, self.replacement.scope)))

    def stage(self, frame: DataFrame, classes: Sequence[str] = ()) -> None:
        """Compute the frame once. `classes` are the keys of its `probabilities`, for CSV."""
        if self.format == "csv":
            frame = guard_formulas(flatten(frame, classes), but=self.replacement.partition_columns)
        self._prepare(frame.schema)
        self._write(frame, "new")
        if self.format == "csv" and self.replacement.keys_in_files:
            self._check_keys_survive()
        self._carry_over()

    def task_writer(self, schema: StructType) -> TaskWriter | None:
        """A way for tasks to stage the rows themselves, in place of `stage`, if there is one."""
        keys = self.replacement.partition_columns
        if self.format != "parquet" or not WRITES_NOTES:
            return None
        self._prepare(schema)
        files = arrow_filesystem(self.spark, self.root, writes=True)
        codec = CODECS.get(str(self.spark.conf.get("spark.sql.parquet.compression.codec")).lower())
        if files is None or codec is None or not has_plain_keys(schema, keys):
            return None
        if self.committer.int96 and "timestamp_ntz" in schema.simpleString():
            return None
        stored = StructType([field for field in schema if field.name not in keys])
        footer = {
            "org.apache.spark.sql.parquet.row.metadata": stored.json(),
            "org.apache.spark.version": self.spark.version,
        }
        root, int96 = arrow_path(f"{self._staging}/new"), self.committer.int96
        return TaskWriter(files, root, keys, codec=codec, int96=int96, footer=footer)

    def staged_by_tasks(self, files: Sequence[str]) -> None:
        self.committer.reported = files
        self._carry_over()

    def publish(self, summaries: dict[str, Any]) -> None:
        self.committer.publish(summaries)

    def discard(self) -> None:
        self.committer.discard()

    def _prepare(self, schema: StructType) -> None:
        self._schema = schema
        self.committer.prepare(sql_types(schema), holds_int96, self._int96)

    def _write(self, frame: DataFrame, part: str) -> None:
        writer = frame.write.partitionBy(*self.replacement.partition_columns).format(self.format)
        if self.format == "csv":
            writer = writer.options(**CSV_OPTIONS)
        with self._timestamps():
            writer.save(f"{self._staging}/{part}")

    @contextmanager
    def _timestamps(self) -> Iterator[None]:
        """Spark's writer has no option for their form, so the session holds it while we write."""
        conf, wanted = self.spark.conf, "INT96" if self.committer.int96 else "TIMESTAMP_MICROS"
        if "int96" not in self.committer.layout or conf.get(TIMESTAMPS) == wanted:
            yield
            return
        before = conf.get(TIMESTAMPS, None)
        conf.set(TIMESTAMPS, wanted)
        try:
            yield
        finally:
            conf.unset(TIMESTAMPS) if before is None else conf.set(TIMESTAMPS, before)

    def _carry_over(self) -> None:
        if not (files := self.committer.files_to_carry()):
            return
        stored = _Stored(self.spark, self.root, self.committer.layout)
        if self.format != "csv":  # All of its files have the same columns.
            self.committer.check_carried(dict(stored.read(files).dtypes))
        old = stored.read(files, self._schema)
        outside = old.where(~stored.matches(old, self.replacement.scope))
        if not self.replacement.may_replace and outside.count() < old.count():
            raise self.replacement.refusal(self.committer.name)
        self._write(outside, "carried")

    def _check_keys_survive(self) -> None:
        """CSV does not give back every value that is written to it."""
        if files := self.committer.staged("new"):
            stored = _Stored(self.spark, f"{self._staging}/new", self.committer.layout)
            new = stored.read(files)
            if not new.where(~stored.matches(new, self.replacement.scope)).isEmpty():
                raise self.replacement.unrepeatable("CSV does not hold that value exactly")


def has_plain_keys(schema: StructType, keys: Sequence[str]) -> bool:
    """Whether Spark and our own tasks spell the keys' values alike in a folder's name."""
    plain = ("string", "boolean", "tinyint", "smallint", "int", "bigint", "date")
    return all(schema[key].dataType.simpleString() in plain for key in keys)


def model_versions(scores: DataFrame) -> list[str]:
    if "model_version" not in scores.columns:
        return []
    return sorted(row[0] for row in scores.select("model_version").distinct().collect())


@dataclass(frozen=True)
class _Stored:
    """Reads back the files below `root`, so that writing their rows again changes no value."""

    spark: SparkSession
    root: str
    layout: Entry

    def read(self, files: Iterable[str], schema: StructType | None = None) -> DataFrame:
        """Folders and CSV fields are read as text, whatever types their columns have now.

        Without a schema, Parquet and ORC give the columns of all the files.
        """
        format, folders = self.layout["format"], self.layout["partition_columns"]
        paths = [glob_escaped(f"{self.root}/{file}") for file in files]
        if format == "csv":
            fields = [StructField(name, StringType()) for name in self.layout["columns"]]
        elif schema is not None:
            fields = [StructField(f.name, StringType()) if f.name in folders else f for f in schema]
        else:
            return self.spark.read.load(paths, format, mergeSchema=True)
        reader = self.spark.read.options(basePath=self.root, **CSV_READ_OPTIONS)
        return reader.load(paths, format, StructType(fields))

    def matches(self, rows: DataFrame, scope: Scope) -> Column:
        """By the keys that the files hold. Their folders have decided for the others."""
        scope = {k: v for k, v in scope.items() if k not in self.layout["partition_columns"]}
        if self.layout["format"] == "csv":
            return F.expr(matches_written(self.layout["columns"], scope))
        return F.expr(matches(rows, {k: v for k, v in scope.items() if k in rows.columns}))
