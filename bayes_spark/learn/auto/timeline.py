"""The sample in order of time, so that a term is judged on later rows than it was counted on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_spark.engine.rows import Rows
from bayes_spark.features.encoding import Feature
from bayes_spark.learn.auto.resolutions import is_many_valued
from bayes_spark.learn.weighting.sample import FittingSample
from bayes_spark.learn.weighting.weights import Observations
from bayes_spark.stats.counts import mutual_information

#: The shares of the rows at which each period after the first starts.
_STARTS = (0.25, 0.4, 0.55, 0.7, 0.8, 0.9)
#: So small a share of the rows, at either end, may have a time that stands for "unknown".
_ODD_TIMES = 0.002
_SEASONS = 24
#: The share of a feature's entropy that the season explains, past which it is a clock.
_CLOCK = 0.6


@dataclass(frozen=True)
class Timeline:
    """Each sample row's time and period."""

    times: np.ndarray
    periods: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray) -> "Timeline | None":
        """None unless some rows are later than others. A row with no time is among the oldest."""
        known = times[np.isfinite(times)]
        if not len(known):
            return None
        first, *starts, last = np.quantile(
            known, [_ODD_TIMES, *_STARTS, 1 - _ODD_TIMES], method="lower"
        )
        times = bounded(times, first, last)
        edges = np.unique([*starts, last] if starts[-1] == first else starts)
        periods = np.searchsorted(edges[edges > first], times, "right")
        return cls(times, periods) if periods.any() else None

    @property
    def span(self) -> float:
        return float(np.ptp(self.times))

    @cached_property
    def members(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.periods == p) for p in range(self.periods.max() + 1)]

    def spells(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` runs of about as many rows: the times that part them, and each row's."""
        cuts = np.unique(np.quantile(self.times, np.arange(1, count) / count, method="lower"))
        cuts = cuts[cuts > self.times.min()]
        return cuts, np.searchsorted(cuts, self.times, "right")

    @cached_property
    def seasons(self) -> np.ndarray:
        """Each row's among a few spells, within which rows may err together."""
        return self.spells(_SEASONS)[1]

    def is_clock(self, codes: np.ndarray) -> bool:
        """Whether the codes mostly say when a row happened, as a year does, or a month in a short
        history. Such a feature has been seen a few times, however many rows there are."""
        size = int(codes.max()) + 1
        cells = np.bincount(self.seasons * size + codes, minlength=(self.seasons.max() + 1) * size)
        counts = cells.reshape(-1, size)
        entropy = mutual_information(np.diag(counts.sum(axis=0)))
        return mutual_information(counts) > _CLOCK * entropy

    def judged(self, outcomes: Observations) -> Observations:
        """The rows that have an earlier period."""
        return replace(outcomes, weights=outcomes.weights * (self.periods > 0))

    def earlier(
        self, rows: Rows, cells: np.ndarray, size: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each period but the first: its rows, and the counts before it, (classes, size)."""
        shape = len(self.members), len(rows.classes), size
        places = (self.periods * shape[1] + rows.labels) * size + cells
        counts = np.bincount(places, rows.weights, np.prod(shape)).reshape(shape)
        return zip(self.members[1:], np.cumsum(counts[:-1], axis=0), strict=True)


def may_interact(view: Feature, fitting: FittingSample, timeline: Timeline | None) -> bool:
    """A clock in an interaction could only memorise what the other column once did."""
    if timeline is None or is_many_valued(view):
        return True
    return not timeline.is_clock(fitting.rows.batch.codes(view))


def bounded(times: np.ndarray, first: float, last: float) -> np.ndarray:
    return np.clip(np.nan_to_num(times, nan=first), first, last)
