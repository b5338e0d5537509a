"""The settings of a session that change what Spark reads from a file."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.types import StructField

from bayes_spark.formats.parquet import calendar_doubts
from bayes_spark.formats.scan import Declined

_POSITIONAL = "orc.force.positional.evolution"
#: Settings that change the types which Spark gives to Parquet's, and their defaults.
_TYPE_SETTINGS = {
    "spark.sql.parquet.binaryAsString": "false",
    "spark.sql.parquet.inferTimestampNTZ.enabled": "true",
    "spark.sql.legacy.parquet.nanosAsLong": "false",
}
#: Settings that move Parquet's dates and times, and the values under which they do.
_TIME_SETTINGS = {
    "spark.sql.parquet.datetimeRebaseModeInRead": "legacy",
    "spark.sql.parquet.int96RebaseModeInRead": "legacy",
    "spark.sql.parquet.int96TimestampConversion": "true",
}


def is_classic(spark: SparkSession) -> bool:
    return getattr(spark, "_jvm", None) is not None


def hadoop_settings(spark: SparkSession) -> Any:
    """Those of Hadoop's own files, of `spark.hadoop.*` and of the session, in the JVM."""
    return spark._jsparkSession.sessionState().newHadoopConf()


def other_matching(
    spark: SparkSession, format: str, fields: Iterable[StructField] = ()
) -> Declined | None:
    """Declines where Spark finds columns in a file otherwise than by names, whatever their case."""
    if format != "csv" and _setting(spark, "spark.sql.caseSensitive") == "true":
        return Declined("spark.sql.caseSensitive is on")
    if is_positional(spark, format):
        return Declined(f"{_POSITIONAL} is on")
    # Delta turns this setting on for the whole session. It acts only on columns that have an id.
    has_ids = any("parquet.field.id" in field.json() for field in fields)
    if has_ids and _setting(spark, "spark.sql.parquet.fieldId.read.enabled") == "true":
        return Declined("Spark matches its columns by id")
    return None


def is_positional(spark: SparkSession, format: str) -> bool:
    return format == "orc" and _hadoop_setting(spark, _POSITIONAL).lower() == "true"


def filters_paths(spark: SparkSession) -> bool:
    """Whether Spark lists only some of a folder's files, as Hudi has it do."""
    return bool(_hadoop_setting(spark, "mapreduce.input.pathFilter.class"))


def retypes_parquet(spark: SparkSession) -> bool:
    return any(_setting(spark, key) != usual for key, usual in _TYPE_SETTINGS.items())


def session_doubts(spark: SparkSession, stored: pa.Schema) -> dict[str, str]:
    is_moved = any(_setting(spark, key) == value for key, value in _TIME_SETTINGS.items())
    return calendar_doubts(stored) if is_moved else {}


def _setting(spark: SparkSession, key: str) -> str:
    return str(spark.conf.get(key)).lower()


def _hadoop_setting(spark: SparkSession, key: str) -> str:
    if is_classic(spark):
        return hadoop_settings(spark).getTrimmed(key, "")
    return (spark.conf.get(key, None) or spark.conf.get(f"spark.hadoop.{key}", None) or "").strip()
