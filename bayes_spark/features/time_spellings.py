"""Which spellings of time a column's values fit."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.clock import SPELLINGS, read_times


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
