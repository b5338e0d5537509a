"""Asks Spark whether a DataFrame is a plain Parquet scan, and for its files.

No public API can tell, so this file alone uses private ones. Any surprise is a refusal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pyspark.sql import DataFrame

_PARQUET = "org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat"
_DELTA = "org.apache.spark.sql.delta.DeltaParquetFileFormat"
_EXECUTION = "org.apache.spark.sql.execution"


class NotDirect(Exception):
    """Why tasks cannot read the files themselves."""


@dataclass(frozen=True)
class Scan:
    """Each file's address and its partition's values. Dates are days, timestamps microseconds."""

    files: list[tuple[str, dict[str, Any]]]
    partition_columns: list[str]
    rebases_dates: bool


def plain_scan(frame: DataFrame) -> Scan:
    try:
        return _scan(frame)
    except NotDirect:
        raise
    except Exception as error:
        raise NotDirect("this session does not show its query plans") from error


def _scan(frame: DataFrame) -> Scan:
    plan = frame._jdf.queryExecution().sparkPlan()
    if _class(plan) == f"{_EXECUTION}.ProjectExec":
        if not all(_class(e).endswith(".AttributeReference") for e in _each(plan.projectList())):
            raise NotDirect("it computes columns")
        plan = plan.child()
    if _class(plan) == f"{_EXECUTION}.FilterExec":
        if "__delta_internal_is_row_deleted" in plan.condition().toString():
            raise NotDirect("it has deletion vectors")
        raise NotDirect("it filters on more than partition columns")
    if _class(plan) != f"{_EXECUTION}.FileSourceScanExec":
        raise NotDirect("it is not a plain scan of Parquet files")
    relation = plan.relation()
    if _class(relation.fileFormat()) == _DELTA:
        if relation.fileFormat().columnMappingMode().name() != "none":
            raise NotDirect("it uses Delta's column mapping")
    elif _class(relation.fileFormat()) != _PARQUET:
        raise NotDirect("it is not plain Parquet")
    if not plan.dataFilters().isEmpty():
        raise NotDirect("it filters on more than partition columns")

    conf = frame.sparkSession.conf
    # Delta turns this setting on for the whole session. It acts only on columns that have an id.
    has_ids = "parquet.field.id" in plan.requiredSchema().json()
    if has_ids and conf.get("spark.sql.parquet.fieldId.read.enabled") == "true":
        raise NotDirect("Spark matches its columns by id")
    modes = [conf.get(f"spark.sql.parquet.{t}RebaseModeInRead") for t in ("datetime", "int96")]
    modes += [relation.options().toString(), conf.get("spark.sql.parquet.int96TimestampConversion")]
    rebases = modes[-1] == "true" or any("LEGACY" in str(mode).upper() for mode in modes)

    keys = [(field.name(), field.dataType()) for field in relation.partitionSchema().fields()]
    files = []
    for folder in _each(relation.location().listFiles(plan.partitionFilters(), plan.dataFilters())):
        row = folder.values()
        values = {name: _value(row.get(i, dtype)) for i, (name, dtype) in enumerate(keys)}
        files += [(file.getPath().toString(), values) for file in _each(folder.files())]
    return Scan(sorted(files, key=lambda file: file[0]), [name for name, _ in keys], rebases)


def _class(java: Any) -> str:
    return java.getClass().getName()


def _each(sequence: Any) -> Iterator[Any]:
    iterator = sequence.iterator()
    return (iterator.next() for _ in range(sequence.size()))


def _value(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    return Decimal(value.toString()) if _class(value).endswith(".Decimal") else value.toString()
