"""Delta Lake tables, through their Spark connector."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bayes_spark.errors import BayesError
from bayes_spark.lake.described import Described, all_of, quote

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

MARKER = "_delta_log"


def name_of(spark: SparkSession, uri: str) -> str:
    """The name by which SQL knows the table at an absolute path."""
    if not spark.conf.get("spark.sql.catalog.spark_catalog", None) and not _on_databricks(spark):
        raise BayesError(
            f"{uri} is a Delta table, and this Spark session has no Delta connector. Start Spark "
            "with the package and the two settings shown in conf/delta.conf."
        )
    return f"delta.{quote(uri)}"


def _on_databricks(spark: SparkSession) -> bool:
    return bool(spark.conf.get("spark.databricks.clusterUsageTags.sparkVersion", None))


def read(spark: SparkSession, table: Described) -> tuple[DataFrame, str | None]:
    """The current rows, pinned so that later commits do not change them, and their version."""
    version = spark.sql(f"DESCRIBE HISTORY {table.name} LIMIT 1").collect()[0]["version"]
    return spark.read.option("versionAsOf", version).table(table.name), str(version)


def is_plain_parquet(file_format: Any) -> bool:
    """Whether a scan's JVM file format is Delta's, with columns stored under their own names.

    Deletion vectors need no check here: Delta plans them as a filter on the rows, which the
    direct source declines.
    """
    return (
        file_format.getClass().getName() == "org.apache.spark.sql.delta.DeltaParquetFileFormat"
        and file_format.columnMappingMode().name() == "none"
    )


def replace_rows(table: Described, rows: DataFrame, matches: Mapping[str, Column]) -> None:
    """In one commit, replace the rows that meet the condition on every column of `matches`."""
    rows.writeTo(table.name).overwrite(all_of(matches.values()))
