"""What stops an unattended run."""

from dataclasses import dataclass

from bayes_spark.options.declare import option


@dataclass(frozen=True, kw_only=True)
class Guards:
    max_unseen: float | None = option(
        None, "Stop if a column's share of unseen values is above this.", at_least=0
    )
    max_drift: float | None = option(
        None, "Stop if a column's population stability index is above this.", at_least=0
    )
    min_rows: int | None = option(None, "Stop if there are fewer rows than this.", at_least=0)
