"""Asks Spark whether a DataFrame only filters a scan of files, and for those files.

No public API can tell, so this file alone uses private ones. Any surprise is a refusal.
"""

import json
import logging
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from bayes_spark.errors import BayesError
from bayes_spark.formats.listing import refuse_empty
from bayes_spark.formats.scan import NotDirect, Piece
from bayes_spark.spark.folders import open_folder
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
#: Iceberg's own columns, such as `_file`, have the ids from here up.
_RESERVED_IDS = 2**31 - 201


@dataclass(frozen=True)
class Listed:
    """The files behind a DataFrame. Partition dates are days, and timestamps microseconds."""

    format: str
    pieces: list[Piece]
    #: Whether a filter or a delete leaves out some of their rows.
    is_filtered: bool
    stored_as: dict[str, str | int] = field(default_factory=dict)
    defaults: frozenset[str] = frozenset()
    rebases_dates: bool = False
    is_iceberg: bool = False


def files_behind(frame: DataFrame) -> Listed:
    if frame.isStreaming:
        raise NotDirect("it is a stream")
    try:
        return _listed(frame)
    except (NotDirect, BayesError):
        raise
    except Exception as error:
        log.debug("The query plan could not be read.", exc_info=True)
        raise NotDirect("this session does not show its query plans") from error


def rebases_dates(spark: SparkSession) -> bool:
    modes = [
        spark.conf.get(f"spark.sql.parquet.{t}RebaseModeInRead") for t in ("datetime", "int96")
    ]
    shifts = spark.conf.get("spark.sql.parquet.int96TimestampConversion") == "true"
    return shifts or "LEGACY" in str(modes).upper()


def check_case(spark: SparkSession) -> None:
    if str(spark.conf.get("spark.sql.caseSensitive")).lower() == "true":
        raise NotDirect("spark.sql.caseSensitive is on")


def _listed(frame: DataFrame) -> Listed:
    top = plan = frame._jdf.queryExecution().sparkPlan()
    is_filtered = False
    while _class(plan) in (f"{_EXECUTION}.ProjectExec", f"{_EXECUTION}.FilterExec"):
        is_filtered |= _class(plan).endswith("FilterExec")
        plan = plan.child()
    is_iceberg = _class(plan).endswith(".BatchScanExec") and "iceberg" in _class(plan.scan())
    if not is_iceberg and _class(plan) != f"{_EXECUTION}.FileSourceScanExec":
        raise NotDirect("it is not a plain scan of Parquet or ORC files")
    # Each is a name and an id, and whatever is computed or renamed has a new id.
    if not set(_texts(top.output())) <= set(_texts(plan.output())):
        raise NotDirect("it computes columns")
    check_case(frame.sparkSession)
    return (_of_iceberg if is_iceberg else _of_files)(frame, plan, is_filtered)


def _of_files(frame: DataFrame, plan: Any, is_filtered: bool) -> Listed:
    relation, spark = plan.relation(), frame.sparkSession
    if (name := _class(relation.fileFormat())) not in _FORMATS:
        raise NotDirect("it is not a plain scan of Parquet or ORC files")
    stored_as, options = {}, relation.options().toString()
    if name == _DELTA and (mode := relation.fileFormat().columnMappingMode().name()) != "none":
        key = "delta.columnMapping.id" if mode == "id" else "delta.columnMapping.physicalName"
        columns = json.loads(relation.fileFormat().referenceSchema().json())["fields"]
        stored_as = {column["name"]: column["metadata"][key] for column in columns}
    # Delta turns this setting on for the whole session. It acts only on columns that have an id.
    elif (
        "parquet.field.id" in plan.requiredSchema().json()
        and spark.conf.get("spark.sql.parquet.fieldId.read.enabled") == "true"
    ):
        raise NotDirect("Spark matches its columns by id")
    if "positional" in options or any(
        c.startswith(("_metadata", "_tmp_meta")) for c in frame.columns
    ):
        raise NotDirect("Spark does not match its columns by name")

    keys = [(column.name(), column.dataType()) for column in relation.partitionSchema().fields()]
    index, pieces, chosen = relation.location(), [], set()
    for folder in _each(index.listFiles(plan.partitionFilters(), plan.dataFilters())):
        row = folder.values()
        values = {name: _value(row.get(i, dtype)) for i, (name, dtype) in enumerate(keys)}
        pieces += [Piece(uri, size, values) for uri, size in _statuses(folder.files())]
        chosen.add(row.toString())
    if _class(index).endswith(".InMemoryFileIndex"):
        _refuse_empty_files(index, chosen, pieces)
    return Listed(
        _FORMATS[name],
        sorted(pieces, key=lambda piece: piece.uri),
        is_filtered or not plan.dataFilters().isEmpty(),
        stored_as,
        frozenset(f.name for f in frame.schema if "EXISTS_DEFAULT" in (f.metadata or {})),
        rebases_dates(spark) or "LEGACY" in options.upper(),
    )


