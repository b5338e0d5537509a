"""Which partitions an updated model keeps."""

from dataclasses import dataclass
from typing import Any

from bayes_spark.options.declare import option


@dataclass(frozen=True, kw_only=True)
class Updating:
    window: int | None = option(None, "Keep only this many partitions, the latest.", at_least=1)
    drop: dict[str, Any] = option({}, "Remove the partition with these key=value pairs.")
