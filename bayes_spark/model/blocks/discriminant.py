"""The block of `auto` for numbers that vary together: each is regressed on those before it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.features.standardised import Standardised, design


@dataclass(frozen=True)
class DiscriminantBlock:
    """Column j's term for class c is the weighted log density of a Student's t residual:

        residual = coefficients[c, j] . (1, z_1, ..., z_n)
        term     = heights[c, j] - steepness * ln(1 + residual ** 2)

    z is the standardised number. A missing one has no term, and is 0 in the others' residuals.
    """

    scales: tuple[Standardised, ...]
    coefficients: np.ndarray
    heights: np.ndarray
    steepness: float

    is_density = False
    arcs = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(scale.column for scale in self.scales)

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        return zip(self.columns, self.evidence(*design(batch, self.scales)), strict=True)

    def evidence(self, values: np.ndarray, present: np.ndarray) -> Iterator[np.ndarray]:
        """Each column's term, (classes, rows), from what `design` gives."""
        for j in range(len(self.scales)):
            term = self.coefficients[:, j, : j + 2] @ values[: j + 2]
            term *= term
            term += 1
            np.log(term, out=term)
            term *= -self.steepness
            term += self.heights[:, j, None]
            term *= present[j]
            yield term
