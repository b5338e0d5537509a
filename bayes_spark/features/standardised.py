"""Numeric columns on a common, bounded scale."""

from dataclasses import dataclass

import numpy as np

from bayes_spark.features.batch import Batch


@dataclass(frozen=True)
class Standardised:
    """A number clipped to `low` and `high`, less `centre`, over `spread`."""

    column: str
    low: float
    high: float
    centre: float
    spread: float

    def encode(self, batch: Batch) -> np.ndarray:
        """(rows,), NaN where missing."""
        clipped = np.clip(batch.numbers(self.column), self.low, self.high)
        return (clipped - self.centre) / self.spread


def design(batch: Batch, scales: tuple[Standardised, ...]) -> tuple[np.ndarray, np.ndarray]:
    """A row of ones over the standardised columns, (1 + columns, rows), with 0 for a missing
    number; and which numbers are present, (columns, rows)."""
    values = np.vstack([np.ones(len(batch)), *(scale.encode(batch) for scale in scales)])
    missing = np.isnan(values)
    values[missing] = 0
    return values, ~missing[1:]
