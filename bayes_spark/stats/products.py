"""Sums of products of standardised numbers, by class."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayes_spark.engine.classes import Classes, align, union
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.standardised import Standardised, design

#: On a binary grid the sums are exact, and so the same in any row order and partitioning.
_GRID = 2**10


@dataclass(frozen=True)
class Products:
    """`sums` is (classes, 1 + columns, 1 + columns); the first column is the constant 1.

    The numbers are already centred and bounded, so raw sums lose no precision.
    """

    classes: Classes
    sums: np.ndarray

    def merge(self, other: "Products") -> "Products":
        classes = union(self.classes, other.classes)
        return Products(classes, self.for_classes(classes) + other.for_classes(classes))

    def for_classes(self, classes: Classes) -> np.ndarray:
        return align(self.sums, self.classes, classes)

    def means(self, classes: Classes) -> np.ndarray:
        """(classes, columns), or 0 for a class with no rows."""
        sums = self.for_classes(classes)[:, 0]
        return sums[:, 1:] / sums[:, :1].clip(1e-300)


@dataclass(frozen=True)
class SumProducts(Request[Products]):
    scales: tuple[Standardised, ...]

    @property
    def columns(self) -> Iterable[str]:
        return [scale.column for scale in self.scales]

    def measure(self, rows: Rows) -> Products:
        values, _ = design(rows.batch, self.scales)
        sums = sum_products(values, rows.labels, rows.weights, len(rows.classes))
        return Products(rows.classes, sums)


@dataclass(frozen=True, eq=False)
class Average(Request[Products]):
    """Gives each row the `values` of its class, (classes, columns), so that those of several runs
    are averaged by their rows. Only the products with the constant are summed."""

    classes: Classes
    values: np.ndarray

    @property
    def columns(self) -> Iterable[str]:
        return ()

    def measure(self, rows: Rows) -> Products:
        values = np.insert(np.rint(self.values * _GRID) / _GRID, 0, 1, axis=1)
        weights = np.bincount(rows.labels, rows.weights, len(rows.classes))
        sums = weights[:, None] * align(values, self.classes, rows.classes)
        return Products(rows.classes, sums[:, None] + 0.0)


def sum_products(
    values: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, classes: int
) -> np.ndarray:
    """(classes, columns, columns) from `values`, (columns, rows)."""
    values = np.rint(values * _GRID) / _GRID
    sums = np.zeros((classes, len(values), len(values)))
    for label in range(classes):
        members = np.flatnonzero(labels == label)
        own = values.take(members, axis=1)
        sums[label] = (own if weights is None else own * weights[members]) @ own.T
    return sums
