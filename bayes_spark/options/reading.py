"""Which rows to read, and how."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from bayes_spark.options.declare import Topic, names, option
from bayes_spark.options.history import Related, parse_related


def _by_column(value: Any) -> dict[str, tuple[str, ...]]:
    """Null values by column, where "*" is every column."""
    if isinstance(value, Mapping):
        each = {str(name): [own] if isinstance(own, Real) else own for name, own in value.items()}
        return {name: names(own) for name, own in each.items()}
    found, column = dict[str, tuple[str, ...]](), "*"
    for marker in names(value):
        if "=" in marker.strip("="):
            column, marker = map(str.strip, marker.split("=", 1))
        found[column] = (*found.get(column, ()), marker)
    return found or {"*": ()}


@dataclass(frozen=True, kw_only=True)
class CsvOptions:
    TOPIC = Topic.CSV
    columns: tuple[str, ...] = option((), "Column names, for a CSV file without a header.")
    header_row: int | None = option(None, "Row of a CSV file's header, from 1. Default: detected.")
    separator: str | None = option(
        None, "CSV field separator: one character, or tab. Default: detected."
    )
    encoding: str | None = option(None, "CSV text encoding, such as cp1250. Default: detected.")
    decimal: Literal["point", "comma"] | None = option(
        None, "Decimal mark in text, which settles 1.234 and 1,234. Default: detected."
    )
    date_order: Literal["dmy", "mdy"] | None = option(
        None, "Order of day and month in dates such as 01/02/2026. Default: detected."
    )
    null_values: dict[str, tuple[str, ...]] | None = option(
        None,
        "Values that mean missing, in place of ?, NA, N/A, NULL and their kin. Those after "
        "COLUMN= are for that column alone, as in unknown,age=-1,-9.",
        parse=_by_column,
    )
    rejects: str | None = option(
        None, "Folder that receives unreadable CSV rows, which otherwise stop the run."
    )


@dataclass(frozen=True, kw_only=True)
class RowOptions:
    TOPIC = Topic.ROWS
    partition: dict[str, Any] = option({}, "Read only the rows with these key=value pairs.")
    where: str | None = option(None, "Read only the rows that pass this Spark SQL predicate.")


@dataclass(frozen=True, kw_only=True)
class Relating:
    TOPIC = Topic.HISTORY
    related: dict[str, Related] = option(
        {},
        "A table to derive features from, as NAME=INPUT:KEY or NAME=INPUT:KEY:TIME. After "
        "training, NAME=INPUT says where it is now.",
        parse=parse_related,
    )


@dataclass(frozen=True, kw_only=True)
class Reading(RowOptions, Relating, CsvOptions):
    TOPIC = Topic.READING
    format: Literal["parquet", "orc", "json", "csv", "delta", "iceberg"] | None = option(
        None, "The input's format. Default: detected."
    )
    allow_missing: tuple[str, ...] = option(
        (), "Go on if the input lacks these columns of the model, and take them as unknown."
    )
    engine: Literal["auto", "local", "spark"] = option(
        "auto", "local runs on threads with no JVM; auto takes it for small local files."
    )
    reader: Literal["auto", "bytes", "spark"] = option(
        "auto",
        "How Spark's tasks get the rows. With bytes, Spark fetches each file and pyarrow parses "
        "it; spark reads through a DataFrame.",
    )
