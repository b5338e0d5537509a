"""What stops an unattended run."""

from dataclasses import dataclass
from typing import Any

from bayes_spark.options.accepting import Accepting
from bayes_spark.options.declare import Topic, option


@dataclass(frozen=True, kw_only=True)
class Guards(Accepting):
    TOPIC = Topic.GUARDS
    max_unseen: float | None = option(
        None, "Stop if a column's share of unseen values is above this.", at_least=0
    )
    max_drift: float | None = option(
        None, "Stop if a column's population stability index is above this.", at_least=0
    )
    min_rows: int | None = option(None, "Stop if there are fewer rows than this.", at_least=0)
    max_missing: float | None = option(
        None, "Stop if a column's share of missing values has risen by more than this.", at_least=0
    )
    baseline: Any = option(
        None, "Measure drift against this fixed version, as M@VERSION. Default: the model itself."
    )


@dataclass(frozen=True, kw_only=True)
class ScoreGuards(Guards):
    TOPIC = Topic.GUARDS
    max_score_drift: float | None = option(
        None, "Stop if the population stability index of the scores is above this.", at_least=0
    )

    @property
    def are_given(self) -> bool:
        return self != ScoreGuards(accept=self.accept)
