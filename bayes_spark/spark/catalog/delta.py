"""Delta Lake tables, through their Spark connector."""

import logging
import re

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bayes_spark.errors import BayesError
from bayes_spark.spark.catalog.metadata import Described
from bayes_spark.spark.failures import is_caused_by
from bayes_spark.spark.sql import Scope, matches, quoted
from bayes_spark.storage.files import redacted

log = logging.getLogger("bayes_spark")

#: Databricks' conditions.
_NO_TIME_TRAVEL = ("ROW_LEVEL_SECURITY_FEATURE_NOT_SUPPORTED", "COLUMN_MASKS_FEATURE_NOT_SUPPORTED")
_SIGNS_OF_A_CONNECTOR = (
    "spark.sql.catalog.spark_catalog",
    "spark.databricks.clusterUsageTags.sparkVersion",
)


def name_of(spark: SparkSession, uri: str) -> str:
    """The name by which SQL knows the table at an absolute path."""
    if not any(spark.conf.get(key, None) not in (None, "builtin") for key in _SIGNS_OF_A_CONNECTOR):
        raise BayesError(
            f"{redacted(uri)} needs Delta Lake's connector, which this Spark session lacks. "
            "Start Spark with the package and the two settings in conf/delta.conf."
        )
    return f"delta.{quoted(uri)}"


def read(spark: SparkSession, table: Described) -> tuple[DataFrame, str | None]:
    """The current rows, pinned so that later commits do not change them, and their version."""
    try:
        version = spark.sql(f"DESCRIBE HISTORY {table.name} LIMIT 1").collect()[0]["version"]
        pinned = spark.read.option("versionAsOf", version).table(table.name)
        _ = pinned.schema  # Spark Connect resolves it only now.
        return pinned, str(version)
    except Exception as error:
        if not is_caused_by(error, *_NO_TIME_TRAVEL):
            raise
    log.info("%s has a row filter or a column mask, so its version cannot be pinned.", table.name)
    return spark.table(table.name), None


def replace_rows(table: Described, rows: DataFrame, scope: Scope) -> None:
    """Replace the rows in the scope, in one commit."""
    # Under the session's "dynamic", Delta would keep the partitions that the new rows lack.
    writer = rows.writeTo(table.name).option("partitionOverwriteMode", "static")
    writer.overwrite(F.expr(matches(rows, scope)))


def properties_for(rows: DataFrame) -> dict[str, str]:
    """What a new table needs. Delta takes a name such as `net income` only under column mapping."""
    names = re.findall(r'"name":"((?:[^"\\]|\\.)*)"', rows.schema.json())
    is_odd = any(re.search(r"[ ,;{}()=]|\\[nt]", name) for name in names)
    return {"delta.columnMapping.mode": "name"} if is_odd else {}
