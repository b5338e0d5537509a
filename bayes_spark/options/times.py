"""Lengths of time and time zones, as options give them."""

import math
import re
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

DAY = 86_400
#: "m" is left out, since it could be minutes or months.
_UNITS = {
    1.0: ("second", "sec", "s"),
    60.0: ("minute", "min"),
    3600.0: ("hour", "hr", "h"),
    1.0 * DAY: ("day", "d"),
    7.0 * DAY: ("week", "wk", "w"),
    365.25 / 12 * DAY: ("month", "mo"),
    365.25 * DAY: ("year", "yr", "y"),
}
_SECONDS = {
    name + plural: seconds
    for seconds, names in _UNITS.items()
    for name in names
    for plural in ("", "s" * (len(name) > 1))
}


@dataclass(frozen=True)
class Duration:
    """So many seconds or, if it has no unit, so many steps of a counter such as a week's number.

    `Clock.length` refuses the one that its column cannot measure. 0 and never suit any column.
    """

    amount: float
    has_unit: bool = True

    @classmethod
    def parse(cls, value: Any) -> "Duration":
        if isinstance(value, Duration):
            return value
        written = f"{value.total_seconds()}s" if isinstance(value, timedelta) else str(value)
        if (written := written.strip().lower()) in ("never", "none", "inf"):
            return cls(math.inf)
        found = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]*)", written)
        if not found or (found[2] and found[2] not in _SECONDS):
            raise ValueError("a length of time, such as 90s, 30min, 12h, 90d, 8w, 6mo or 1y")
        return cls(float(found[1]) * _SECONDS.get(found[2], 1), bool(found[2]))

    def __str__(self) -> str:
        """As `parse` reads it."""
        if self.amount == math.inf:
            return "never"
        whole = (unit for unit in ("d", "h", "min") if not self.amount % _SECONDS[unit])
        unit = next(whole, "s") if self.has_unit else ""
        return f"{self.amount / _SECONDS.get(unit, 1):.15g}{unit}"


def parse_half_life(value: Any) -> Duration:
    if not (duration := Duration.parse(value)).amount:
        raise ValueError("a time above 0, such as 12h, 90d, 8w or 1y, or never")
    return duration


def parse_delay(value: Any) -> Duration:
    if (duration := Duration.parse(value)).amount == math.inf:
        raise ValueError("a length of time, such as 12h, 30d or 6mo, or 0")
    return duration if duration.amount else Duration(0.0)


def zone_named(name: str) -> tzinfo | None:
    """Such as Europe/Berlin, UTC or +05:30."""
    return datetime.strptime(name, "%z").tzinfo if name.startswith(("+", "-")) else ZoneInfo(name)


def parse_zone(value: Any) -> str:
    try:
        zone = zone_named(str(value).strip())
    except (KeyError, ValueError, OSError):
        raise ValueError("a zone such as Europe/Berlin, UTC or +05:30") from None
    return str(zone).removeprefix("UTC") or "UTC"
