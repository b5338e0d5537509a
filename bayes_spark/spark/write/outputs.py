"""Opens the destination that an output's address and format name, or writes a new table."""

from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession

from bayes_spark.errors import BayesError
from bayes_spark.formats.csv_output import as_text, flattened
from bayes_spark.formats.destination import Destination, Request
from bayes_spark.formats.detect import format_for_new, logged_format
from bayes_spark.formats.folder_scores import FolderScores
from bayes_spark.spark.catalog import iceberg
from bayes_spark.spark.catalog.connectors import CONNECTORS
from bayes_spark.spark.catalog.metadata import look_up
from bayes_spark.spark.failures import is_caused_by
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.write.scoring import CSV_OPTIONS, SparkEngine, frame_of, rows_of
from bayes_spark.spark.write.table_scores import TableScores
from bayes_spark.storage.files import redacted, shown
from bayes_spark.storage.replacement import not_ours


def open_destination(spark: SparkSession, uri: str, request: Request) -> Destination:
    if uri.startswith("sql:"):
        raise BayesError("A query cannot be written to. Give --output a path, or table:NAME.")
    if uri.startswith("table:"):
        return _in_catalog(spark, uri, request)
    folder = open_folder(uri, spark)
    format = _one_format(output := shown(folder.uri), logged_format(folder), request.format)
    if format not in CONNECTORS:
        return FolderScores(folder, SparkEngine(spark), request)
    name, request = CONNECTORS[format].name_of(spark, folder.uri), replace(request, format=format)
    return TableScores(spark, name, output, request, look_up(spark, name), folder)


def _in_catalog(spark: SparkSession, uri: str, request: Request) -> Destination:
    name, format = uri.removeprefix("table:"), request.format
    iceberg.check_writable(spark, name)
    if table := look_up(spark, name):
        if not table.location:
            raise not_ours(uri)
        format = _one_format(uri, table.provider, format)
    elif iceberg.owns_name(spark, name):
        format = _one_format(uri, "iceberg", format)
    format = format or str(spark.conf.get("spark.sql.sources.default")).lower()
    if table and format == "hive":
        raise BayesError(
            f"{uri} is a Hive table in a format that cannot hold scores. Nothing was changed. "
            "Create it STORED AS PARQUET or ORC, or choose another --output."
        )
    if not table and format not in ("parquet", "orc", *CONNECTORS):
        raise BayesError(
            f"A catalog table of scores cannot be {format}. Give --output-format parquet, orc, "
            "delta or iceberg, or write to a path."
        )
    return TableScores(spark, name, uri, replace(request, format=format), table)


def _one_format(output: str, existing: str | None, given: str | None) -> str | None:
    if existing and given not in (None, existing):
        raise BayesError(
            f"{output} is in {existing} format, not {given}. Nothing was changed. "
            "Leave --output-format out, or choose another --output."
        )
    return existing or given


def write_new_table(frame: DataFrame, uri: str, format: str | None) -> None:
    try:
        _write_new(frame, uri, format)
    except Exception as error:
        if format not in CONNECTORS or not is_caused_by(error, "DATA_SOURCE_NOT_FOUND"):
            raise
        raise BayesError(
            f"{redacted(uri)} needs the {format} connector, which this Spark session lacks. "
            f"Start Spark with the package and the settings in conf/{format}.conf."
        ) from None


def _write_new(frame: DataFrame, uri: str, format: str | None) -> None:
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
    writer = frame.write
    if format == "csv":
        cells = rows_of(frame).typed().then(flattened).then(as_text)
        writer = frame_of(cells).write.options(**CSV_OPTIONS)
    writer.save(folder.uri, format, "append" if folder.exists() else "error")
