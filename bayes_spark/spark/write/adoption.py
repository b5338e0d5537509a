"""Parquet files that tasks wrote, adopted by an Iceberg commit, so that no row enters the JVM.

This goes through Iceberg's Java API, as its Spark connector can only write rows.
"""

import json
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from bayes_spark.features.keys import NULL_FOLDER
from bayes_spark.formats.destination import Outgoing
from bayes_spark.formats.detect import glob_escaped
from bayes_spark.formats.file_writer import FileWriter
from bayes_spark.scoring.scorer import TaskResult
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.progress import progress
from bayes_spark.spark.types import arrow_schema
from bayes_spark.spark.write.scoring import CODECS, suits_tasks
from bayes_spark.storage.arrow_files import arrow_filesystem, arrow_path
from bayes_spark.storage.committer import Committer
from bayes_spark.storage.partitions import Scope, folder_values

#: A table with one of these properties wants its files elsewhere, or written otherwise.
_OWN_WAYS = (
    "encryption.",
    "write.data.path",
    "write.location-provider",
    "write.object-storage",
    "write.parquet.bloom",
)
#: And so does one with any of these in its schema's JSON.
_OWN_TYPES = ('required":true', '"uuid"', '"fixed[', '"variant"')


@dataclass
class Adoption:
    """`layout` is the table's schema, with its field ids, and its partitioning, when staged."""

    spark: SparkSession
    name: str
    schema: StructType
    scope: Scope
    committer: Committer
    layout: tuple[str, str]
    writer: FileWriter
    files: Sequence[str] = ()

    @classmethod
    def of(
        cls, spark: Any, name: str, rows: Outgoing, schema: StructType, is_new: bool
    ) -> "Adoption | None":
        """None where the connector must write the rows."""
        keys, scope = rows.source.schema.partition_columns, rows.source.scope
        if getattr(spark, "_jvm", None) is None or not suits_tasks(rows) or scope.keys() - keys:
            return None
        try:
            table = _planned(spark, name, schema, keys) if is_new else _loaded(spark, name)
        except Exception:  # Not every catalog gives out its tables.
            return None
        if not _has_sessions_access(spark, table):
            return None
        committer = Committer(open_folder(table.location(), spark))
        settings, layout = dict(table.properties()), _layout(spark, table)
        codec = CODECS.get(settings.get("write.parquet.compression-codec", "zstd").lower())
        files = arrow_filesystem(spark, committer.folder.uri, writes=True)
        columns = {field["name"]: field for field in json.loads(layout[0])["fields"]}
        parts = [(part["transform"], part["source-id"]) for part in json.loads(layout[1])]
        if (
            files is None
            or codec is None
            or spark.conf.get("spark.wap.id", None)
            or parts != [("identity", columns[key]["id"]) for key in keys]
            or table.specs().size() > 1
            or table.sortOrder().isSorted()
            or settings.get("write.format.default", "parquet").lower() != "parquet"
            or any(key.startswith(_OWN_WAYS) for key in settings)
            or any(word in layout[0] for word in _OWN_TYPES)
            or any(word in schema.simpleString() for word in ("tinyint", "smallint"))
        ):
            return None
        fields = (
            _with_id(f, columns[f.name]["id"], columns[f.name]["type"])
            for f in arrow_schema(schema)
        )
        root = arrow_path(f"{committer.folder.uri}/{committer.staging}/new")
        writer = FileWriter(files, root, keys, codec=codec, stored=pa.schema(fields))
        return cls(spark, name, schema, scope, committer, layout, writer)

    def stage(self, rows: Outgoing) -> list[TaskResult]:
        with progress(self.spark, "Scoring"):
            tasks = rows.written_by(self.writer)
        if reported := [file for task in tasks for file in task.files]:
            staged = self.committer.staged("new", reported)
            self.files = [f"{self.committer.staging}/new/{file}" for file in staged]
        return tasks

    def rows(self) -> DataFrame:
        paths = [glob_escaped(f"{self.committer.folder.uri}/{file}") for file in self.files]
        return self.spark.read.load(paths, "parquet", self.schema, recursiveFileLookup=True)

    def commit(self, branch: str | None) -> bool:
        """Replace the rows in one commit, unless the table is no longer as it was when staged."""
        table, api = _loaded(self.spark, self.name), _iceberg(self.spark)
        is_same_place = open_folder(table.location(), self.spark).uri == self.committer.folder.uri
        if _layout(self.spark, table) != self.layout or not is_same_place:
            return False
        test = api.expressions.Expressions
        scope = test.alwaysTrue()
        for key, value in self.scope.items():
            if value is None:
                own = test.isNull(key)
            else:
                dtype = table.schema().findType(key)
                own = test.equal(key, api.types.Conversions.fromPartitionString(dtype, value))
            scope = getattr(test, "and")(scope, own)
        overwrite = table.newOverwrite().overwriteByRowFilter(scope)
        for file in self.files:
            target = f"data/{posixpath.basename(file)}"
            self.committer.folder.move(file, target)
            placed = table.io().newInputFile(f"{table.location().rstrip('/')}/{target}")
            metrics = api.parquet.ParquetUtil.fileMetrics(placed, api.MetricsConfig.forTable(table))
            entry = api.DataFiles.builder(table.spec()).withInputFile(placed).withMetrics(metrics)
            if values := folder_values(posixpath.dirname(file)).values():
                spelled = [NULL_FOLDER if value is None else value for value in values]
                entry = entry.withPartitionValues(spelled)
            overwrite.addFile(entry.build())
        overwrite.toBranch(branch or "main").validateAddedFilesMatchOverwriteFilter().commit()
        self.spark.catalog.refreshTable(self.name)
        self.committer.sweep()
        return True


