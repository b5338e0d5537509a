"""Has Spark infer a folder's columns: for JSON, and where pyarrow cannot read a footer."""

import posixpath
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import unquote

from pyspark.sql import SparkSession
from pyspark.sql.types import (
    BooleanType,
    DoubleType,
    NumericType,
    StringType,
    StructField,
    StructType,
)

from bayes_spark.engine.runner import Gap
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import NUMBERS, Kind, Schema, fold
from bayes_spark.formats.detect import Located, glob_escaped
from bayes_spark.formats.listing import Partitions
from bayes_spark.spark.read.settings import is_positional
from bayes_spark.spark.types import arrow_schema, spark_schema
from bayes_spark.storage.files import redacted, shown

_NOT_JSON = (
    "trim(value) != '' AND json_object_keys(value) IS NULL AND json_array_length(value) IS NULL"
)


def inferred_schema(
    spark: SparkSession, found: Located, parts: Partitions, expected: Mapping[str, Kind]
) -> tuple[StructType, dict[str, Gap]]:
    """The chosen folders' columns, and the whole table's if the model needs more."""
    uri, format, files = found.pattern, found.format, parts.filled() or parts.ends[:1]
    folders = sorted({glob_escaped(posixpath.dirname(piece.uri)) for piece in files})
    # By position, every day's columns have the names of the table's first file.
    is_apart = parts.keys and parts.is_narrowed and not is_positional(spark, format)
    paths = folders if is_apart else [uri]
    schema, keys, gaps = _infer(spark, paths, format), spark_schema(parts.keys), {}
    # A struct or an array that is null all day is inferred to be a string.
    nested = {n.partition(".")[0] for n, kind in expected.items() if "." in n or kind == "list"}
    if paths != [uri]:
        schema = StructType(
            [f for f in schema if f.name not in nested or f.dataType != StringType()]
        )
        own = set(map(fold, [*_names(schema), *keys.names]))
        if lacking := [name for name in expected if fold(name) not in own]:
            schema = _merged(schema, spark.read.load(uri, format, mode="DROPMALFORMED").schema)
            # JSON writers leave out a field that is null, so one day need not mention it.
            gap = Gap(len(files), len(files), shown(files[0].uri), may_be_null=format == "json")
            gaps = dict.fromkeys(lacking, gap)
    if format == "json" and _as_expected(schema, expected, ()) != schema:
        valued = _names(_infer(spark, paths, format, dropFieldIfAllNull="true"))
        schema = _as_expected(schema, expected, valued)
    by_name = {fold(key.name): key for key in keys}
    return StructType([*(by_name.pop(fold(f.name), f) for f in schema), *by_name.values()]), gaps


def _merged(old: StructType, new: StructType) -> StructType:
    """A column that both have keeps its old name and type."""
    added = {fold(field.name): field for field in new}
    fields = []
    for field in old:
        dtype, later = field.dataType, added.pop(fold(field.name), field).dataType
        if isinstance(dtype, StructType) and isinstance(later, StructType):
            dtype = _merged(dtype, later)
        fields.append(StructField(field.name, dtype, field.nullable, field.metadata))
    return StructType([*fields, *added.values()])


def _names(schema: StructType) -> Collection[str]:
    return Schema(arrow_schema(schema)).fields


def _as_expected(
    schema: StructType, expected: Mapping[str, Kind], valued: Collection[str], prefix: str = ""
) -> StructType:
    """A JSON field that is null all day looks like text, and a day of mixed values may not."""
    fields = []
    for field in schema:
        dtype, kind = field.dataType, expected.get(prefix + field.name)
        if isinstance(dtype, StructType):
            dtype = _as_expected(dtype, expected, valued, f"{prefix}{field.name}.")
        elif kind == "string" and isinstance(dtype, NumericType | BooleanType):
            dtype = StringType()
        elif dtype == StringType() and prefix + field.name not in valued:
            dtype = {"boolean": BooleanType(), **dict.fromkeys(NUMBERS, DoubleType())}.get(
                kind or "", dtype
            )
        fields.append(StructField(field.name, dtype, field.nullable, field.metadata))
    return StructType(fields)


def _infer(spark: SparkSession, paths: Sequence[str], format: str, **options: str) -> StructType:
    try:
        return spark.read.options(mode="FAILFAST", **options).load(list(paths), format).schema
    except Exception:
        if format == "json":
            _refuse_broken_line(spark, paths)
        raise


def _refuse_broken_line(spark: SparkSession, paths: Sequence[str]) -> None:
    """Spark's own report names no file."""
    lines = spark.read.text(list(paths), recursiveFileLookup=True).where(_NOT_JSON)
    for file, line in lines.selectExpr("_metadata.file_path", "left(value, 60)").take(1):
        raise BayesError(
            f"{redacted(unquote(file))} has a line that is not a whole JSON record: {line}\n"
            "Correct it. JSON is read as JSON Lines, with one object on each line."
        ) from None
