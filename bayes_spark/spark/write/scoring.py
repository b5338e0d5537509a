"""Spark as an engine of scores: their DataFrame, and the files that it or its tasks write."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from bayes_spark.engine.runner import Input
from bayes_spark.features.schema import Schema
from bayes_spark.formats.csv_output import as_text
from bayes_spark.formats.destination import FILE, Batches, Engine, Make, Outgoing
from bayes_spark.formats.detect import glob_escaped
from bayes_spark.formats.file_writer import WRITES_NOTES, FileWriter, only_spark_writes
from bayes_spark.scoring.scorer import Scorer, TaskResult
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.progress import progress
from bayes_spark.spark.runner import FrameInput, SparkInput
from bayes_spark.spark.sql import quoted, session_zone, sql_types
from bayes_spark.spark.tasks import pack, task_number, unpack
from bayes_spark.spark.types import arrow_schema, check_kept, spark_type
from bayes_spark.storage.arrow_files import arrow_filesystem, arrow_path
from bayes_spark.storage.files import Folder
from bayes_spark.storage.log import Entry

CODECS = {"snappy": "snappy", "zstd": "zstd", "gzip": "gzip", "uncompressed": "none"}
TIMESTAMPS = "spark.sql.parquet.outputTimestampType"
CSV_OPTIONS = {
    "header": "true",
    "escape": '"',
    "multiLine": "true",
    "ignoreLeadingWhiteSpace": "false",
    "ignoreTrailingWhiteSpace": "false",
}
#: Spark's reader tells `""` from null only if null has another spelling.
_NULL = "\uffffnull\uffff"
_TASK = "_bayes_spark_task"
_PLAIN_KEYS = ("string", "boolean", "tinyint", "smallint", "int", "bigint", "date")


@dataclass(frozen=True)
class SparkEngine(Engine):
    """`kept` are Spark's own fields for the input's columns, by their names and Arrow types."""

    spark: SparkSession
    kept: Mapping[tuple[str, pa.DataType], StructField] = field(default_factory=dict)

    @classmethod
    def keeping(cls, rows: SparkInput, kept: pa.Schema) -> "SparkEngine":
        own = rows.spark_schema
        check_kept(own[name] for name in kept.names)
        return cls(rows.spark, {(column.name, column.type): own[column.name] for column in kept})

    @property
    def zone(self) -> str:
        return session_zone(self.spark)

    def open_folder(self, uri: str) -> Folder:
        return open_folder(uri, self.spark)

    def types(self, schema: pa.Schema) -> dict[str, str]:
        return sql_types(self.struct(schema))

    def struct(self, schema: pa.Schema) -> StructType:
        own = (
            self.kept.get((f.name, f.type)) or StructField(f.name, spark_type(f.type))
            for f in schema
        )
        return StructType([StructField(f.name, f.dataType, True, f.metadata) for f in own])

    def write(self, rows: Outgoing, uri: str, layout: Entry) -> list[TaskResult]:
        keys, format = layout["partition_columns"], layout["format"]
        if writer := self._file_writer(rows, uri, layout):
            with progress(self.spark, "Scoring"):
                return rows.written_by(writer)

        def save(frame: DataFrame) -> None:
            options = CSV_OPTIONS if format == "csv" else {}
            frame.write.partitionBy(*keys).options(**options).save(uri, format)

        with self._timestamps(layout):
            return observed(
                rows.then(partial(as_text, but=keys)) if format == "csv" else rows, save
            )

    def read(self, uri: str, files: Sequence[str], layout: Entry, wanted: pa.Schema) -> Input:
        stored = [column for column in wanted if column.name != FILE]
        if layout["format"] == "csv":  # It is read by position.
            stored = [(name, pa.string()) for name in layout["columns"]]
        reader = self.spark.read.options(basePath=uri, nullValue=_NULL, **CSV_OPTIONS)
        paths = [glob_escaped(f"{uri}/{file}") for file in files]
        frame = reader.load(paths, layout["format"], self.struct(pa.schema(stored)))
        present = {FILE: "_metadata.file_name"} | {name: quoted(name) for name in frame.columns}
        chosen = (f"{present.get(n, 'string(NULL)')} AS {quoted(n)}" for n in wanted.names)
        frame = frame.selectExpr(*chosen)
        return rows_of(frame.distinct() if FILE in wanted.names else frame).source

    def _file_writer(self, rows: Outgoing, uri: str, layout: Entry) -> FileWriter | None:
        """A way for tasks to write the files themselves, so that no row enters the JVM."""
        keys, int96 = layout["partition_columns"], layout.get("int96", False)
        if layout["format"] != "parquet" or only_spark_writes(rows.schema, "parquet", int96):
            return None
        files = arrow_filesystem(self.spark, uri, writes=True) if suits_tasks(rows) else None
        codec = CODECS.get(str(self.spark.conf.get("spark.sql.parquet.compression.codec")).lower())
        if files is None or codec is None:
            return None
        stored = StructType([f for f in self.struct(rows.schema) if f.name not in keys])
        footer = {
            "org.apache.spark.sql.parquet.row.metadata": stored.json(),
            "org.apache.spark.version": self.spark.version,
        }
        return FileWriter(files, arrow_path(uri), keys, codec=codec, int96=int96, footer=footer)

    @contextmanager
    def _timestamps(self, layout: Entry) -> Iterator[None]:
        """Spark's writer has no option for their form, so the session holds it while we write."""
        conf, wanted = self.spark.conf, "INT96" if layout.get("int96") else "TIMESTAMP_MICROS"
        if "int96" not in layout or conf.get(TIMESTAMPS) == wanted:
            yield
            return
        before = conf.get(TIMESTAMPS, None)
        conf.set(TIMESTAMPS, wanted)
        try:
            yield
        finally:
            conf.unset(TIMESTAMPS) if before is None else conf.set(TIMESTAMPS, before)


