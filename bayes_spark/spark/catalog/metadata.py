"""What a catalog says about a table. Plain SQL, so it works on Spark Connect too."""

from collections import defaultdict
from dataclasses import dataclass

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from bayes_spark.spark.failures import is_caused_by
from bayes_spark.spark.sql import quoted

_SERDES = {"ParquetHiveSerDe": "parquet", "OrcSerde": "orc"}


@dataclass(frozen=True)
class Described:
    name: str  # as SQL takes it, quotes included
    provider: str  # "delta", "iceberg", "parquet"...; empty for a view
    location: str
    partition_columns: tuple[str, ...]  # without Iceberg's hidden ones, such as days(time)


def exists(spark: SparkSession, name: str) -> bool:
    try:
        return spark.catalog.tableExists(name)
    except AnalysisException as error:
        # Delta raises, where other catalogs answer no, for a path that holds no table.
        if name.startswith("delta.") and is_caused_by(error, "DELTA_MISSING_DELTA_TABLE"):
            return False
        raise


def look_up(spark: SparkSession, name: str) -> Described | None:
    """The table called `name`, or None if there is none."""
    if not exists(spark, name):
        return None
    sections: dict[str, dict[str, str]] = defaultdict(dict)
    heading = "columns"
    for key, value, _ in spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect():
        if key.startswith("# ") and not value:
            heading = key
        elif key:
            sections[heading][key] = value
    # The first heading is used when all partitions are plain columns, the second otherwise.
    listed = [*sections["# Partition Information"], *sections["# Partitioning"].values()]
    columns = {form: c for c in spark.table(name).columns for form in (c, quoted(c))}
    details = sections["# Detailed Table Information"]
    provider = details.get("Provider", "").lower()
    if provider == "hive":
        provider = _SERDES.get(details.get("Serde Library", "").rpartition(".")[2], provider)
    return Described(
        name=name,
        provider=provider,
        location=details.get("Location", ""),
        partition_columns=tuple(columns[entry] for entry in listed if entry in columns),
    )


def properties(spark: SparkSession, name: str) -> dict[str, str]:
    return {row[0]: row[1] for row in spark.sql(f"SHOW TBLPROPERTIES {name}").collect()}
