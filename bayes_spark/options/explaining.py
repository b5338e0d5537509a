"""Which class an explanation is about, and under which priors."""

from dataclasses import dataclass
from typing import Any

from bayes_spark.options.declare import option
from bayes_spark.options.training import priors_option


@dataclass(frozen=True, kw_only=True)
class Explaining:
    positive: Any = option(
        None, "The class to give evidence for. Default: the prediction.", parse=lambda name: name
    )
    priors: str | dict[Any, float] | None = priors_option()
