"""What a catalog says about a table. Plain SQL, so it works on Spark Connect too."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import Column, SparkSession


@dataclass(frozen=True)
class Described:
    name: str  # as SQL takes it, quotes included
    provider: str  # "delta", "iceberg", "parquet"...; empty for a view
    location: str
    partition_columns: tuple[str, ...]  # without Iceberg's hidden ones, such as days(time)


def quote(identifier: str) -> str:
    return "`" + identifier.replace("`", "``") + "`"


def describe(spark: SparkSession, name: str) -> Described | None:
    """The table called `name`, or None if there is none."""
    if not spark.catalog.tableExists(name):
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
    columns = {form: c for c in spark.table(name).columns for form in (c, quote(c))}
    details = sections["# Detailed Table Information"]
    return Described(
        name=name,
        provider=details.get("Provider", "").lower(),
        location=details.get("Location", ""),
        partition_columns=tuple(columns[entry] for entry in listed if entry in columns),
    )


def properties(spark: SparkSession, name: str) -> dict[str, str]:
    return {row[0]: row[1] for row in spark.sql(f"SHOW TBLPROPERTIES {name}").collect()}


def all_of(conditions: Iterable[Column]) -> Column:
    from pyspark.sql.functions import lit

    return reduce(lambda left, right: left & right, conditions, lit(True))
