"""The features that a table might give, from a sample of its rows and without the label."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.features.recipe import Derived, Statistic
from bayes_spark.features.schema import NUMBERS, Column
from bayes_spark.features.values import distinct, text
from bayes_spark.history.moments import Moments
from bayes_spark.history.statistics import LOG_SCALE
from bayes_spark.options.times import DAY

#: So long that a window of N months holds N monthly rows, whichever months they are.
_MONTH = 31 * DAY
_UNITS = {"year": 365 * DAY, "month": _MONTH, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
_LADDER = (60, 600, 3600, 6 * 3600, *(DAY * days for days in (1, 3, 7, 30, 90, 365, 1095, 3650)))
_MONTHLY_LADDER = tuple(_MONTH * months for months in (1, 3, 6, 12, 24, 36))
_COUNTER_LADDER = tuple(4**power for power in range(20))
_WINDOWS = 4
#: The longest window need hold no more than about so many of a key's moments.
_ENOUGH_MOMENTS = 100
_MOST_VALUES = 8
#: A common value has this share of the rows, and so many rows and keys.
_COMMON_SHARE, _COMMON_ROWS = 0.01, 10
_ID = re.compile(r"(^|[_. ])(?i:id|key|uuid)$|[a-z](Id|ID)$")


def gaps_of(moments: Moments) -> np.ndarray:
    """The times between a key's consecutive moments."""
    return np.diff(moments.times)[moments.keys[1:] == moments.keys[:-1]]


def choose_windows(gaps: np.ndarray, span: float, is_counter: bool) -> tuple[float, ...]:
    """Round lengths, from one in which a key often has a row to one that holds most of its past."""
    months = gaps / (365.25 / 12 * DAY)
    is_monthly = len(gaps) and (np.abs(months - months.round().clip(1)) < 0.1).all()
    is_monthly = is_monthly and (gaps % (28 * DAY)).any()
    ladder = np.array(
        _COUNTER_LADDER if is_counter else _MONTHLY_LADDER if is_monthly else _LADDER, float
    )
    shortest, usual = (np.quantile(gaps, 0.25), gaps.mean()) if len(gaps) else (span, span)
    ends = np.searchsorted(
        ladder, [shortest, max(min(span / 2, _ENOUGH_MOMENTS * usual), shortest)]
    )
    rungs = np.linspace(ends[0], ends[1], _WINDOWS).round().astype(int).clip(max=len(ladder) - 1)
    return tuple(np.unique(ladder[rungs]).tolist())


def _unit(length: float, is_counter: bool) -> tuple[str, int]:
    if is_counter:
        return "step", 1
    return next(((name, size) for name, size in _UNITS.items() if not length % size), ("second", 1))


def _during(window: float, is_counter: bool) -> str:
    if window == math.inf:
        return ""
    name, size = _unit(window, is_counter)
    return (
        f" in the last {name}" if window == size else f" in the last {window / size:.15g} {name}s"
    )


def plain_name(words: str) -> str:
    """With nothing that an option's list, a struct's path or SQL would take for its own."""
    return " ".join(re.sub(r"[^\w%/+<>-]", " ", words).split())


