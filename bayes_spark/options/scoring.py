"""What a score holds."""

from dataclasses import dataclass
from typing import Any

from bayes_spark.options.declare import option
from bayes_spark.options.training import parse_priors


@dataclass(frozen=True, kw_only=True)
class Scoring:
    keep_columns: tuple[str, ...] | None = option(
        None, "Input columns to copy to the output. Default: all. Partition columns always stay."
    )
    target: str | None = option(
        None, "Score this variable of a network, and not the label. --model may be a .bif file."
    )
    priors: str | dict[Any, float] | None = option(
        None, "class=probability pairs, or uniform, to replace the base rate.", parse=parse_priors
    )
