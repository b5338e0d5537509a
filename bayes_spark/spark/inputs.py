"""Plans an input on Spark: a path, a catalog table, a query or a DataFrame."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import Hints, Schema
from bayes_spark.features.zones import with_own_zone
from bayes_spark.formats.detect import locate
from bayes_spark.formats.folder import COLUMNAR
from bayes_spark.formats.footers import plan_scan, read_footers
from bayes_spark.formats.scan import Declined
from bayes_spark.options.reading import Reading
from bayes_spark.spark.catalog.connectors import CONNECTORS
from bayes_spark.spark.catalog.metadata import Described, look_up
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.paths import plan_path
from bayes_spark.spark.read.query_plans import files_behind
from bayes_spark.spark.read.routes import route_to
from bayes_spark.spark.runner import FrameInput, ScanInput, SparkInput
from bayes_spark.spark.sql import literal, matches, quoted, scope_of, session_zone
from bayes_spark.spark.types import arrow_schema
from bayes_spark.storage.files import redacted
from bayes_spark.storage.partitions import folder_values


def plan_on_spark(
    spark: SparkSession, data: str | DataFrame, options: Reading, hints: Hints
) -> SparkInput:
    if not isinstance(data, str):
        return _of_frame(_since(data, hints), options, {"input": "a DataFrame"})
    if data.startswith("sql:"):
        frame = _since(spark.sql(data.removeprefix("sql:")), hints)
        return _of_frame(frame, options, {"input": redacted(data)})
    if data.startswith("table:"):
        table = look_up(spark, name := data.removeprefix("table:"))
        if table and table.provider in CONNECTORS:
            return _of_snapshot(spark, table, options, hints, data)
        keys = table.partition_columns if table else ()
        return _of_frame(_since(spark.table(name), hints), options, {"input": data}, keys or None)
    found = locate(data, options.format, partial(open_folder, spark=spark))
    if found.format not in CONNECTORS:
        return plan_path(spark, found, options, hints)
    table = look_up(spark, CONNECTORS[found.format].name_of(spark, found.address))
    if table is None:
        raise BayesError(
            f"{redacted(data)} cannot be read as {found.format} by its path. If the table belongs "
            "to a catalog, give it as table:NAME. Choose rows with --partition, not by a pattern."
        )
    return _of_snapshot(spark, table, options, hints, found.origin["input"])


def plan_frame(frame: DataFrame, reader: str = "auto") -> SparkInput:
    """A scan of the frame's files where Spark shows that it has some, and else its rows."""
    spark, fields = frame.sparkSession, frame.schema.fields
    schema = Schema(arrow_schema(frame.schema), zone=session_zone(spark))
    if isinstance(listed := files_behind(frame), Declined):
        return FrameInput(spark, fields, frame, listed.reason, schema=schema)
    format, route = COLUMNAR[listed.format](), route_to(spark, listed.pieces, reader, False)
    if isinstance(footers := read_footers(format, route, listed.pieces), Declined):
        return FrameInput(spark, fields, frame, footers.reason, schema=schema)
    scan = plan_scan(format, footers, schema.arrow, listed.stored_as, listed.defaults)
    scan = scan.doubting({n: f'its files store "{n}" in several types' for n in scan.converted})
    scan = scan.doubting(listed.doubts)
    comparisons = listed.comparisons_for(scan)
    return ScanInput(
        spark, fields, scan, route, lambda _: frame, comparisons, schema=schema, gaps=scan.gaps
    )


def _of_snapshot(
    spark: SparkSession, table: Described, options: Reading, hints: Hints, name: str
) -> SparkInput:
    frame, snapshot = CONNECTORS[table.provider].read(spark, table)
    origin = {"input": name, "format": table.provider, "snapshot": snapshot}
    frame = _since(frame, hints)
    return _of_frame(frame, options, origin, table.partition_columns, (table.location,))


def _since(frame: DataFrame, hints: Hints) -> DataFrame:
    """Without the days that are not wanted, by a filter that a table can prune its files with."""
    for name, kind in frame.dtypes:
        first, is_whole = hints.since.get(name), kind in ("int", "bigint")
        if first and (is_whole or kind.startswith(("date", "timestamp", "string"))):
            first = first.replace("-", "") if is_whole else first
            later = f"{quoted(name)} >= {literal(first, kind)}"
            later += f" OR {quoted(name)} < {10 ** (len(first) - 1)}" * is_whole
            if kind == "string":
                later += f" OR {quoted(name)} NOT RLIKE '^{re.sub('[0-9]', '[0-9]', first)}$'"
            frame = frame.where(later)
    return frame


def _of_frame(
    frame: DataFrame,
    options: Reading,
    origin: dict[str, Any],
    keys: Sequence[str] | None = None,
    locations: tuple[str, ...] = (),
) -> SparkInput:
    is_table_format = bool(locations)
    if not locations and not frame.isStreaming:
        folders = [posixpath.dirname(unquote(file)) for file in frame.inputFiles()]
        locations = tuple(set(folders))
        if keys is None:
            keys = [
                key for own in folders[:1] for key in folder_values(own) if key in frame.columns
            ]
    if scope := scope_of(frame, options.partition):
        frame = frame.where(matches(frame, scope))
    opened = plan_frame(frame.where(options.where) if options.where else frame, options.reader)
    own, keys = opened.schema, keys or ()
    arrow = own.arrow
    times = [key for key in keys if key in own.fields and own.fields[key].kind == "timestamp"]
    if times and (is_table_format or not _are_plain_folders(frame, locations, times[0])):
        # Such a key is an instant, where a plain folder's name is what a clock showed.
        arrow = pa.schema(with_own_zone(f, own.zone * (f.name in times)) for f in arrow)
    schema = Schema(arrow, keys, own.notations, own.zone)
    return replace(opened, schema=schema, origin=origin, locations=locations, scope=scope)


def _are_plain_folders(frame: DataFrame, folders: Sequence[str], key: str) -> bool:
    """Delta keeps a log above its folders, and Iceberg writes an offset into their names."""
    folder = min(folders, default="")
    if "=" not in folder or "T" in (folder_values(folder).get(key) or ""):
        return not folder
    root = posixpath.dirname(folder.partition("=")[0])
    with suppress(Exception):  # The settings that open this storage may be the table's alone.
        return not open_folder(root, frame.sparkSession).exists("_delta_log")
    return True
