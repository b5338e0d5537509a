"""How a model's derived columns are made from earlier rows and related tables."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from bayes_spark.features.schema import Column, Kind

#: `latest` is a mean over the rows of the latest time, and `state` their commonest value.
#: `against` and `deviation` compare the row's own number with the mean. `lent` is a plain copy.
Statistic = Literal[
    "count", "total", "mean", "share", "latest", "state", "since", "against", "deviation", "lent"
]


@dataclass(frozen=True)
class Derived:
    """A `statistic` of a `column` over the rows of the last `window`.

    `values` are the common values that are counted. Numbers are summed as whole multiples of
    1 / `scale`, after their logarithms are taken if `logs`. For `since`, `scale` is the unit.
    """

    name: str
    statistic: Statistic
    window: float = math.inf
    column: str = ""
    values: tuple[Any, ...] = ()
    scale: float = 1.0
    logs: bool = False
    kind: Kind = "float"


@dataclass(frozen=True)
class Source:
    """A table that rows are derived from, as training found it. `address` is "" if it had none.

    A time stands for a whole day if `grain` is "D", and a month if "M". The rows began at `start`,
    and never paused for longer than `lull`. If folders are named by date, `margins` are how much
    earlier and later than its folder's dates a row can be.
    """

    name: str
    address: str = ""
    clock: Column | None = None
    grain: str = ""
    start: float = 0.0
    lull: float = 0.0
    max_silence: float = math.inf
    folder_keys: tuple[str, ...] = ()
    margins: tuple[float, ...] = ()


@dataclass(frozen=True)
class Link:
    """The rows of `source` whose `on` is the main row's `key`, and are over `lag` older.

    `columns` are those of the source that are read. `matched` has pairs of a window and the share
    of training's keys that had a row in the last such window.
    """

    source: Source
    key: Column
    on: str
    columns: tuple[Column, ...] = ()
    derived: tuple[Derived, ...] = ()
    lag: float = 0.0
    matched: tuple[tuple[float, float], ...] = ()

    @property
    def lends(self) -> bool:
        """Whether the source has one row for each key."""
        return any(derived.statistic == "lent" for derived in self.derived)

    @property
    def reach(self) -> float:
        return self.lag + max(derived.window for derived in self.derived)


@dataclass(frozen=True)
class Recipe:
    """`clock` is the main table's, and `own` are its numbers that are compared with their past.

    `tables` are the names of all that training was given, whether or not they earned a place.
    """

    clock: Column | None
    links: tuple[Link, ...]
    own: tuple[Column, ...] = ()
    tables: tuple[str, ...] = ()

    @property
    def derived(self) -> dict[str, Derived]:
        return {derived.name: derived for link in self.links for derived in link.derived}

    @property
    def columns(self) -> tuple[Column, ...]:
        """Those that are read of a main row."""
        return (*self.own, *(link.key for link in self.links), *filter(None, [self.clock]))

    def renamed(self, names: Mapping[str, str]) -> "Recipe":
        links = (
            replace(link, derived=tuple(replace(d, name=names[d.name]) for d in link.derived))
            for link in self.links
        )
        return replace(self, links=tuple(links))

    def only(self, names: Collection[str]) -> "Recipe":
        """The recipe of these derived columns, which reads nothing else."""
        links, compared = [], set()
        for link in self.links:
            if kept := tuple(derived for derived in link.derived if derived.name in names):
                read = tuple(c for c in link.columns if any(d.column == c.name for d in kept))
                links.append(replace(link, derived=kept, columns=read))
                compared |= {d.column for d in kept if d.statistic in ("against", "deviation")}
        own = tuple(column for column in self.own if column.name in compared)
        return replace(self, links=tuple(links), own=own)