def _refuse_empty_files(index: Any, chosen: set[str], pieces: list[Piece]) -> None:
    empty = [uri for uri, size in _statuses(index.allFiles()) if not size]
    if empty and not (folders := index.partitionSpec().partitions()).isEmpty():
        own = {f.path().toString() for f in _each(folders) if f.values().toString() in chosen}
        empty = [uri for uri in empty if posixpath.dirname(uri) in own]
    refuse_empty(empty, (piece.uri for piece in pieces))


def _of_iceberg(frame: DataFrame, plan: Any, is_filtered: bool) -> Listed:
    table = plan.table().table()
    # A table of metadata, such as `t.files`, has a class of its own.
    is_data = _class(table) == "org.apache.iceberg.BaseTable"
    if not is_data or not _class(plan.scan()).endswith(".SparkBatchQueryScan"):
        raise NotDirect("it is not a plain scan of an Iceberg table")
    # Any other way to the files has credentials or rules that come from the catalog.
    if _class(table.io()) != "org.apache.iceberg.hadoop.HadoopFileIO":
        raise NotDirect("its catalog governs access to its files")
    sizes: dict[str, int] = {}
    schema = None
    for partition in _each(plan.inputPartitions()):
        if schema is None:  # Iceberg has renamed it.
            is_new = "projection" in dir(partition)
            schema = partition.projection() if is_new else partition.expectedSchema()
        for task in partition.taskGroup().tasks().toArray():
            if (file := task.file()).format().name() != "PARQUET":
                raise NotDirect("not all of its files are Parquet")
            sizes[file.path()] = file.fileSizeInBytes()
            is_filtered = is_filtered or not task.deletes().isEmpty()
    if schema is None:
        raise NotDirect("it has no files")
    columns = {column.name(): column for column in schema.columns().toArray()}
    ids = {name: columns[name].fieldId() for name in frame.columns}
    if max(ids.values()) >= _RESERVED_IDS:
        raise NotDirect("it reads Iceberg's own columns")
    # A file may leave to the table's metadata the value of a column that partitions it.
    specs = table.specs()  # py4j can iterate few of Iceberg's collections, but any array.
    parts = (part for key in specs.keySet().toArray() for part in specs[key].fields().toArray())
    sources = {part.sourceId() for part in parts}
    defaults = {n for n in ids if ids[n] in sources or columns[n].initialDefault() is not None}
    root = open_folder("/", frame.sparkSession).uri.rstrip("/")
    pieces = [Piece(p if scheme(p) else root + p, size) for p, size in sorted(sizes.items())]
    return Listed("parquet", pieces, is_filtered, ids, frozenset(defaults), is_iceberg=True)


def _class(java: Any) -> str:
    return java.getClass().getName()


def _each(sequence: Any) -> Iterator[Any]:
    iterator = sequence.iterator()
    return (iterator.next() for _ in range(sequence.size()))


def _texts(sequence: Any) -> list[str]:
    """In one call, where each element would take several."""
    return [text for text in sequence.mkString("\0").split("\0") if text]


def _statuses(files: Any) -> list[tuple[str, int]]:
    found: list[Any] = list(map(_STATUS.search, _texts(files)))
    return [(status[1], int(status[2])) for status in found]


def _value(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    return Decimal(value.toString()) if _class(value).endswith(".Decimal") else value.toString()
