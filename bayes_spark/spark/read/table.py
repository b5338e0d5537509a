"""Opens an input: a path, a catalog table, a query or a DataFrame."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import Hints
from bayes_spark.formats.detect import detect_format, enclosing_tables, glob_root, logged_format
from bayes_spark.options.reading import Reading
from bayes_spark.spark.catalog.connectors import CONNECTORS
from bayes_spark.spark.catalog.metadata import Described, look_up
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.read.typed_files import read_typed
from bayes_spark.spark.sql import Scope, matches, scope_of
from bayes_spark.storage.files import Folder, data_files, expand_home, redacted
from bayes_spark.storage.partitions import folder_values


@dataclass(frozen=True)
class Table:
    """The rows to read.

    `origin` says where they came from, for a model or a summary to record. `locations` are the
    places read, which must not be written over. `scope` is the `partition` option.
    """

    frame: DataFrame
    partition_columns: tuple[str, ...]
    origin: dict[str, Any]
    locations: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    scope: Scope = field(default_factory=dict)


def read_table(
    spark: SparkSession,
    data: str | DataFrame,
    options: Reading,
    hints: Hints | None = None,
) -> Table:
    if not isinstance(data, str):
        table = _of_frame(data, "a DataFrame")
    elif data.startswith("sql:"):
        table = _of_frame(spark.sql(data.removeprefix("sql:")), redacted(data))
    elif data.startswith("table:"):
        table = _read_catalog(spark, data.removeprefix("table:"))
    else:
        table = _read_path(spark, expand_home(data), options, hints or Hints())

    frame, origin = table.frame, dict(table.origin)
    if scope := scope_of(frame, options.partition):
        frame, origin["partition"] = frame.where(matches(frame, scope)), scope
    if options.where:
        frame, origin["where"] = frame.where(options.where), options.where
    return replace(table, frame=frame, origin=origin, scope=scope)


def _of_frame(frame: DataFrame, name: str) -> Table:
    files = [unquote(file) for file in frame.inputFiles()]
    folders = tuple({file.rpartition("/")[0] for file in files})
    return Table(frame, _folder_keys(frame, files[:1]), {"input": name}, folders)


def _read_catalog(spark: SparkSession, name: str) -> Table:
    described = look_up(spark, name)
    if described and described.provider in CONNECTORS:
        return _read_snapshot(spark, described, f"table:{name}")
    table = _of_frame(spark.table(name), f"table:{name}")
    declared = described.partition_columns if described else ()
    return replace(table, partition_columns=declared or table.partition_columns)


def _read_snapshot(spark: SparkSession, table: Described, name: str) -> Table:
    frame, snapshot = CONNECTORS[table.provider].read(spark, table)
    origin = {"input": name, "format": table.provider, "snapshot": snapshot}
    return Table(frame, table.partition_columns, origin, (table.location,))


def _read_path(
    spark: SparkSession,
    uri: str,
    options: Reading,
    hints: Hints,
) -> Table:
    if not uri:
        raise BayesError("The input's address is empty. Give a path, table:NAME or sql:QUERY.")
    root = glob_root(uri)
    folder = open_folder(root, spark)
    if folder.exists() and root != uri and open_folder(uri, spark).exists():
        folder = open_folder(root := uri, spark)
    found = detect_format(folder, uri, options.format)
    address = folder.uri if root == uri else uri
    if found in CONNECTORS:
        described = look_up(spark, CONNECTORS[found].name_of(spark, address))
        if described is None:
            raise BayesError(
                f"{redacted(uri)} cannot be read as {found} by its path. If the table belongs to "
                "a catalog, give it as table:NAME. Choose rows with --partition, not by a pattern."
            )
        return _read_snapshot(spark, described, redacted(address).removeprefix("file:"))
    _refuse_part_of_a_table(spark, folder)
    notices: Sequence[str] = ()
    rejected = 0
    if found == "csv":
        from bayes_spark.spark.read.csv import read_csv

        frame, notices, rejected = read_csv(spark, address, options, hints)
    else:
        frame = read_typed(spark, address, found, options.partition, hints)
    first = next(data_files(folder), "")
    origin: dict[str, Any] = {"input": redacted(address).removeprefix("file:"), "format": found}
    if options.rejects:
        origin["rejected_rows"] = rejected
    return Table(frame, _folder_keys(frame, [first]), origin, (folder.uri,), tuple(notices))


def _refuse_part_of_a_table(spark: SparkSession, folder: Folder) -> None:
    for root in enclosing_tables(folder.uri):
        try:
            found = logged_format(open_folder(root, spark))
        except Exception:  # Access may be granted to this folder alone.
            continue
        if found:
            raise BayesError(
                f"{redacted(folder.uri)} is part of a table in {found} format, and may hold "
                f"deleted rows. Read {redacted(root)}, and choose rows with --partition."
            )


def _folder_keys(frame: DataFrame, files: Sequence[str]) -> tuple[str, ...]:
    """The frame's columns that name `key=value` folders above a file."""
    keys = [key for file in files for key in folder_values(posixpath.dirname(file))]
    return tuple(key for key in keys if key in frame.columns)
