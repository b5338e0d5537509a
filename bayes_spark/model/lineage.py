"""What a version hands to the next update. It is no part of the version's hash."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Lineage:
    """`where` is training's filter, and `csv` has the CSV options that were last given.

    `lacks` names the partitions that the version before a promotion had learned. `ancestors` are
    the versions that this one was built on since it was loaded or trained, and are not stored.

    Under a label delay, `latest` is the latest time that any run has met, and the rows up to
    `ripe_until` have been learned. None after that is in a partition before the day in `since`.
    """

    window: int | None = None
    where: str | None = None
    csv: Mapping[str, Any] = field(default_factory=dict)
    lacks: tuple[str, ...] = ()
    ancestors: tuple[str, ...] = ()
    latest: float | None = None
    ripe_until: float | None = None
    since: Mapping[str, str] = field(default_factory=dict)

    def stored(self) -> dict[str, Any]:
        given = {name: value for name, value in vars(self).items() if value or value == 0}
        return {name: value for name, value in given.items() if name != "ancestors"}

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Lineage":
        return cls(**{**stored, "lacks": tuple(stored.get("lacks", ()))})