def _iceberg(spark: Any) -> Any:
    return spark._jvm.org.apache.iceberg


def _loaded(spark: Any, name: str) -> Any:
    table = _iceberg(spark).spark.Spark3Util.loadIcebergTable(spark._jsparkSession, name)
    table.refresh()
    return table


def _has_sessions_access(spark: Any, table: Any) -> bool:
    """A catalog may reach its files by settings or credentials that only the connector holds."""
    if table.io().getClass().getSimpleName() != "HadoopFileIO":
        return False
    ours, theirs = spark._jsparkSession.sessionState().newHadoopConf(), table.io().conf()
    return ours.getPropsWithPrefix("fs.").equals(theirs.getPropsWithPrefix("fs."))


def _planned(spark: Any, name: str, schema: StructType, keys: Sequence[str]) -> Any:
    """The table as its catalog would create it, from a transaction that is never committed."""
    api = _iceberg(spark)
    found = api.spark.Spark3Util.catalogAndIdentifier(spark._jsparkSession, name)
    columns = api.spark.SparkSchemaUtil.convert(spark._jsparkSession.parseDataType(schema.json()))
    spec = api.PartitionSpec.builderFor(columns)
    for key in keys:
        spec = spec.identity(key)
    identifier = api.spark.Spark3Util.identifierToTableIdentifier(found.identifier())
    builder = found.catalog().icebergCatalog().buildTable(identifier, columns)
    return builder.withPartitionSpec(spec.build()).createTransaction().table()


def _layout(spark: Any, table: Any) -> tuple[str, str]:
    api = _iceberg(spark)
    spec = json.loads(api.PartitionSpecParser.toJson(table.spec()))
    return api.SchemaParser.toJson(table.schema()), json.dumps(spec["fields"])


def _with_id(field: pa.Field, id: int, kind: Any) -> pa.Field:
    """Iceberg finds a column by its id. `kind` is its type, as in the table's JSON."""
    dtype = field.type
    if pa.types.is_struct(dtype):
        members = zip(dtype, kind["fields"], strict=True)
        dtype = pa.struct([_with_id(child, own["id"], own["type"]) for child, own in members])
    elif pa.types.is_map(dtype):
        key = _with_id(dtype.key_field, kind["key-id"], kind["key"])
        dtype = pa.map_(key, _with_id(dtype.item_field, kind["value-id"], kind["value"]))
    elif pa.types.is_list(dtype):
        dtype = pa.list_(_with_id(dtype.value_field, kind["element-id"], kind["element"]))
    return field.with_type(dtype).with_metadata({"PARQUET:field_id": str(id)})