@dataclass(frozen=True)
class Proposer:
    """`subject` names the rows, such as "payments". `keys` and `times` are the sample's."""

    subject: str
    windows: Sequence[float]
    gaps: np.ndarray
    is_counter: bool
    sample: Batch
    keys: np.ndarray
    times: np.ndarray

    def of_rows(self) -> Iterator[Derived]:
        for window in self.windows:
            name = self.subject if window < math.inf else f"number of {self.subject}"
            yield replace(self._derived("count", name, window), kind="integer")
        if self._recent < math.inf:
            unit, size = _unit(min(self.windows[0], DAY), self.is_counter)
            name = f"{unit}s since the latest of {self.subject}"
            yield Derived(plain_name(name), "since", self._recent, scale=size)

    def of_column(self, column: Column, own: Collection[str]) -> Iterator[Derived]:
        """`own` are the numbers that the main row has too."""
        if column.kind in ("string", "boolean") or column.role == "label":
            yield from self._of_values(column)
        elif column.kind in NUMBERS and not _ID.search(column.name):
            yield from self._of_numbers(column.name, column.name in own)

    @property
    def _owner(self) -> str:
        """The amount of "rows of this card" is that of "this card"."""
        return self.subject.removeprefix("rows of ")

    @property
    def _recent(self) -> float:
        """The shortest window in which nearly every row has a row before it."""
        needed = np.quantile(self.gaps, 0.98) if len(self.gaps) else math.inf
        return next((window for window in self.windows if window >= needed), self.windows[-1])

    def _derived(self, statistic: Statistic, words: str, window: float, *more: Any) -> Derived:
        during = "" if statistic in ("latest", "state") else _during(window, self.is_counter)
        return Derived(plain_name(words + during), statistic, window, *more)

    def _of_numbers(self, name: str, is_own: bool) -> Iterator[Derived]:
        numbers = self.sample.numbers(name)
        numbers, of = numbers[np.isfinite(numbers)], f"{name} of {self._owner}"
        if not len(numbers) or numbers.min() == numbers.max():
            return
        usual = np.quantile(np.abs(numbers[numbers != 0]), 0.99)
        scale = 10.0 ** np.clip(9 - math.ceil(math.log10(usual)), -290, 290)
        # Amounts differ by factors, and their logarithms are not swayed by a few huge ones.
        logs = bool((numbers > 0).mean() > 0.99)
        for window in self.windows:
            yield self._derived("mean", f"mean {of}", window, name, (), scale)
            yield self._derived("total", f"total {of}", window, name, (), scale)
        for window in self.windows[::-2] if is_own else ():
            own = name, (), LOG_SCALE if logs else scale / 100, logs  # Squares need the room.
            relation = "times the usual" if logs else "less the mean"
            words = f"{name} {'as ' * logs}{relation} of {self._owner}"
            yield self._derived("against", words, window, *own)
            words = f"{name} in deviations from the usual of {self._owner}"
            yield self._derived("deviation", words, window, *own)
        if self._recent < math.inf:
            yield self._derived("latest", f"latest {of}", self._recent, name, (), scale)

    def _of_values(self, column: Column) -> Iterator[Derived]:
        name, common = column.name, self._common(column.name)
        is_binary = len(self.sample.column(name).drop_null().unique()) <= 2
        for value in sorted(common)[1:][-1:] if is_binary and common[1:] else common:
            for window in self.windows:
                words = f"share of {self.subject} with {name} {text(value)[:60]}"
                yield self._derived("share", words, window, name, (value,))
        if common and self._recent < math.inf:
            words = f"latest {name} of {self._owner}"
            state = self._derived("state", words, self._recent, name, tuple(common))
            yield replace(state, kind="string")

    def _common(self, name: str) -> list[Any]:
        """Values of many rows and keys, early and late, so that none is a person's or a day's."""
        values, indices = distinct(self.sample.column(name))
        counts = np.bincount(indices, minlength=len(values) + 1)[:-1]
        least = max(_COMMON_SHARE * counts.sum(), _COMMON_ROWS)
        least_keys = min(_COMMON_ROWS, (len(np.unique(self.keys)) + 1) // 2)
        common, middle = [], np.median(self.times) if len(self.times) else 0
        for index in np.flatnonzero(counts >= least):
            times, keys = self.times[indices == index], self.keys[indices == index]
            is_lasting = times.min() < times.max() or not np.ptp(self.times)
            is_lasting &= times.max() >= middle
            if is_lasting and len(np.unique(keys)) >= least_keys:
                common.append((-counts[index], values[int(index)].as_py()))
        return [value for _, value in sorted(common)[:_MOST_VALUES]]
