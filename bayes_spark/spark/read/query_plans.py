"""Asks Spark whether a DataFrame only filters a scan of files, and for those files.

No public API can tell, so this file and `plan_filters` use private ones. A surprise declines.
"""

import json
import logging
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pyspark.sql import DataFrame

from bayes_spark.errors import BayesError
from bayes_spark.formats.comparisons import Comparison
from bayes_spark.formats.listing import refuse_empty
from bayes_spark.formats.scan import Declined, Piece, Scan
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.read.plan_filters import (
    IS_DELETED,
    class_of,
    comparisons_in,
    deletion_masks,
    each,
    texts,
    value_of,
)
from bayes_spark.spark.read.settings import hadoop_settings, other_matching, session_doubts
from bayes_spark.spark.types import arrow_schema
from bayes_spark.storage.files import scheme

log = logging.getLogger("bayes_spark")

_EXECUTION = "org.apache.spark.sql.execution"
_DELTA = "org.apache.spark.sql.delta.DeltaParquetFileFormat"
_FORMATS = {
    f"{_EXECUTION}.datasources.parquet.ParquetFileFormat": "parquet",
    f"{_EXECUTION}.datasources.orc.OrcFileFormat": "orc",
    _DELTA: "parquet",
}
_STATUS = re.compile(r"\{path=(.*?); isDirectory=false; length=(\d+);", re.S)
#: Options of a table or a reader that change neither how its files are reached nor their values.
_HARMLESS_OPTION = re.compile(
    r"(?i)paths?|basePath|mergeSchema|recursiveFileLookup|pathGlobFilter|modified(Before|After)"
    r"|(version|timestamp)AsOf|timeZone|mode|header|inferSchema|serialization\.format|compression"
    r"|(parquet|orc)\.(.*\.size|.*(compress|bloom|checksum|dictionary).*)"
)
#: Hadoop's settings that say where files are, and who asks for them.
_STORAGE_SETTINGS = ("fs.", "dfs.", "hadoop.security.")
#: Iceberg's own columns, such as `_file`, have the ids from here up.
_RESERVED_IDS = 2**31 - 201


@dataclass(frozen=True)
class Listed:
    """The files behind a DataFrame. Partition dates are days, and timestamps microseconds."""

    format: str
    pieces: list[Piece]
    stored_as: dict[str, str | int] = field(default_factory=dict)
    defaults: frozenset[str] = frozenset()
    #: What a row must pass. None is a filter or a delete that only Spark can apply.
    comparisons: Sequence[Comparison] | None = None
    doubts: dict[str, str] = field(default_factory=dict)

    def comparisons_for(self, scan: Scan) -> Sequence[Comparison] | None:
        is_sure = all(own.column not in scan.doubts for own in self.comparisons or ())
        return self.comparisons if is_sure else None


def files_behind(frame: DataFrame) -> Listed | Declined:
    if frame.isStreaming:
        return Declined("it is a stream")
    try:
        return _listed(frame)
    except BayesError:
        raise
    except Exception:
        log.debug("The query plan could not be read.", exc_info=True)
        return Declined("this session does not show its query plans")


def _listed(frame: DataFrame) -> Listed | Declined:
    top = plan = frame._jdf.queryExecution().sparkPlan()
    conditions = []
    while (kind := class_of(plan)) in (f"{_EXECUTION}.ProjectExec", f"{_EXECUTION}.FilterExec"):
        conditions += [plan.condition()] if kind.endswith("FilterExec") else []
        plan = plan.child()
    is_iceberg = kind.endswith(".BatchScanExec") and "iceberg" in class_of(plan.scan())
    is_files = kind == f"{_EXECUTION}.FileSourceScanExec"
    if not (is_iceberg or (is_files and class_of(plan.relation().fileFormat()) in _FORMATS)):
        return Declined("it is not a plain scan of Parquet or ORC files")
    # Each is a name and an id, and whatever is computed or renamed has a new id.
    if not set(texts(top.output())) <= set(texts(plan.output())):
        return Declined("it computes columns")
    conditions += each(plan.dataFilters()) if is_files else []
    comparisons = comparisons_in(conditions, plan, frame.schema)
    return (_of_iceberg if is_iceberg else _of_files)(frame, plan, comparisons)


