"""The hour, weekday or month of a date or timestamp, as a feature."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from bayes_spark.features.batch import Batch
from bayes_spark.features.clock import UNMISTAKABLE, Clock, read_times
from bayes_spark.features.encoding import Feature
from bayes_spark.features.schema import NUMBERS, Kind
from bayes_spark.features.zones import offsets

Part = Literal["hour", "weekday", "month"]

_NAMES = {
    "hour": " ".join(f"{hour:02}:00-{hour:02}:59" for hour in range(24)),
    "weekday": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "month": "January February March April May June July August September October November "
    "December",
}


@dataclass(frozen=True)
class CalendarPart:
    """Codes count from midnight, Monday and January. Numbers that spell times have a `clock`."""

    column: str
    part: Part
    kind: Kind
    clock: Clock | None = None

    missing_code = 0

    @property
    def size(self) -> int:
        return len(self.states())

    @property
    def grouped(self) -> Feature:
        return self

    def encode(self, batch: Batch) -> np.ndarray:
        if self.clock:
            self.clock.times(batch)  # which refuses another unit
        return self.lookup(batch.numbers(self.column))

    def lookup(self, numbers: np.ndarray) -> np.ndarray:
        """Codes for the column's numbers: days since 1970 or, for a timestamp, seconds."""
        if self.clock:
            numbers, _ = read_times(pa.array(numbers), self.clock.spelling)
            changes, ahead = offsets(self.clock.zone)
            numbers = numbers + ahead[np.searchsorted(changes, numbers, "right")]
        present = np.isfinite(numbers)
        in_hours = numbers * 24 if self.kind == "date" else numbers / 3600
        hours = np.floor(np.where(present, in_hours, 0)).astype(np.int64)
        if self.part == "month":
            codes = hours.astype("datetime64[h]").astype("datetime64[M]").astype(np.int64) % 12
        else:
            # 1 January 1970 was a Thursday.
            codes = hours % 24 if self.part == "hour" else (hours // 24 + 3) % 7
        return ((codes + 1) * present).astype(np.uint8)

    def states(self) -> list[str]:
        return _NAMES[self.part].split()

    def translate(self, target: Feature) -> np.ndarray:
        assert target == self
        return np.arange(self.size + 1)


def calendar_parts(column: str, kind: Kind, clock: Clock | None = None) -> list[CalendarPart]:
    """Those that a column has. A number has them if it is that of the `clock`, and spells dates."""
    parts: list[Part] = ["hour", "weekday", "month"]
    if clock and clock.column == column and kind in NUMBERS and clock.spelling in UNMISTAKABLE:
        return [CalendarPart(column, p, kind, clock) for p in parts[clock.spelling == "YYYYMMDD" :]]
    own = {"date": parts[1:], "timestamp": parts}.get(kind, [])
    return [CalendarPart(column, part, kind) for part in own]
