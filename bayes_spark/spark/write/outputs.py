"""Opens the destination that an output's address and format name, or writes a new table."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession

from bayes_spark.errors import BayesError
from bayes_spark.formats.detect import format_for_new, logged_format
from bayes_spark.spark.catalog import iceberg
from bayes_spark.spark.catalog.connectors import CONNECTORS
from bayes_spark.spark.catalog.metadata import exists, look_up
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.write.csv_output import CSV_OPTIONS, guard_formulas
from bayes_spark.spark.write.file_scores import FileScores
from bayes_spark.spark.write.table_scores import TableScores
from bayes_spark.storage.files import Folder, data_files, redacted
from bayes_spark.storage.places import check_place, refuse_overlap
from bayes_spark.storage.replacement import Replacement, not_ours

#: A run stages its scores there, checks them, and then publishes or discards them.
Destination = FileScores | TableScores


def open_destination(
    spark: SparkSession,
    uri: str,
    format: str | None,
    replacement: Replacement,
    sources: Sequence[str],
) -> Destination:
    if uri.startswith("sql:"):
        raise BayesError("A query cannot be written to. Give --output a path, or table:NAME.")
    if uri.startswith("table:"):
        return _in_catalog(spark, uri, format, replacement, sources)
    folder = open_folder(uri, spark)
    shown = redacted(folder.uri).removeprefix("file:")
    check_place(folder.uri, sources, replacement, lambda other: open_folder(other, spark))
    existing = logged_format(folder)
    format = _one_format(shown, existing, format)
    if format not in CONNECTORS:
        return FileScores(spark, folder, format, replacement)
    name = CONNECTORS[format].name_of(spark, folder.uri)
    if not exists(spark, name):
        _make_vacant(folder, shown, existing)
    return TableScores(spark, name, shown, format, replacement)


def _in_catalog(
    spark: SparkSession,
    uri: str,
    format: str | None,
    replacement: Replacement,
    sources: Sequence[str],
) -> Destination:
    name = uri.removeprefix("table:")
    iceberg.check_writable(spark, name)
    if table := look_up(spark, name):
        if not table.location:
            raise not_ours(uri)
        refuse_overlap(uri, table.location, sources)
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
    return TableScores(spark, name, uri, format, replacement)


def _one_format(shown: str, existing: str | None, given: str | None) -> str | None:
    if existing and given not in (None, existing):
        raise BayesError(
            f"{shown} is in {existing} format, not {given}. Nothing was changed. "
            "Leave --output-format out, or choose another --output."
        )
    return existing or given


def _make_vacant(folder: Folder, shown: str, existing: str | None) -> None:
    """A folder for a new table may hold only the unfinished log of a run that was killed."""
    files = (file for file in data_files(folder) if not file.startswith("metadata/"))
    if file := next(files, None):
        raise not_ours(shown, f" in this format, such as {file}")
    if folder.is_file() or existing == "iceberg" or any(data_files(folder, "_delta_log")):
        raise not_ours(shown)
    if existing == "delta":
        # With a log of no commits, Delta would neither read the table nor create it.
        folder.delete("_delta_log")


def write_new_table(frame: DataFrame, uri: str, format: str | None) -> None:
    try:
        _write_new(frame, uri, format)
    except Exception as error:
        if format not in CONNECTORS or "DATA_SOURCE_NOT_FOUND" not in str(error):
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
    writer = guard_formulas(frame).write.options(**CSV_OPTIONS) if format == "csv" else frame.write
    writer.save(folder.uri, format, "append" if folder.exists() else "error")
