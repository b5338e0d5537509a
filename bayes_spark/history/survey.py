"""What one pass shows of a table before features are derived from it. None of it is stored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.hashing import hash_rows
from bayes_spark.features.schema import Column
from bayes_spark.history.keys import key_hashes, plain_table, times_of
from bayes_spark.history.moments import Moments

_SOME_KEYS = 1024
_SOME_MOMENTS = 100_000


@dataclass(frozen=True)
class Extent:
    """Of the rows with a time, and then of those with a key too.

    `points` are some rows, to cut ranges by. `some_keys` are the lowest hashes. `latest` has the
    time of the last row of each key that was sought.
    """

    first: float
    last: float
    rows: int
    points: Moments
    some_keys: np.ndarray
    latest: np.ndarray

    def merge(self, other: "Extent") -> "Extent":
        return Extent(
            min(self.first, other.first),
            max(self.last, other.last),
            self.rows + other.rows,
            Moments.joined([self.points, other.points]),
            np.union1d(self.some_keys, other.some_keys)[:_SOME_KEYS],
            np.maximum(self.latest, other.latest),
        )


@dataclass(frozen=True)
class OfKey:
    key: Column
    clock: Column | None

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return [self.key.name, *([self.clock.name] if self.clock else [])]


@dataclass(frozen=True)
class Survey(OfKey, Request[Extent]):
    """Takes every `stride`-th row as a point. The `sought` hashes are in order."""

    stride: int
    sought: tuple[int, ...] = ()
    until: float = np.inf

    def measure(self, rows: Rows) -> Extent:
        (keys, is_given), times = key_hashes(rows.batch, self.key), times_of(rows.batch, self.clock)
        is_early = times <= self.until
        first, last = times[is_early].min(initial=np.inf), times[is_early].max(initial=-np.inf)
        is_known = is_given & is_early
        keys, times = keys[is_known], times[is_known]
        latest = np.full(len(sought := np.array(self.sought, np.uint64)), -np.inf)
        if len(sought):
            low = np.flatnonzero(keys <= sought[-1])
            places = np.searchsorted(sought, keys[low])
            is_sought = sought[places] == keys[low]
            np.maximum.at(latest, places[is_sought], times[low[is_sought]])
        points = Moments.of(keys[:: self.stride], times[:: self.stride])
        ordered = np.sort(keys)
        some = ordered[np.flatnonzero(ordered != np.roll(ordered, 1))[:_SOME_KEYS]]
        return Extent(first, last, len(keys), points, some if len(some) else keys[:1], latest)


@dataclass(frozen=True)
class Pace:
    """The whole past of the keys whose hashes are lowest, and the hours in which any row came."""

    moments: Moments
    hours: np.ndarray

    def merge(self, other: "Pace") -> "Pace":
        moments = Moments.joined([self.moments, other.moments])[:_SOME_MOMENTS]
        return Pace(moments, np.union1d(self.hours, other.hours))


@dataclass(frozen=True)
class MeasurePace(OfKey, Request[Pace]):
    """An `hour` is 1 for a counter."""

    until: float
    hour: float

    def measure(self, rows: Rows) -> Pace:
        (keys, is_given), times = key_hashes(rows.batch, self.key), times_of(rows.batch, self.clock)
        counts = is_given & (times <= self.until)
        moments = Moments.of(keys[counts], times[counts])[:_SOME_MOMENTS]
        return Pace(moments, np.unique(times[counts] // self.hour) * self.hour)


@dataclass(frozen=True)
class Drawn:
    """For each class, up to `size` rows: their hashes, which are the lowest, and their values."""

    size: int
    by_class: Mapping[Any, tuple[np.ndarray, pa.Table]]

    def merge(self, other: "Drawn") -> "Drawn":
        found = {**self.by_class, **other.by_class}
        for name in self.by_class.keys() & other.by_class.keys():
            hashes, tables = zip(self.by_class[name], other.by_class[name], strict=True)
            kept = np.argsort(joined := np.concatenate(hashes), kind="stable")[: self.size]
            found[name] = joined[kept], pa.concat_tables(tables).take(kept)
        return Drawn(self.size, found)

    def rows(self) -> tuple[pa.Table, np.ndarray]:
        """At most twice `size` rows, of which rare classes have more than their share, and the
        index of each one's class."""
        most = 2 * self.size // max(len(self.by_class), 2)
        tables = [self.by_class[name][1][:most] for name in sorted(self.by_class)]
        return pa.concat_tables(tables), np.repeat(range(len(tables)), list(map(len, tables)))


@dataclass(frozen=True)
class Draw(Request[Drawn]):
    """A sample of the rows up to a time. It depends on the values in `hashed`, not their order."""

    names: tuple[str, ...]
    hashed: tuple[str, ...]
    size: int
    clock: Column | None = None
    until: float = np.inf

    @property
    def columns(self) -> Iterable[str]:
        return self.names

    def measure(self, rows: Rows) -> Drawn:
        hashes, found = hash_rows(rows.batch, self.hashed), {}
        is_early = times_of(rows.batch, self.clock) <= self.until
        for index, name in enumerate(rows.classes):
            own = np.flatnonzero((rows.labels == index) & is_early)
            own = own[np.argsort(hashes[own])[: self.size]]
            found[name] = hashes[own], plain_table(rows.batch.take(own), self.names, raw=True)
        return Drawn(self.size, found)
