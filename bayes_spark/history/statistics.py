"""Each derived statistic, as the tallies that it sums and a formula of those sums."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.batch import Batch
from bayes_spark.features.recipe import Derived
from bayes_spark.features.values import distinct, text

#: A number is capped at so many units, which is a million times its column's usual size or more.
_MOST_UNITS = 2.0**50
#: Logarithms are summed to this precision. Any finer, and a busy key's squares would overflow.
LOG_SCALE = 1e7
#: Scaled numbers have nine digits, and their squares keep twelve.
_SQUARE_UNIT = 1e6
#: The `state` of a key whose latest value is not among the common ones.
OTHER = "(another value)"


class Tally(NamedTuple):
    """A whole number for each row: 1, whether it has the `value`, or a `power` of its number."""

    column: str = ""
    value: Any = None
    power: int = 0
    scale: float = 1.0
    logs: bool = False

    def of(self, batch: Batch) -> np.ndarray:
        if not self.column:
            return np.ones(len(batch), np.int64)
        if self.value is not None:
            values, indices = distinct(batch.column(self.column))
            return np.append(pc.equal(values, self.value).to_numpy(False), False)[indices]
        if batch.binding.kinds[self.column] == "string":
            return batch.column(self.column).is_valid().to_numpy(False)
        numbers = _numbers(batch, self.column, self.logs)
        if not self.power:
            return np.isfinite(numbers)
        with np.errstate(over="ignore"):
            units = np.rint(np.where(np.isfinite(numbers), numbers, 0) * self.scale)
            units = units if self.power == 1 else units**2 / _SQUARE_UNIT
        return np.rint(units.clip(-_MOST_UNITS, _MOST_UNITS))


def _numbers(batch: Batch, column: str, logs: bool) -> np.ndarray:
    numbers = batch.numbers(column)
    return np.log(np.where(numbers > 0, numbers, np.nan)) if logs else numbers


def sums_for(derived: Derived) -> list[tuple[Tally, float | None]]:
    """Tallies and their windows, where None is the latest moment."""
    statistic, column = derived.statistic, derived.column
    known = Tally(column, logs=derived.logs)
    powers = [Tally(column, None, power, derived.scale, derived.logs) for power in (1, 2)]
    values = [Tally(column, value) for value in derived.values]
    tallies = {
        "count": [known],
        "since": [],
        "total": powers[:1],
        "deviation": [known, *powers],
    }.get(statistic, [known, *(values or powers[:1])])
    return [(t, None if statistic in ("latest", "state") else derived.window) for t in tallies]


def finished(
    derived: Derived, sums: Sequence[np.ndarray], ages: np.ndarray, own: Batch
) -> pa.Array:
    """The column, from its `sums_for`. `ages` are NaN for a row with no key or no time."""
    statistic, scale = derived.statistic, derived.scale
    is_recent = (ages > 0) & (ages <= derived.window)
    if statistic == "count":
        return pa.array(sums[0], mask=np.isnan(ages))
    if statistic == "total":
        return pa.array(sums[0] / scale, mask=np.isnan(ages))
    if statistic == "since":
        return pa.array(ages / scale, mask=~is_recent)
    rows, is_missing = np.maximum(sums[0], 1), ~is_recent | (sums[0] == 0)
    if statistic == "state":
        commonest = np.argmax([*sums[1:], sums[0] - sum(sums[1:])], axis=0)
        return pa.array([*map(text, derived.values), OTHER]).take(
            pa.array(commonest, mask=is_missing)
        )
    found = sums[1] / scale / rows
    if statistic in ("against", "deviation"):
        found = _numbers(own, derived.column, derived.logs) - found
        with np.errstate(all="ignore"):
            if statistic == "deviation":
                variance = sums[2] * _SQUARE_UNIT / rows - (sums[1] / rows) ** 2
                # Rounding alone gives equal numbers a variance of up to half a unit.
                found /= np.sqrt(np.where(variance > _SQUARE_UNIT, variance, np.nan)) / scale
            elif derived.logs:
                found = np.round(np.exp(found), 6)
        is_missing |= ~np.isfinite(found)
    return pa.array(found, mask=is_missing)