def _of_files(frame: DataFrame, plan: Any, tests: list[Comparison] | None) -> Listed | Declined:
    relation, spark = plan.relation(), frame.sparkSession
    name, stored_as = class_of(relation.fileFormat()), {}
    if name == _DELTA and (mode := relation.fileFormat().columnMappingMode().name()) != "none":
        key = "delta.columnMapping.id" if mode == "id" else "delta.columnMapping.physicalName"
        columns = json.loads(relation.fileFormat().referenceSchema().json())["fields"]
        stored_as = {column["name"]: column["metadata"][key] for column in columns}
    if declined := other_matching(spark, _FORMATS[name], () if stored_as else frame.schema):
        return declined
    for option in texts(relation.options().keySet()):
        if not _HARMLESS_OPTION.fullmatch(option):
            return Declined(f"it is read with the option {option}")
    if any(column.startswith(("_metadata", "_tmp_meta")) for column in frame.columns):
        return Declined("it reads Spark's own columns")

    keys = [(column.name(), column.dataType()) for column in relation.partitionSchema().fields()]
    index, pieces, statuses, chosen = relation.location(), [], [], set()
    for folder in each(index.listFiles(plan.partitionFilters(), plan.dataFilters())):
        row = folder.values()
        values = {name: value_of(row.get(i, dtype)) for i, (name, dtype) in enumerate(keys)}
        statuses += (own := texts(folder.files()))
        pieces += [Piece(uri, size, values) for uri, size in map(_status, own)]
        chosen.add(row.toString())
    if class_of(index).endswith(".InMemoryFileIndex"):
        _refuse_empty_files(index, chosen, pieces)
    if tests and any(test.column == IS_DELETED for test in tests):
        masks = deletion_masks(spark, index, statuses)
        tests = None if masks is None else [test for test in tests if test.column != IS_DELETED]
        pieces = [replace(piece, mask=(masks or {}).get(i)) for i, piece in enumerate(pieces)]
    defaults = frozenset(f.name for f in frame.schema if "EXISTS_DEFAULT" in (f.metadata or {}))
    doubts = session_doubts(spark, arrow_schema(frame.schema))
    return Listed(_FORMATS[name], pieces, stored_as, defaults, tests, doubts)


def _refuse_empty_files(index: Any, chosen: set[str], pieces: list[Piece]) -> None:
    empty = [uri for uri, size in map(_status, texts(index.allFiles())) if not size]
    if empty and not (folders := index.partitionSpec().partitions()).isEmpty():
        own = {f.path().toString() for f in each(folders) if f.values().toString() in chosen}
        empty = [uri for uri in empty if posixpath.dirname(uri) in own]
    refuse_empty(empty, (piece.uri for piece in pieces))


def _of_iceberg(frame: DataFrame, plan: Any, tests: list[Comparison] | None) -> Listed | Declined:
    table, spark = plan.table().table(), frame.sparkSession
    # A table of metadata, such as `t.files`, has a class of its own.
    is_data = class_of(table) == "org.apache.iceberg.BaseTable"
    if not is_data or not class_of(plan.scan()).endswith(".SparkBatchQueryScan"):
        return Declined("it is not a plain scan of an Iceberg table")
    # Any other way to the files has credentials or rules that come from the catalog.
    if class_of(table.io()) != "org.apache.iceberg.hadoop.HadoopFileIO":
        return Declined("its catalog governs access to its files")
    for prefix in _STORAGE_SETTINGS:
        own = table.io().conf().getPropsWithPrefix(prefix)
        if not own.equals(hadoop_settings(spark).getPropsWithPrefix(prefix)):
            return Declined("its catalog has storage settings of its own")
    if declined := other_matching(spark, "parquet"):
        return declined
    sizes: dict[str, int] = {}
    schema = None
    for partition in each(plan.inputPartitions()):
        if schema is None:  # Iceberg has renamed it.
            is_new = "projection" in dir(partition)
            schema = partition.projection() if is_new else partition.expectedSchema()
        for task in partition.taskGroup().tasks().toArray():
            if (file := task.file()).format().name() != "PARQUET":
                return Declined("not all of its files are Parquet")
            sizes[file.path()] = file.fileSizeInBytes()
            tests = tests if tests is not None and task.deletes().isEmpty() else None
    if schema is None:
        return Declined("it has no files")
    columns = {column.name(): column for column in schema.columns().toArray()}
    ids = {name: columns[name].fieldId() for name in frame.columns}
    if max(ids.values()) >= _RESERVED_IDS:
        return Declined("it reads Iceberg's own columns")
    # A file may leave to the table's metadata the value of a column that partitions it.
    specs = table.specs()  # py4j can iterate few of Iceberg's collections, but any array.
    parts = (part for key in specs.keySet().toArray() for part in specs[key].fields().toArray())
    sources = {part.sourceId() for part in parts}
    defaults = {n for n in ids if ids[n] in sources or columns[n].initialDefault() is not None}
    root = open_folder("/", spark).uri.rstrip("/")
    pieces = [Piece(p if scheme(p) else root + p, size) for p, size in sorted(sizes.items())]
    return Listed("parquet", pieces, ids, frozenset(defaults), tests)


def _status(text: str) -> tuple[str, int]:
    """A file's address and size."""
    ((uri, size),) = _STATUS.findall(text)
    return uri, int(size)
