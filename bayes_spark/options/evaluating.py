"""What to measure a model by."""

from dataclasses import dataclass
from typing import Any

from bayes_spark.options.declare import option
from bayes_spark.options.training import parse_priors


@dataclass(frozen=True, kw_only=True)
class Judging:
    positive: Any = option(
        None,
        "The class that the areas, calibration and lift are about. Default, of two: the "
        "greater number or true, and otherwise the rarer in training.",
        parse=lambda value: value,
    )


@dataclass(frozen=True, kw_only=True)
class Evaluating(Judging):
    label: str | None = option(None, "The column of true classes. Default: as in training.")
    weight: str | None = option(
        None, 'A column of row weights, or "" for none. Default: as in training, if it is there.'
    )
    by: tuple[str, ...] = option((), "Also measure each value of these columns apart.")
    priors: str | dict[Any, float] | None = option(
        None, "class=probability pairs, or uniform, to replace the base rate.", parse=parse_priors
    )
