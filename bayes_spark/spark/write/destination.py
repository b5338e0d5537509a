"""Where scores go. A run stages them, checks them, and then publishes or discards them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pyspark.sql import DataFrame

from bayes_spark.errors import BayesError
from bayes_spark.features.values import partition_name
from bayes_spark.spark.sql import Scope


@dataclass(frozen=True)
class Replacement:
    """The rows that a run replaces: those in `scope`, or all where that is empty.

    Unless `may_replace`, existing rows there are a reason to refuse. `types` are the SQL types
    of the input's columns.
    """

    partition_columns: tuple[str, ...]
    scope: Scope
    may_replace: bool
    types: dict[str, str]

    def refusal(self, output: str) -> BayesError:
        if scope := partition_name(self.scope):
            return BayesError(
                f"{output} has scores for {scope}. To replace all of them with the rows that "
                "pass --where, add --overwrite."
            )
        return BayesError(
            f"{output} has scores already. Name the rows to replace with --partition, "
            "or replace all of them with --overwrite."
        )

    def unrepeatable(self, reason: str) -> BayesError:
        return BayesError(
            f"A rerun would not find these scores under {partition_name(self.scope)}: {reason}. "
            "Nothing was changed. Choose the rows by another key, or leave --partition out."
        )


class Destination(Protocol):
    """Opening one refuses a place that holds anything but our scores."""

    def model_versions(self) -> list[str]:
        """The versions that gave the scores which would be replaced."""

    def stage(self, frame: DataFrame, classes: Sequence[str] = ()) -> None:
        """Compute the frame exactly once, into a place that readers do not see.

        `classes` are the keys of its `probabilities`, for a format that has no maps.
        """

    def publish(self, summaries: dict[str, Any]) -> None:
        """Replace the rows, and store each summary under its partition's `key=value,...` name."""

    def discard(self) -> None:
        """Remove what was staged, unless it has been committed."""


def model_versions(scores: DataFrame) -> list[str]:
    if "model_version" not in scores.columns:
        return []
    return sorted(row[0] for row in scores.select("model_version").distinct().collect())


def not_ours(output: str, sign: str = "") -> BayesError:
    return BayesError(
        f"{output} holds something other than bayes-spark's scores{sign}. "
        "Nothing was changed. Choose another --output."
    )


def misfit(
    output: str,
    faults: Sequence[str],
    remedy: str = "score everything again with --overwrite and no --partition",
) -> BayesError:
    return BayesError(
        f"These scores do not fit those in {output}: {'; '.join(faults)}. "
        f"Write to another output, or {remedy}."
    )
