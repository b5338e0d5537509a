"""Apache Iceberg tables, through their Spark connector."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from bayes_spark.errors import BayesError
from bayes_spark.lake.described import Described, all_of, properties, quote

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

MARKER = "metadata"


def name_of(spark: SparkSession, uri: str) -> str:
    """The name by which SQL knows the table at an absolute path.

    Spark replaces rows only in named tables, so this opens the parent folder as a Hadoop catalog.
    Spark keeps a catalog once it is loaded, which lets the settings be taken back at once.
    """
    parent, _, folder = uri.rstrip("/").rpartition("/")
    catalog = "bayes_spark_" + hashlib.sha256(parent.encode()).hexdigest()[:12]
    name = f"{catalog}.{quote(folder)}"
    prefix = f"spark.sql.catalog.{catalog}"
    settings = {
        prefix: "org.apache.iceberg.spark.SparkCatalog",
        f"{prefix}.type": "hadoop",
        f"{prefix}.warehouse": parent,
        f"{prefix}.cache-enabled": "false",
    }
    try:
        for key, value in settings.items():
            spark.conf.set(key, value)
        spark.catalog.tableExists(name)
    except Exception as error:
        if "Cannot find catalog plugin class" not in str(error):
            raise
        raise BayesError(
            f"{uri} is an Iceberg table, and this Spark session has no Iceberg connector. Start "
            "Spark with the package shown in conf/iceberg.conf."
        ) from None
    finally:
        for key in settings:
            spark.conf.unset(key)
    return name


def read(spark: SparkSession, table: Described) -> tuple[DataFrame, str | None]:
    """The current rows, pinned so that later commits do not change them, and their snapshot id."""
    current = spark.table(table.name)
    snapshot = properties(spark, table.name).get("current-snapshot-id", "none")
    if snapshot == "none":
        return current.limit(0), None
    pinned = spark.read.option("versionAsOf", snapshot).table(table.name)
    if pinned.dtypes == current.dtypes:
        return pinned, snapshot
    # A snapshot is read with the columns of its time, and they have been altered since.
    # The newest metadata file holds today's columns, and never changes either.
    newest = spark.table(f"{table.name}.metadata_log_entries").collect()[-1]
    return spark.read.format("iceberg").load(newest["file"]), str(newest["latest_snapshot_id"])


def replace_rows(table: Described, rows: DataFrame, matches: Mapping[str, Column]) -> None:
    """In one commit, replace the rows that meet the condition on every column of `matches`.

    Iceberg overwrites whole files only. Under a condition on an ordinary column, the other rows
    of the partitions concerned are written again, and the commit fails if they changed meanwhile.
    """
    on_partitions = [match for name, match in matches.items() if name in table.partition_columns]
    partitions, options = all_of(on_partitions), {}
    if len(on_partitions) < len(matches):
        old, snapshot = read(rows.sparkSession, table)
        rows = rows.unionByName(old.where(partitions & ~all_of(matches.values())))
        options = {"isolation-level": "serializable"}
        if snapshot:
            options["validate-from-snapshot-id"] = snapshot
    rows.writeTo(table.name).options(**options).overwrite(partitions)
