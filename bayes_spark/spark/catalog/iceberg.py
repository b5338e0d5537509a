"""Apache Iceberg tables, through their Spark connector."""

import hashlib

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bayes_spark.errors import BayesError
from bayes_spark.spark.catalog.metadata import Described, properties
from bayes_spark.spark.sql import Scope, matches, quoted
from bayes_spark.storage.files import redacted

_CATALOG = "org.apache.iceberg.spark.SparkCatalog"


def name_of(spark: SparkSession, uri: str) -> str:
    """The name by which SQL knows the table at an absolute path.

    Spark replaces rows only in named tables, so this opens the parent folder as a Hadoop catalog.
    Spark keeps a catalog once it is loaded, which lets the settings be taken back at once.
    """
    parent, _, folder = uri.rstrip("/").rpartition("/")
    catalog = "bayes_spark_" + hashlib.sha256(parent.encode()).hexdigest()[:12]
    name = f"{catalog}.{quoted(folder)}"
    prefix = f"spark.sql.catalog.{catalog}"
    settings = {
        prefix: _CATALOG,
        f"{prefix}.type": "hadoop",
        f"{prefix}.warehouse": parent,
        f"{prefix}.cache-enabled": "false",
    }
    try:
        for key, value in settings.items():
            spark.conf.set(key, value)
        spark.catalog.tableExists(name)
    except Exception as error:
        if "plugin class" not in str(error):
            raise
        raise BayesError(
            f"{redacted(uri)} needs Iceberg's connector, which this Spark session lacks. "
            "Start Spark with the package shown in conf/iceberg.conf."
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


def replace_rows(table: Described, rows: DataFrame, scope: Scope) -> None:
    """Replace the rows in the scope, in one commit.

    Iceberg overwrites whole files only. If the scope names an ordinary column, the other rows of
    the partitions concerned are written again, and the commit fails if they changed meanwhile.
    """
    partitions = {key: value for key, value in scope.items() if key in table.partition_columns}
    in_partitions, options = F.expr(matches(rows, partitions)), {}
    if partitions != scope:
        old, snapshot = read(rows.sparkSession, table)
        rows = rows.unionByName(old.where(in_partitions & ~F.expr(matches(old, scope))))
        options = {"isolation-level": "serializable"}
        if snapshot:
            options["validate-from-snapshot-id"] = snapshot
    rows.writeTo(table.name).options(**options).overwrite(in_partitions)


def owns_name(spark: SparkSession, name: str) -> bool:
    """Whether a new table of this name would be in an Iceberg catalog."""
    first = name.partition(".")[0].strip("`")
    classes = (
        spark.conf.get(f"spark.sql.catalog.{catalog}", None)
        for catalog in (first, spark.catalog.currentCatalog())
    )
    return next(filter(None, classes), None) == _CATALOG
