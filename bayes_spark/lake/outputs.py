"""Opens the destination that an output's address and format name."""

from pyspark.sql import SparkSession

from bayes_spark.errors import BayesError
from bayes_spark.lake.destination import Destination, Replacement
from bayes_spark.lake.file_scores import FileScores
from bayes_spark.lake.files import open_folder, redacted
from bayes_spark.lake.tables import Table


def open_destination(
    spark: SparkSession, uri: str, format: str | None, replacement: Replacement, source: Table
) -> Destination:
    folder = open_folder(uri, spark)
    target = _canonical(folder.uri)
    for location in map(_canonical, source.locations):
        if location.startswith(target) or target.startswith(location):
            raise BayesError(
                f"The output {redacted(uri)} is, holds or lies within the input. "
                "Nothing was changed. Choose a separate --output."
            )
    return FileScores(spark, folder, format, replacement)


def _canonical(uri: str) -> str:
    return uri.replace(":///", ":/").rstrip("/") + "/"
