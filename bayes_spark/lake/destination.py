"""Where scores go. A run stages them, checks them, and then publishes or discards them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pyspark.sql import DataFrame

from bayes_spark.lake.sql import Scope


@dataclass(frozen=True)
class Replacement:
    """The rows that a run replaces: those in `scope`, or all where that is empty.

    Unless `may_replace`, existing rows there are a reason to refuse.
    """

    partition_columns: tuple[str, ...]
    scope: Scope
    may_replace: bool


class Destination(Protocol):
    """Opening one refuses a place that holds anything but our scores."""

    def stage(self, frame: DataFrame, classes: Sequence[str] = ()) -> None:
        """Compute the frame exactly once, into a place that readers do not see.

        `classes` are the keys of its `probabilities`, for a format that has no maps.
        """

    def publish(self, summaries: dict[str, Any]) -> None:
        """Replace the rows, and store each summary under its partition's `key=value,...` name."""

    def discard(self) -> None:
        """Remove what was staged, unless it has been committed."""
