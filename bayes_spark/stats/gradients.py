"""Sums of a model's gradients and Hessians in each cell of some tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod
from typing import Protocol

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.batch import Batch
from bayes_spark.features.encoding import Feature
from bayes_spark.stats.compiled import sum_cells
from bayes_spark.stats.kernel import cells_of, softmax

#: On a binary grid the sums are exact, and so the same in any row order and partitioning.
_GRID = 2**16


class Predictor(Protocol):
    """A model of `classes`, and how much each row counts."""

    @property
    def classes(self) -> Classes: ...

    @property
    def columns(self) -> Iterable[str]: ...

    def scores(self, batch: Batch) -> np.ndarray: ...

    def weights(self, rows: Rows) -> np.ndarray: ...


@dataclass(frozen=True)
class Gradients:
    """Of the log likelihood, (cells, classes), with the tables side by side. Of two classes only
    the second is summed."""

    slopes: np.ndarray
    curvatures: np.ndarray

    def merge(self, other: "Gradients") -> "Gradients":
        return Gradients(self.slopes + other.slopes, self.curvatures + other.curvatures)


@dataclass(frozen=True, eq=False)
class SumGradients(Request[Gradients]):
    model: Predictor
    tables: tuple[tuple[Feature, ...], ...]

    @property
    def columns(self) -> Iterable[str]:
        return [*self.model.columns, *(f.column for table in self.tables for f in table)]

    def measure(self, rows: Rows) -> Gradients:
        classes = self.model.classes
        labels = np.array([classes.index(value) for value in rows.classes], np.intp)[rows.labels]
        summed = np.arange(len(classes) == 2, len(classes))
        chances, weights = softmax(self.model.scores(rows.batch))[summed], self.model.weights(rows)
        errors = (labels == summed[:, None]) - chances
        values = np.rint(np.vstack([errors, chances * (1 - chances)]) * weights * _GRID) / _GRID
        sums = [
            sum_cells(cells_of(rows.batch, table), values, prod(f.size + 1 for f in table))
            for table in self.tables
        ]
        return Gradients(*np.hsplit(np.vstack(sums), 2))
