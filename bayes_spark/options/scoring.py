"""What a score holds, where it goes, and what stops it."""

from dataclasses import dataclass
from typing import Any, Literal

from bayes_spark.options.declare import option
from bayes_spark.options.training import parse_priors


@dataclass(frozen=True, kw_only=True)
class Scoring:
    keep_columns: tuple[str, ...] | None = option(
        None, "Input columns to copy to the output. Default: all. Partition columns always stay."
    )
    priors: str | dict[Any, float] | None = option(
        None, "class=probability pairs, or uniform, to replace the base rate.", parse=parse_priors
    )


@dataclass(frozen=True, kw_only=True)
class Writing:
    output_format: Literal["parquet", "orc", "csv", "delta", "iceberg"] | None = option(
        None, "The output's format. Default: that of the existing output, else parquet."
    )
    overwrite: bool = option(
        False, "Replace existing scores: those of --partition if given, else all of them."
    )


@dataclass(frozen=True, kw_only=True)
class Guards:
    max_unseen: float | None = option(
        None, "Stop if a column's share of unseen values is above this.", at_least=0
    )
    max_drift: float | None = option(
        None, "Stop if a column's population stability index is above this.", at_least=0
    )
    min_rows: int | None = option(None, "Stop if there are fewer rows than this.", at_least=0)
