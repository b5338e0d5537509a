"""Which partitions an updated model keeps, and what stops it from learning one."""

from dataclasses import dataclass, fields
from typing import Any

from bayes_spark.options.declare import names, option
from bayes_spark.options.reading import CsvOptions
from bayes_spark.options.versions import Saving

#: Where an update puts its rejected rows is for that run alone to say.
REPEATED_CSV = tuple(field.name for field in fields(CsvOptions) if field.name != "rejects")


def parse_forget(value: Any) -> tuple[str, ...]:
    known = ("window", "where", *REPEATED_CSV)
    given = tuple(name.removeprefix("--").replace("-", "_") for name in names(value))
    if not set(given) <= set(known):
        raise ValueError("some of " + ", ".join(known).replace("_", "-"))
    return given


@dataclass(frozen=True, kw_only=True)
class Updating(Saving):
    window: int | None = option(
        None, "Keep only this many partitions, the latest. Default: as last given.", at_least=1
    )
    drop: dict[str, Any] = option({}, "Remove the partition with these key=value pairs.")
    forget: tuple[str, ...] = option(
        (), "Stop repeating these options: window, where, or a CSV option.", parse=parse_forget
    )
    max_loss_ratio: float | None = option(
        None,
        "Stop if the log loss on a new partition is above this many times the recent level.",
        at_least=1,
    )
