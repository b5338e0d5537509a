"""What to ask a network, and how to answer."""

from dataclasses import dataclass
from typing import Any, Literal

from bayes_spark.options.declare import option


@dataclass(frozen=True, kw_only=True)
class Querying:
    given: dict[str, Any] = option({}, "The evidence, as variable=state.")
    samples: int | None = option(
        None, "Estimate the answer from this many samples. Default: exact.", at_least=1
    )
    sampler: Literal["likelihood-weighting", "rejection"] = option(
        "likelihood-weighting", "How samples take the evidence into account."
    )
    seed: int = option(0, "The same seed gives the same samples.", at_least=0)
