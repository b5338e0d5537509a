"""Which partitions an updated model keeps, and what stops it from learning one."""

from dataclasses import dataclass
from typing import Any

from bayes_spark.options.declare import option
from bayes_spark.options.versions import Saving


@dataclass(frozen=True, kw_only=True)
class Updating(Saving):
    window: int | None = option(None, "Keep only this many partitions, the latest.", at_least=1)
    drop: dict[str, Any] = option({}, "Remove the partition with these key=value pairs.")
    max_loss_ratio: float | None = option(
        None,
        "Stop if the log loss on a new partition is above this many times the recent level.",
        at_least=1,
    )
