"""Reads Parquet, ORC and JSON as Spark does, but where it would lose a column or change a value."""

import posixpath
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import (
    BooleanType,
    DoubleType,
    NumericType,
    StringType,
    StructField,
    StructType,
)

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import NUMBERS, Hints, Kind, fold
from bayes_spark.formats.detect import glob_escaped
from bayes_spark.spark.read.added_columns import Footers, merged, with_later_columns
from bayes_spark.spark.read.folder_keys import Partitions, partitions_of
from bayes_spark.storage.files import redacted

#: Given a schema, Spark lists the files and opens none.
_UNREAD = StructType([StructField("_unread", StringType())])
_NOT_JSON = (
    "trim(value) != '' AND json_object_keys(value) IS NULL AND json_array_length(value) IS NULL"
)


def read_typed(
    spark: SparkSession, uri: str, format: str, partition: Mapping[str, Any], hints: Hints
) -> DataFrame:
    """The whole table, in the types of the files that `partition` selects."""
    expected = hints.expected or {}
    merges = str(spark.conf.get("spark.sql.parquet.mergeSchema")).lower() == "true"
    by_footers = format == "parquet" and not merges
    lists_first = bool(partition) and not by_footers
    frame = spark.read.load(uri, format, _UNREAD) if lists_first else _infer(spark, [uri], format)
    parts = partitions_of(frame, uri, partition, hints)
    schema, untyped = frame.schema, set()
    if lists_first:
        schema = _of_chosen(spark, uri, format, parts, expected)
    if format == "parquet" and parts.files:
        footers = Footers(spark, parts.files[0])
        untyped = footers.untyped(parts.chosen)
        if by_footers:
            schema = with_later_columns(frame, footers, parts.files, parts.chosen)
    keys = StructType([StructField(key, dtype) for key, dtype in parts.types.items()])
    schema = merged(schema, keys, retype=True)
    if format == "json":
        settled = {key for key in parts.types if expected.get(key) != "boolean"}
        schema = _as_expected(schema, {n: kind for n, kind in expected.items() if n not in settled})
    if schema != frame.schema:
        frame = spark.read.load(uri, format, schema, mode="FAILFAST")
    for name in untyped - set(parts.types):
        # Spark may take a column that has no type for integers.
        if expected.get(name) in ("string", "date", "timestamp"):
            frame = frame.withColumn(name, F.lit(None).cast(expected[name]))
    return frame


def _of_chosen(
    spark: SparkSession, uri: str, format: str, parts: Partitions, expected: Mapping[str, Kind]
) -> StructType:
    """The chosen folders' columns, and the whole table's if the model needs more."""
    if parts.chosen == parts.files:
        return _infer(spark, [uri], format).schema
    folders = sorted(set(map(posixpath.dirname, parts.chosen or parts.files[:1])))
    schema = _infer(spark, [glob_escaped(folder) for folder in folders], format).schema
    # A struct or an array that is null all day is inferred to be a string.
    nested = {n.partition(".")[0] for n, kind in expected.items() if "." in n or kind == "list"}
    schema = StructType([f for f in schema if f.name not in nested or f.dataType != StringType()])
    if set(map(fold, expected)) <= set(map(fold, [*_names(schema), *parts.types])):
        return schema
    # JSON writers leave out a field that is null, so a day may not mention it.
    return merged(schema, spark.read.load(uri, format, mode="DROPMALFORMED").schema)


def _names(schema: StructType, prefix: str = "") -> list[str]:
    names = []
    for field in schema:
        names.append(prefix + field.name)
        if isinstance(field.dataType, StructType):
            names += _names(field.dataType, f"{prefix}{field.name}.")
    return names


def _as_expected(schema: StructType, expected: Mapping[str, Kind], prefix: str = "") -> StructType:
    """A JSON field that is null all day looks like text, and a day of mixed values may not."""
    fields = []
    for field in schema:
        dtype, kind = field.dataType, expected.get(prefix + field.name)
        if isinstance(dtype, StructType):
            dtype = _as_expected(dtype, expected, f"{prefix}{field.name}.")
        elif kind == "string" and isinstance(dtype, NumericType | BooleanType):
            dtype = StringType()
        elif dtype == StringType() and kind in (*NUMBERS, "boolean"):
            dtype = BooleanType() if kind == "boolean" else DoubleType()
        fields.append(StructField(field.name, dtype, field.nullable, field.metadata))
    return StructType(fields)


def _infer(spark: SparkSession, paths: Sequence[str], format: str) -> DataFrame:
    try:
        frame = spark.read.load(list(paths), format, mode="FAILFAST")
        _ = frame.schema  # Spark Connect infers it only now.
    except Exception as error:
        if format == "json" and "malformed" in str(error).lower():
            _refuse_broken_line(spark, paths)
        raise
    return frame


def _refuse_broken_line(spark: SparkSession, paths: Sequence[str]) -> None:
    """Spark's own report names no file."""
    lines = spark.read.text(list(paths), recursiveFileLookup=True).where(_NOT_JSON)
    for file, line in lines.selectExpr("_metadata.file_path", "left(value, 60)").take(1):
        raise BayesError(
            f"{redacted(unquote(file))} has a line that is not a whole JSON record: {line}\n"
            "Correct it. JSON is read as JSON Lines, with one object on each line."
        ) from None
