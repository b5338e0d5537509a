"""Which of a table's partitions can hold the rows of a period."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.clock import Clock
from bayes_spark.features.recipe import Source
from bayes_spark.features.schema import Column, fold
from bayes_spark.history.keys import plain_table, times_of
from bayes_spark.options.times import DAY

_DATE = re.compile(r"((?:19|20)\d\d)-?(\d\d)(?:-?(\d\d)(?:[ T-]?\d\d.*)?)?")
_PARTS = ("year", "month", "day")


def span_of(values: list[Any], clock: Column) -> tuple[float, float] | None:
    """The period that a folder's values name: one date, or a year, a month and perhaps a day."""
    try:
        if Clock.of(clock).is_counter:
            return float(values[0]), float(values[0])
        found = _DATE.fullmatch(str(values[0])) if len(values) == 1 else None
        parts = filter(None, found.groups()) if found else values
        start = np.datetime64("-".join(f"{int(part):02}" for part in parts))
    except (TypeError, ValueError):
        return None
    first, end = np.array([start, start + 1]).astype("datetime64[s]").astype(float)
    return first, end


def dating_keys(keys: Iterable[str], clock: Column) -> list[tuple[str, ...]]:
    """The ways in which these partition columns might name a period."""
    by_name = {fold(key): key for key in keys}
    if Clock.of(clock).is_counter:
        return [(key,) for key in by_name.values() if key == clock.name]
    parts = [_PARTS[:size] for size in (3, 2) if by_name.keys() >= set(_PARTS[:size])]
    return [*(tuple(map(by_name.__getitem__, p)) for p in parts), *zip(by_name.values())]


@dataclass(frozen=True)
class Strays:
    """How much earlier and later than its folder's period any row is."""

    early: float = 0.0
    late: float = 0.0

    def merge(self, other: "Strays") -> "Strays":
        return Strays(max(self.early, other.early), max(self.late, other.late))

    @property
    def margins(self) -> tuple[float, ...]:
        """Rows may reach a folder late, but only a time zone puts them after its date."""
        if self.late > DAY or self.early > 366 * DAY:
            return ()
        return tuple(float(np.ceil(stray / DAY) * DAY) for stray in (2 * self.early, self.late))


@dataclass(frozen=True)
class FindStrays(Request[Strays]):
    keys: tuple[str, ...]
    clock: Column

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return (*self.keys, self.clock.name)

    def measure(self, rows: Rows) -> Strays:
        names, found = [str(place) for place in range(len(self.keys))], Strays()
        times = pa.array(times_of(rows.batch, self.clock), from_pandas=True)
        table = plain_table(rows.batch, self.keys).rename_columns(names).append_column("t", times)
        ends = table.drop_null().group_by(names).aggregate([("t", "min"), ("t", "max")])
        for folder in ends.to_pylist():
            span = span_of([folder[name] for name in names], self.clock) or (np.inf, -np.inf)
            found = found.merge(Strays(span[0] - folder["t_min"], folder["t_max"] - span[1]))
        return found


@dataclass(frozen=True)
class Period:
    """The rows of a source from `start` to `end` are wanted.

    `end` is on the main table's clocks, and the source's may be so far `ahead`.
    """

    source: Source
    start: float
    end: float
    ahead: float = 0.0

    def skips(self, partition: Mapping[str, Any]) -> bool:
        source, by_name = self.source, {fold(name): value for name, value in partition.items()}
        values = [by_name.get(fold(key)) for key in source.folder_keys]
        if not (source.clock and values and (span := span_of(values, source.clock))):
            return False
        early, late = source.margins
        return span[0] - early > self.end + self.ahead or (span[1] + late <= self.start != span[0])

    @property
    def since(self) -> dict[str, str]:
        """The first day that is wanted of each column, for tables that prune their own files."""
        clock, keys = self.source.clock, self.source.folder_keys
        if clock is None or Clock.of(clock).is_counter or not np.isfinite(self.start):
            return {}
        day = str(np.datetime64(int(self.start) - 2 * DAY, "s").astype("datetime64[D]"))
        dated = [clock.name] * (clock.kind in ("date", "timestamp"))
        return dict.fromkeys([*dated, *keys * (len(keys) == 1)], day)
