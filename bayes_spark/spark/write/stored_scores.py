"""Reads files of scores back, so that writing their rows again changes no value."""

from collections.abc import Iterable
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from bayes_spark.formats.detect import glob_escaped
from bayes_spark.spark.sql import Scope, matches
from bayes_spark.spark.write.csv_output import CSV_READ_OPTIONS, matches_written
from bayes_spark.storage.log import Entry


@dataclass(frozen=True)
class StoredScores:
    """`layout` gives the format, columns and partition columns of the files below `root`."""

    spark: SparkSession
    root: str
    layout: Entry

    def read(self, files: Iterable[str], schema: StructType | None = None) -> DataFrame:
        """Folders and CSV fields are read as text, whatever types their columns have now.

        Without a schema, Parquet and ORC give the columns of all the files.
        """
        format, folders = self.layout["format"], self.layout["partition_columns"]
        paths = [glob_escaped(f"{self.root}/{file}") for file in files]
        if format == "csv":
            fields = [StructField(name, StringType()) for name in self.layout["columns"]]
        elif schema is not None:
            fields = [StructField(f.name, StringType()) if f.name in folders else f for f in schema]
        else:
            return self.spark.read.load(paths, format, mergeSchema=True)
        reader = self.spark.read.options(basePath=self.root, **CSV_READ_OPTIONS)
        return reader.load(paths, format, StructType(fields))

    def matches(self, rows: DataFrame, scope: Scope) -> Column:
        """By the keys that the files hold. Their folders have decided for the others."""
        scope = {k: v for k, v in scope.items() if k not in self.layout["partition_columns"]}
        if self.layout["format"] == "csv":
            return F.expr(matches_written(self.layout["columns"], scope))
        return F.expr(matches(rows, {k: v for k, v in scope.items() if k in rows.columns}))