def suits_tasks(rows: Outgoing) -> bool:
    """Whether tasks get a partition's rows together, and name its folder as Spark would."""
    source, types = _on_spark(rows)[0], rows.engine.types(rows.schema)
    is_plain = all(types[key] in _PLAIN_KEYS for key in source.schema.partition_columns)
    return WRITES_NOTES and source.in_file_order and is_plain


def rows_of(frame: DataFrame, keys: Sequence[str] = ()) -> Outgoing:
    schema = Schema(arrow_schema(frame.schema), keys)
    source = FrameInput(frame.sparkSession, frame.schema.fields, frame, "", schema=schema)
    return Outgoing(SparkEngine.keeping(source, schema.arrow), source, frame.columns, schema.arrow)


def score_lazily(rows: SparkInput, scorer: Scorer) -> DataFrame:
    engine = SparkEngine.keeping(rows, scorer.kept)
    return frame_of(Outgoing(engine, rows, scorer.roots, scorer.schema, scorer.scores))


def frame_of(rows: Outgoing) -> DataFrame:
    (source, schema), make = _on_spark(rows), rows.typed().make
    return source.map(
        rows.columns, lambda batches: make(batches, TaskResult(task_number())), schema
    )


def observed(rows: Outgoing, write: Callable[[DataFrame], None]) -> list[TaskResult]:
    """What a task saw rides on its last row, and is observed on the way to Spark's writer."""
    (source, schema), observation = _on_spark(rows), Observation()
    made = source.map(rows.columns, partial(_told, rows.typed().make), schema.add(_TASK, "string"))
    # As one string, since Spark 3.5 cannot hand an observed array to Python.
    joined = F.concat_ws(" ", F.collect_list(_TASK)).alias("tasks")
    with progress(source.spark, "Scoring"):
        write(made.observe(observation, joined).drop(_TASK))
    return [unpack(b64decode(task)) for task in (observation.get.get("tasks") or "").split()]


def _on_spark(rows: Outgoing) -> tuple[SparkInput, StructType]:
    assert isinstance(rows.source, SparkInput) and isinstance(rows.engine, SparkEngine)
    return rows.source, rows.engine.struct(rows.schema)


def _told(make: Make, batches: Batches) -> Batches:
    def with_task(batch: pa.RecordBatch, task: pa.Array) -> pa.RecordBatch:
        return pa.record_batch([*batch.columns, task], [*batch.schema.names, _TASK])

    last_row, task = None, TaskResult(task_number())
    for batch in make(batches, task):
        for piece in filter(None, (last_row, batch[:-1])):
            yield with_task(piece, pa.nulls(len(piece), pa.string()))
        last_row = batch.take([len(batch) - 1])
    if last_row is not None:
        yield with_task(last_row, pa.array([b64encode(pack(task)).decode()]))
