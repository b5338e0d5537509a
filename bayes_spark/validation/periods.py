"""Folds that go forward in time: runs of periods, each with about as many labelled rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_spark.engine.keyed import ByColumns
from bayes_spark.engine.plan import Plan, Request, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.clock import Clock
from bayes_spark.features.cuts import quantile_splits
from bayes_spark.features.keys import Partitioning, PartitionKey, says_when
from bayes_spark.features.values import text
from bayes_spark.limits import MAX_PERIODS
from bayes_spark.options.times import DAY
from bayes_spark.stats.histogram import Histogram


@dataclass(frozen=True)
class Ticks:
    """A period is a `step` of the clock, or with none each of its values."""

    clock: Clock
    step: int | None

    @property
    def columns(self) -> Iterable[str]:
        return (self.clock.column,)

    def places(self, rows: Rows) -> np.ndarray:
        times = self.clock.times(rows.batch)
        return np.floor(times / self.step) * self.step if self.step else times

    def name(self, place: float) -> str:
        return self.clock.in_words(place)


@dataclass(frozen=True)
class _Listed:
    """A period is one of these values of some columns, such as a year and a month."""

    columns: tuple[str, ...]
    periods: tuple[PartitionKey, ...]

    def places(self, rows: Rows) -> np.ndarray:
        keys, indices = ByColumns(self.columns).assign(rows)
        places = {period: place for place, period in enumerate(self.periods)}
        return np.array([places.get(key, np.nan) for key in keys], float)[indices]

    def name(self, place: float) -> str:
        return "/".join(map(text, self.periods[int(place)]))


@dataclass(frozen=True)
class ByTime:
    """The parts are the runs of periods that `cuts` divide, numbered from 0."""

    periods: Ticks | _Listed
    cuts: tuple[float, ...]
    names: tuple[str, ...]

    @property
    def columns(self) -> Iterable[str]:
        return self.periods.columns

    def assign(self, rows: Rows) -> tuple[list[Any], np.ndarray]:
        places = self.periods.places(rows)
        runs = np.searchsorted(self.cuts, places, "right") + 1
        return [None, *range(len(self.names))], runs * ~np.isnan(places)


@dataclass(frozen=True)
class _CountPeriods(Request[Histogram]):
    periods: Ticks | _Listed

    @property
    def columns(self) -> Iterable[str]:
        return self.periods.columns

    def measure(self, rows: Rows) -> Histogram:
        alike = Rows(rows.batch, (0,), np.zeros(len(rows), np.intp), None)
        return Histogram.of(alike, self.periods.places(rows))


@dataclass(frozen=True)
class _Keys:
    found: frozenset[PartitionKey]

    def __post_init__(self) -> None:
        if len(self.found) > MAX_PERIODS:
            raise BayesError(
                f"--time-column has at least {len(self.found):,} values, and the limit is "
                f"{MAX_PERIODS:,}. Name one column of dates, timestamps or numbers."
            )

    def merge(self, other: "_Keys") -> "_Keys":
        return _Keys(self.found | other.found)


@dataclass(frozen=True)
class _ListKeys(Request[_Keys]):
    names: tuple[str, ...]

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return self.names

    def measure(self, rows: Rows) -> _Keys:
        keys, _ = ByColumns(self.names).assign(rows)
        return _Keys(frozenset(key for key in keys if None not in key))


def by_clock(clock: Clock, folds: int) -> Plan[ByTime]:
    """A day in UTC is one period, unless there are too few days."""
    steps = [None] if clock.is_counter else [DAY, 1]
    return _runs([Ticks(clock, step) for step in steps], folds)


def by_keys(keys: Partitioning, folds: int) -> Plan[ByTime]:
    found = (yield from ask(_ListKeys(keys.names))).found
    for name, values in zip(keys.names, zip(*found, strict=True), strict=False):
        if not says_when(set(values)):
            raise BayesError(
                f'--time-column names "{name}", whose values, from "{min(values)}" to '
                f'"{max(values)}", have no known order. Give dates, timestamps or numbers.'
            )
    listed = _Listed(keys.names, tuple(keys.in_order(found, surely=True)))
    return (yield from _runs([listed], folds))


def _runs(choices: Sequence[Ticks | _Listed], folds: int) -> Plan[ByTime]:
    """One more run than folds, since the first is only trained on, of the first choice that can."""
    counted = yield [_CountPeriods(periods) for periods in choices]
    for periods, found in zip(choices, counted, strict=True):
        if len(found.keys) > folds:
            splits = list(quantile_splits(found.counts, folds + 1))
            cuts = found.values[splits].tolist()
            # Where periods are too many to count apart, a run is named up to the next one's start.
            lasts = cuts if found.shift else found.values[np.subtract(splits, 1)].tolist()
            spans = zip([found.low, *cuts], [*lasts, found.high], strict=True)
            names = (" to ".join(dict.fromkeys(map(periods.name, span))) for span in spans)
            return ByTime(periods, tuple(cuts), tuple(names))
    raise BayesError(
        f"{folds} folds forward in time need {folds + 1} periods with labelled rows, and "
        f"--time-column has {len(found.keys)}. Lower --folds, or read more partitions."
    )
