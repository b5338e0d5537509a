"""What a score holds."""

from dataclasses import dataclass
from typing import Any

from bayes_spark.options.costs import CostOptions
from bayes_spark.options.declare import option
from bayes_spark.options.training import priors_option


@dataclass(frozen=True, kw_only=True)
class Explaining:
    positive: Any = option(
        None, "The class to give evidence for. Default: the prediction.", parse=lambda name: name
    )
    priors: str | dict[Any, float] | None = priors_option()


@dataclass(frozen=True, kw_only=True)
class Scoring(Explaining, CostOptions):
    keep_columns: tuple[str, ...] | None = option(
        None, "Input columns to copy to the output. Default: all. Partition columns always stay."
    )
    target: str | None = option(
        None, "Score this variable of a network, and not the label. --model may be a .bif file."
    )
    reasons: int | None = option(
        None, "Give each row the N columns that most favour its class.", at_least=1
    )
    density: bool = option(False, "Add log P(row), which is low for an anomaly.")
