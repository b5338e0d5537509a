"""Dates and times as they are written. Where day and month could swap, both readings are kept."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.parsing.forms import Form, flag, matches

_MONTHS = [
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
]
_MONTH_NAMES = [*_MONTHS, *(month[:3] for month in _MONTHS), *(month[:4] for month in _MONTHS)]
_DAY, _NAME, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<name>[a-z]{3,9})\.?", r"(?P<y>\d{4})"
_ANY_YEAR = r"(?P<y>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:[t:]|,? +)(?P<h>\d\d?)[:.](?P<min>\d\d)(?:[:.](?P<s>\d\d)(?:[.,](?P<part>\d{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|(?P<sign>[-+])(?P<zh>\d\d):?(?P<zm>\d\d)?)?)?"
)
# Each layout, and the flag of its dates whose day and month could be either way round.
_LAYOUTS = (
    (rf"{_YEAR}[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)", None),
    (rf"{_DAY}\.?[- /]?{_NAME},?[- /]?{_ANY_YEAR}", None),
    (rf"{_NAME} {_DAY},? {_YEAR}", None),
    (rf"(?P<d>\d\d?)/(?P<m>\d\d?)/{_ANY_YEAR}", Form.UNSURE_SLASHES),
    (rf"(?P<d>\d\d?)-(?P<m>\d\d?)-{_YEAR}", Form.UNSURE_SLASHES),
    (rf"(?P<d>\d\d?)\.(?P<m>\d\d?)\.{_YEAR}", Form.UNSURE_DOTS),
)
MICROS_A_DAY = 86_400_000_000


@dataclass(frozen=True)
class Dates:
    """Arrays with one entry for each text."""

    flags: np.ndarray
    by_order: dict[str, np.ndarray]  # microseconds since 1970 under "dmy", and under "mdy"
    zoned: np.ndarray  # where those are in UTC, and not on the local clock


def read_dates(text: pa.Array, candidates: np.ndarray) -> Dates:
    size = len(text)
    orders = {order: np.zeros(size, np.int64) for order in ("dmy", "mdy")}
    dates = Dates(np.zeros(size, np.uint32), orders, np.zeros(size, bool))
    at = np.flatnonzero(candidates)
    at = at[matches(text.take(at), r"(?:\d{1,4}[-/. A-Za-z]|[A-Za-z]{3,9}\.? \d).{3,40}")]
    for layout, unsure in _LAYOUTS:
        if not len(at):
            break
        lower = pc.ascii_lower(text.take(at))
        fits = matches(lower, layout + _TIME)
        if fits.any():
            parts = pc.extract_regex(lower.filter(pa.array(fits)), f"^{layout}{_TIME}$")
            _record(dates, at[fits], parts, unsure)
            at = at[~fits]
    return dates


def _record(dates: Dates, at: np.ndarray, parts: pa.StructArray, unsure: Form | None) -> None:
    year, day = _integers(parts.field("y")), _integers(parts.field("d"))
    short = matches(parts.field("y"), r"\d\d")
    year = year + short * np.where(year < 69, 2000, 1900)  # as POSIX reads two digits
    if parts.type.get_field_index("name") >= 0:
        position = pc.index_in(parts.field("name"), pa.array(_MONTH_NAMES)).fill_null(-1).to_numpy()
        month = np.where(position < 0, 0, position % 12 + 1)
    else:
        month = _integers(parts.field("m"))
    written, written_valid = calendar_days(year, month, day)
    swapped, swapped_valid = calendar_days(year, day, month) if unsure else (written, written_valid)
    clock, clock_valid = _clock(parts)
    zoned = ~matches(parts.field("zone"), "")
    valid = (written_valid | swapped_valid) & clock_valid
    flags = flag(Form.DATE, valid) | flag(Form.TIME, valid & (zoned | (clock != 0)))
    if unsure:
        flags |= flag(Form.DAY_FIRST, valid & ~swapped_valid)
        flags |= flag(Form.MONTH_FIRST, valid & ~written_valid)
        flags |= flag(unsure, valid & written_valid & swapped_valid & (day != month))
    dates.flags[at], dates.zoned[at] = flags, zoned
    dates.by_order["dmy"][at] = np.where(written_valid, written, swapped) * MICROS_A_DAY + clock
    dates.by_order["mdy"][at] = np.where(swapped_valid, swapped, written) * MICROS_A_DAY + clock


def calendar_days(
    year: np.ndarray, month: np.ndarray, day: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Days since 1970, and where the calendar has such a day."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = (year > 0) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return days.astype(np.int64), valid


def _clock(parts: pa.StructArray) -> tuple[np.ndarray, np.ndarray]:
    """Microseconds since midnight less the zone's offset, and where a clock can show that."""
    hour, minute, second, zone_hour, zone_minute = (
        _integers(parts.field(name)) for name in ("h", "min", "s", "zh", "zm")
    )
    twelve_hour = ~matches(parts.field("half"), "")
    valid = (hour < np.where(twelve_hour, 13, 24)) & (minute < 60) & (second < 60)
    hour = np.where(twelve_hour, hour % 12 + 12 * matches(parts.field("half"), "pm"), hour)
    offset = (zone_hour * 60 + zone_minute) * np.where(matches(parts.field("sign"), "-"), -1, 1)
    micros = _integers(pc.utf8_rpad(parts.field("part"), 9, "0")) // 1000
    return ((hour * 60 + minute - offset) * 60 + second) * 1_000_000 + micros, valid


def _integers(digits: pa.Array) -> np.ndarray:
    return pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()
