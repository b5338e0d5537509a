"""How the rows and their classes are spread over time, and where time ends."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.clock import CALENDAR, Clock, TimeSpellings, read_times, values_of
from bayes_spark.features.schema import Column
from bayes_spark.features.values import distinct
from bayes_spark.learn.columns.time import MAY_SPELL, spelt_as
from bayes_spark.options.times import DAY
from bayes_spark.stats.histogram import Histogram
from bayes_spark.stats.profile import Profile

_MOST_PERIODS = 400
#: Times are strays if they come after a gap of so many steps, with this share of the usual rows.
_GAP_STEPS, _FEW = 3.5, 0.1


@dataclass(frozen=True)
class Times:
    """A histogram for each spelling that a column's values fit. Dates have no `spellings`."""

    profile: Profile
    spellings: TimeSpellings | None = None

    def merge(self, other: "Times") -> "Times":
        shared = {n: own for n, own in self.profile.columns.items() if n in other.profile.columns}
        spellings = self.spellings and other.spellings and self.spellings.merge(other.spellings)
        return Times(replace(self.profile, columns=shared).merge(other.profile), spellings)

    def read(self, column: Column) -> tuple[Clock, Histogram] | None:
        """The column's times, if it has any."""
        with suppress(BayesError):  # It is unknown whether the day or the month comes first.
            if self.spellings and not column.time_spelling:
                column = spelt_as(column, self.spellings)
                if not column.time_spelling:
                    return None
            clock, columns = Clock.of(column), self.profile.columns
            found = columns.get(clock.spelling)
            if clock.spelling == CALENDAR:  # Text that reads alike in either order.
                found = next(iter(columns.values()), None)
            return (clock, found) if found and found.rows else None
        return None


@dataclass(frozen=True)
class CountTimes(Request[Times]):
    """The weight of each class by time or, unless `by_class`, the rows with a label or without."""

    column: str
    by_class: bool

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return (self.column,)

    def measure(self, rows: Rows) -> Times:
        if not self.by_class:
            rows = Rows(rows.batch, (0,), np.zeros(len(rows), np.intp), None)
        unlabelled, rows = len(rows) - len(rows.labelled), rows.labelled
        values, indices = values_of(rows.batch, self.column)
        if indices is None:
            values, indices = _distinct(values)
        spellings, names, seen = None, [CALENDAR], np.bincount(indices, None, len(values) + 1)
        if rows.batch.binding.kinds[self.column] in MAY_SPELL:
            spellings = TimeSpellings.of(values, seen[:-1])
            names = list(spellings.known)
        cells, size = rows, len(values) + 1
        if size * len(rows.classes) < len(rows):  # Each value of a class is then one heavy row.
            counts = rows.count(indices, size)
            labels, indices = counts.nonzero()
            cells = Rows(rows.batch, rows.classes, labels, counts[labels, indices])
        times = {name: np.append(read_times(values, name)[0], np.nan) for name in names}
        found = {
            name: replace(Histogram.of(cells, own[indices]), rows=int(seen[~np.isnan(own)].sum()))
            for name, own in times.items()
        }
        profile = Profile(rows.classes, cells.count(0, 1)[:, 0], len(rows), unlabelled, found)
        return Times(profile, spellings)


def _distinct(values: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """As `distinct`, without hashing a partition's one day, or timestamps that hardly repeat."""
    if len(values) and values.equals(pa.repeat(values[0], len(values))):
        return values[:1], np.zeros(len(values), np.intp)
    is_fine = len(values[:1000].unique()) > 900
    return (values, np.arange(len(values))) if is_fine else distinct(values)


def periods_of(found: Histogram, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
    """When each period that has rows starts, and its counts: (classes, periods). Strays have none.

    A period is a value where there are few, and else a day or an equal share of the span.
    """
    times, counts = found.values, found.counts
    if len(times) > _MOST_PERIODS:
        low, high = times[np.searchsorted(counts.sum(0).cumsum(), counts.sum() * np.r_[0.02, 0.98])]
        step = (high - low) / 50 or 1.0
        if not clock.is_counter and high - low >= 10 * DAY:
            step = DAY * np.ceil((high - low) / DAY / _MOST_PERIODS)
        _, starts = np.unique(times // step, return_index=True)
        times, counts = times[starts], np.add.reduceat(counts, starts, axis=1)
    real = times < first_stray(times, counts.sum(axis=0), clock.is_counter)
    return times[real], counts[:, real]


def latest(found: Histogram, clock: Clock) -> float:
    """The latest time that is no stray."""
    _, counts = periods_of(found, clock)
    last = np.searchsorted(found.counts.sum(axis=0).cumsum(), counts.sum() * (1 - 1e-12))
    return found.high if last >= len(found.keys) - 1 else float(found.values[last])


def first_stray(times: np.ndarray, rows: np.ndarray, is_counter: bool) -> float:
    """The first of these ascending times that is far ahead of the table, or infinity.

    After a gap come only a few rows, or else it lasts over a year and ends after today.
    """
    if len(times) < 2:
        return np.inf
    usual, gaps = rows @ rows / rows.sum(), np.diff(times)
    is_few = np.maximum.accumulate(rows[::-1])[::-1][1:] < _FEW * usual
    steps = gaps[~is_few]
    step = np.median(steps) if len(steps) else 1 if is_counter else DAY
    is_stray = is_few & (gaps > _GAP_STEPS * step)
    if not is_counter:
        is_stray |= (gaps > 370 * DAY) & (times[1:] > time.time() + 370 * DAY)
    return float(times[1:][is_stray].min(initial=np.inf))


def words_of(name: str) -> set[str]:
    """Those of a column's name, such as `customer` and `id` in `customerID`."""
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
