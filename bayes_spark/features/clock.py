"""When each row happened, and the ways in which a column may spell that."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch
from bayes_spark.features.notation import read_text
from bayes_spark.features.parsing.dates import calendar_days
from bayes_spark.features.parsing.forms import Form, has
from bayes_spark.features.schema import Column, Notation, kind_of
from bayes_spark.features.values import distinct, numbers, text
from bayes_spark.features.zones import UTC
from bayes_spark.options.times import DAY, Duration

#: Dates and timestamps, or text whose day and month cannot be taken for each other.
CALENDAR = "dates"
#: Numbers that only put rows in order, such as week 1, 2, 3.
COUNTER = "numbers"
ORDERS = {"dates with the day first": "dmy", "dates with the month first": "mdy"}
DIGITS = ("YYYYMMDD", "YYYYMMDDhh", "YYYYMMDDhhmm", "YYYYMMDDhhmmss")
A_SECOND = {
    f"epoch {prefix}seconds": 1000.0**power
    for power, prefix in enumerate(("", "milli", "micro", "nano"))
}
_MONTHS = {
    r"^(\d{4}[-/]\d\d?)$": r"\1-1",
    r"^(\d\d?)[-/](\d{4})$": r"\2-\1-1",
    r"^([A-Za-z]{3,9})[- ](\d{4})$": r"1 \1 \2",
}
#: The ways in which a column may spell its times. Its spelling is the first that fits.
SPELLINGS = (*ORDERS, *DIGITS, *A_SECOND, "months", "YYYYMM", COUNTER)
#: Those that could hardly be anything but times. 2026-03 may be a week, and 3 a shop.
UNMISTAKABLE = (CALENDAR, *ORDERS, *DIGITS, *A_SECOND)


def _at(*days: str) -> np.ndarray:
    return np.array(days, "datetime64[s]").astype(float)


_EARLIEST, LATEST, _END = _at("1678-01-01", "2099-12-30", "10000-01-02")
#: Where databases, spreadsheets and Unix start to count, which is what they write for "unknown".
_ORIGINS = _at("1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01")
#: The most that a zone's clocks differ from UTC.
ZONES_APART = 14 * 3600
#: Early 1973. A smaller number is no count of seconds since 1970.
_LEAST_EPOCH = 1e8


@dataclass(frozen=True)
class Clock:
    """The column that says when a row happened, and the way in which it spells that.

    `zone` is that of the hours and weekdays of a number since 1970.
    """

    column: str
    spelling: str = CALENDAR
    zone: str = UTC

    @classmethod
    def of(cls, column: Column) -> "Clock":
        is_calendar = column.kind in ("date", "timestamp", "string")
        spelling = column.time_spelling or (CALENDAR if is_calendar else COUNTER)
        zone = column.notation.zone if column.notation and spelling in A_SECOND else ""
        return cls(column.name, spelling, zone or UTC)

    @property
    def is_counter(self) -> bool:
        return self.spelling == COUNTER

    def times(self, batch: Batch) -> np.ndarray:
        """(rows,): seconds since 1970, or a counter's own numbers. NaN is a missing time."""
        return batch.derive(self, self._times)

    def length(self, duration: Duration, named_by: str) -> float:
        """The duration on the scale of `times`."""
        if duration.amount in (0, np.inf) or duration.has_unit != self.is_counter:
            return duration.amount
        if self.is_counter:
            raise BayesError(
                f'{named_by} is {duration}, and "{self.column}" holds plain numbers, whose unit is '
                "unknown. Give a number of its own steps, with no unit, or name a column of dates."
            )
        raise BayesError(
            f"{named_by} is {duration}, which has no unit. Give one, as in {duration}d."
        )

    def length_in_words(self, length: float) -> str:
        if self.is_counter:
            return f"{length:,.1f}"
        return f"{length / DAY:,.1f} days" if length >= DAY else f"{length / 3600:.2g} hours"

    def in_words(self, time: float) -> str:
        if self.is_counter:
            return f"{time:.15g}"
        return text(datetime(1970, 1, 1) + timedelta(seconds=round(time))).removesuffix(" 00:00:00")

    def _times(self, batch: Batch) -> np.ndarray:
        values, indices = values_of(batch, self.column)
        times, wrong = read_times(values, self.spelling)
        if wrong.any():
            raise BayesError(
                f'Column "{self.column}" held {self.spelling} in training, and holds '
                f'"{values[int(wrong.argmax())]}" here. Correct it, or train again.'
            )
        return times if indices is None else np.append(times, np.nan)[indices]


def values_of(batch: Batch, name: str) -> tuple[pa.Array, np.ndarray | None]:
    """What `read_times` takes of a column: for text, its distinct values and each row's index."""
    kind = batch.binding.kinds[name]
    if kind == "string":
        values, indices = distinct(batch.column(name))
        is_used = np.bincount(indices, minlength=len(values) + 1)[:-1] > 0
        return pc.if_else(is_used, values, None), indices
    if kind in ("date", "timestamp"):
        return batch.instants(name) if kind == "timestamp" else batch.column(name), None
    return pa.array(batch.numbers(name), from_pandas=True), None


