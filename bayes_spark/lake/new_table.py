"""Writes a table to a place that holds nothing yet."""

from pyspark.sql import DataFrame

from bayes_spark.errors import BayesError
from bayes_spark.lake.csv_output import CSV_OPTIONS, guard_formulas
from bayes_spark.lake.files import open_folder, redacted


def write_new_table(frame: DataFrame, uri: str, format: str | None) -> None:
    spark, ending = frame.sparkSession, uri.rstrip("/").lower().rpartition(".")[2]
    taken = BayesError(f"{redacted(uri)} exists. Nothing was changed. Choose a new --output.")
    if uri.startswith("table:"):
        name = uri.removeprefix("table:")
        if spark.catalog.tableExists(name):
            raise taken
        frame.write.saveAsTable(name, format)
        return
    folder = open_folder(uri, spark)
    if folder.is_file() or folder.children():
        raise taken
    format = format or (ending if ending in ("csv", "orc") else "parquet")
    if format == "iceberg":
        raise BayesError("An Iceberg table needs a catalog. Give --output table:catalog.db.name.")
    options = {}
    if format == "csv":
        frame, options = guard_formulas(frame), CSV_OPTIONS
    frame.write.options(**options).save(
        folder.uri, format, "append" if folder.exists() else "error"
    )
