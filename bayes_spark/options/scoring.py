"""What a score holds."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bayes_spark.options.costs import CostOptions, tables_option
from bayes_spark.options.declare import option
from bayes_spark.options.training import priors_option


def parse_probability(value: Any) -> float:
    with suppress(ValueError):
        if not isinstance(value, bool) and 0 <= float(value) <= 1:
            return float(value)
    raise ValueError("a probability from 0 to 1")


def parse_level(value: Any) -> float:
    with suppress(ValueError):
        if 0 < float(value) < 1:
            return float(value)
    raise ValueError("a level between 0 and 1, such as 0.9")


def parse_top(value: Any) -> float:
    with suppress(ValueError):
        is_share = str(value).endswith("%")
        top = float(str(value).removesuffix("%")) / (100 if is_share else 1)
        if 0 < top < 1 or (top >= 1 and top.is_integer() and not is_share):
            return top
    raise ValueError("a share between 0 and 1, such as 0.05, or a whole number of rows")


@dataclass(frozen=True, kw_only=True)
class Explaining:
    positive: Any = option(
        None,
        "The class to flag or give evidence for. Default: the model's positive class; for evidence "
        "alone, the decision under costs, training's --positive, or the prediction.",
    )
    priors: str | dict[Any, float] | None = priors_option()


@dataclass(frozen=True, kw_only=True)
class Flagging:
    threshold: float | None = option(
        None,
        "Flag the rows whose probability of --positive is at least this.",
        parse=parse_probability,
    )
    top: float | None = option(
        None,
        "Flag the rows most likely to be --positive: a share such as 0.05, or a count.",
        parse=parse_top,
    )


@dataclass(frozen=True, kw_only=True)
class Scoring(Flagging, Explaining, CostOptions):
    keep_columns: tuple[str, ...] | None = option(
        None, "Input columns to copy to the output. Default: all. Partition columns always stay."
    )
    reasons: int | None = option(
        None, "Give each row the N columns that most favour its class.", at_least=1
    )
    interval: float | None = option(
        None,
        "Add a credible interval of this level, such as 0.9, for the probability of the positive "
        "class, or with more classes of the prediction.",
        parse=parse_level,
    )
    reason_codes: str | dict[str, Any] | None = tables_option(
        "--reason-codes", "A TOML file that groups columns under a code and a text, for reasons."
    )
    points: bool = option(
        False, "Add the whole points of a model that was trained with --scorecard."
    )
    density: bool = option(False, "Add log P(row), which is low for an anomaly.")
    target: str | None = option(
        None, "Score this variable of a network, and not the label. --model may be a .bif file."
    )