def read_times(values: pa.Array, spelling: str) -> tuple[np.ndarray, np.ndarray]:
    """Each value's time, which is NaN for a placeholder, and where it is not spelt in this way."""
    kind = kind_of(values.type)
    if kind in ("date", "timestamp"):
        times, wrong = numbers(values) * (DAY if kind == "date" else 1), np.zeros(len(values), bool)
    elif kind == "string":
        times, wrong = _of_text(values.fill_null(""), spelling)
    else:
        times, wrong = _of_numbers(numbers(values), spelling)
    is_known = np.isfinite(times) & ~wrong
    if spelling != COUNTER:
        is_known &= (times > _EARLIEST) & (times < LATEST)
        early = np.flatnonzero(times <= ZONES_APART)
        is_known[early] &= (np.abs(times[early, None] - _ORIGINS) > ZONES_APART).all(axis=1)
    return np.where(is_known, times, np.nan), wrong


@dataclass(frozen=True)
class TimeSpellings:
    """`known` has the spellings that every value fits, and the rows to which each gives a time.

    `strays` has a value that defies each of the others. `unsure` is one whose day and month could
    be either way round.
    """

    known: dict[str, int]
    strays: dict[str, str]
    unsure: str
    rows: int

    @classmethod
    def of(cls, values: pa.Array, rows: np.ndarray | None = None) -> "TimeSpellings":
        """`rows` is the number that have each value, if not one."""
        rows = np.ones(len(values), int) if rows is None else rows
        times, strays = {}, {}
        for spelling in SPELLINGS:
            # Most spellings fail on the first few values.
            for some in (values[:64], values):
                found, wrong = read_times(some, spelling)
                if wrong.any():
                    strays[spelling] = str(pc.min(some.filter(pa.array(wrong))))[:100]
                    break
            else:
                times[spelling] = found
        day_first, month_first = (times.get(name, np.nan) for name in SPELLINGS[:2])
        unsure = np.flatnonzero(np.abs(day_first - month_first) > 0)
        known = {spelling: int(rows[~np.isnan(found)].sum()) for spelling, found in times.items()}
        given = int(rows[values.is_valid().to_numpy(zero_copy_only=False)].sum())
        return cls(known, strays, str(values[int(unsure[0])]) if len(unsure) else "", given)

    @property
    def fitting(self) -> list[str]:
        """Any large number is a time since 1970, but not if most are so late as to be unknown."""
        least = {name: self.rows / 2 if name.startswith("epoch") else 0 for name in self.known}
        return [name for name, rows in self.known.items() if rows > least[name]]

    def merge(self, other: "TimeSpellings") -> "TimeSpellings":
        known = {
            name: n + other.known[name] for name, n in self.known.items() if name in other.known
        }
        strays = other.strays | self.strays
        return TimeSpellings(known, strays, self.unsure or other.unsure, self.rows + other.rows)


def _of_text(values: pa.Array, spelling: str) -> tuple[np.ndarray, np.ndarray]:
    for month, its_first_day in _MONTHS.items() if spelling == "months" else ():
        values = pc.replace_substring_regex(values, month, its_first_day)
    cells = read_text(pc.replace_substring_regex(values, "^0000-00-00.*", ""), Notation())
    if spelling in (CALENDAR, "months", *ORDERS):
        order = ORDERS.get(spelling, "dmy")
        contrary = Form.MONTH_FIRST if order == "dmy" else Form.DAY_FIRST
        contrary = contrary if spelling in ORDERS else Form.UNSURE_SLASHES
        times, wrong = cells.dates.by_order[order] / 1e6, ~has(cells.flags, Form.DATE)
        # 12/31/9999 is a placeholder among dates of either order.
        wrong |= has(cells.flags, contrary) & (times < LATEST)
    else:
        times, wrong = _of_numbers(cells.numbers.by_mark["point"], spelling)
        wrong |= ~has(cells.flags, Form.NUMBER)
    is_missing = has(cells.flags, Form.MISSING, Form.NA, Form.DASH)
    return np.where(is_missing, np.nan, times), wrong & ~is_missing


def _of_numbers(values: np.ndarray, spelling: str) -> tuple[np.ndarray, np.ndarray]:
    if spelling == COUNTER:
        return values, np.zeros(len(values), bool)
    is_given = np.isfinite(values) & (values > 0)
    if spelling in A_SECOND:
        times = values / A_SECOND[spelling]
        fits = (times >= _LEAST_EPOCH) & (times < _END)
    elif spelling.startswith("YYYY"):
        times, fits = _of_digits(np.where(is_given, values, 0), len(spelling))
    else:
        times, fits = values, np.zeros(len(values), bool)
    return np.where(is_given, times, np.nan), is_given & ~fits


def _of_digits(values: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Numbers such as 20251224. Before 1899 only placeholders fit, and in 9999 anything does."""
    is_whole = (values % 1 == 0) & (values < 10.0**width)
    digits = np.where(is_whole, values, 0).astype(np.int64) * 10 ** (14 - width)
    year = digits // 10**10
    month, day, hour, minute, second = (digits // 100**place % 100 for place in range(4, -1, -1))
    days, fits = calendar_days(year, month, day + (width == 6))
    fits &= (hour < 24) & (minute < 60) & (second < 60)
    fits &= (year >= 1899) | np.isin(digits // 10**6, (1_01_01, 1753_01_01))
    times = days * float(DAY) + (hour * 60 + minute) * 60 + second
    return times, is_whole & (fits | (year == 9999))
