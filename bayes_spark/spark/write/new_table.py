"""Writes a table to a place that holds nothing yet."""

from pyspark.sql import DataFrame

from bayes_spark.errors import BayesError
from bayes_spark.formats.detect import format_for_new
from bayes_spark.spark.catalog.connectors import CONNECTORS
from bayes_spark.spark.write.csv_output import CSV_OPTIONS, guard_formulas
from bayes_spark.storage.files import open_folder, redacted


def write_new_table(frame: DataFrame, uri: str, format: str | None) -> None:
    try:
        _write(frame, uri, format)
    except Exception as error:
        if format not in CONNECTORS or "DATA_SOURCE_NOT_FOUND" not in str(error):
            raise
        raise BayesError(
            f"{redacted(uri)} needs the {format} connector, which this Spark session lacks. "
            f"Start Spark with the package and the settings in conf/{format}.conf."
        ) from None


def _write(frame: DataFrame, uri: str, format: str | None) -> None:
    spark = frame.sparkSession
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
    format = format or format_for_new(uri)
    if format == "iceberg":
        raise BayesError("An Iceberg table needs a catalog. Give --output table:catalog.db.name.")
    writer = guard_formulas(frame).write.options(**CSV_OPTIONS) if format == "csv" else frame.write
    writer.save(folder.uri, format, "append" if folder.exists() else "error")
