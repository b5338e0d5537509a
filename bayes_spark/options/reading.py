"""Which rows to read, and how."""

from dataclasses import dataclass
from typing import Any, Literal

from bayes_spark.options.csv import CsvOptions
from bayes_spark.options.declare import option


@dataclass(frozen=True, kw_only=True)
class Reading(CsvOptions):
    where: str | None = option(None, "Read only the rows that pass this Spark SQL predicate.")
    partition: dict[str, Any] = option({}, "Read only the rows with these key=value pairs.")
    format: Literal["parquet", "orc", "json", "csv", "delta", "iceberg"] | None = option(
        None, "The input's format. Default: detected."
    )
    reader: Literal["auto", "spark"] = option(
        "auto", "spark reads through a DataFrame even where tasks could read the files directly."
    )
