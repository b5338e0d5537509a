"""The table formats that commit through a Spark connector of their own."""

from typing import Protocol

from pyspark.sql import DataFrame, SparkSession

from bayes_spark.spark.catalog import delta, iceberg
from bayes_spark.spark.catalog.metadata import Described
from bayes_spark.spark.sql import Scope


class Connector(Protocol):
    def name_of(self, spark: SparkSession, uri: str) -> str:
        """The name by which SQL knows the table at an absolute path."""

    def read(self, spark: SparkSession, table: Described) -> tuple[DataFrame, str | None]:
        """The current rows, which later commits do not change, and their snapshot's id."""

    def replace_rows(self, table: Described, rows: DataFrame, scope: Scope) -> None:
        """Replace the rows in the scope, or all where it is empty, in one commit."""


CONNECTORS: dict[str, Connector] = {"delta": delta, "iceberg": iceberg}
