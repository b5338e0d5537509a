"""Between instants and what the clocks of a zone show. Both are timestamps that name no zone."""

import re
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.parsing.dates import Dates
from bayes_spark.features.schema import ZONE
from bayes_spark.options.times import DAY

UTC = "UTC"
#: Zones change their offsets only between these two times, as far as their rules are known.
_FIRST, _LAST = (np.datetime64(year, "s").astype(np.int64) for year in ("1840", "2100"))


def with_own_zone(field: pa.Field, zone: str) -> pa.Field:
    return field.with_metadata({ZONE: zone}) if zone else field


def _fixed_offset(zone: str) -> pa.Scalar | None:
    """That of a zone such as +05:30, which older versions of Arrow cannot look up."""
    if not (found := re.fullmatch(r"([+-])([01]\d|2[0-3]):?([0-5]\d)", zone)):
        return None
    sign, hours, minutes = found.groups()
    return pa.scalar(int(sign + hours) * 3600 + int(sign + minutes) * 60, pa.duration("s"))


def wall_clock(instants: pa.Array, zone: str) -> pa.Array:
    if zone == UTC:
        return instants
    if (offset := _fixed_offset(zone)) is not None:
        return pc.add(instants.cast(pa.timestamp(instants.type.unit)), offset)
    try:
        return pc.local_timestamp(instants.cast(pa.timestamp(instants.type.unit, zone)))
    except pa.ArrowInvalid as error:
        raise BayesError(f'The time zone "{zone}" is unknown here ({error}).') from None


def as_written(times: pa.Array, dates: Dates, zone: str) -> pa.Array:
    """Times from text, where those with an offset are instants."""
    return pc.if_else(dates.zoned, wall_clock(times, zone or UTC), times)


def instants_of(clocks: pa.Array, zone: str) -> pa.Array:
    """A time that the clocks show twice is the earlier one."""
    if zone == UTC:
        return clocks
    if (offset := _fixed_offset(zone)) is not None:
        return pc.subtract(clocks, offset)
    zoned = pc.assume_timezone(clocks, zone, ambiguous="earliest", nonexistent="latest")
    return zoned.cast(clocks.type)


@cache
def offsets(zone: str) -> tuple[tuple[float, ...], np.ndarray]:
    """When the zone's clocks change, and how far they are ahead of UTC before, between and after.

    All are in seconds. An export looks an instant up in these, and so needs no engine's rules.
    """

    def ahead(seconds: np.ndarray) -> np.ndarray:
        clocks = wall_clock(pa.array(seconds, pa.timestamp("s")), zone)
        return clocks.cast(pa.int64()).to_numpy() - seconds

    days = np.arange(_FIRST, _LAST, DAY)
    before = days[:-1][np.diff(ahead(days)) != 0]
    old, after = ahead(before), before + DAY
    while (after - before > 1).any():
        middle = (before + after) // 2
        is_old = ahead(middle) == old
        before, after = np.where(is_old, middle, before), np.where(is_old, after, middle)
    return tuple(after.astype(float).tolist()), ahead(np.append(_FIRST, after)).astype(float)
