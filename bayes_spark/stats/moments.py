"""Counts, means and centred products of numeric columns, by class."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_spark.engine.classes import Classes, align, union
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.batch import Batch
from bayes_spark.limits import RARE_ROWS

#: A number beyond this, such as infinity, has no usable square and counts as missing.
_LARGEST = 1e100
_CHUNK_CELLS = 2**17


def coordinates(batch: Batch, columns: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The values, with 0 where one is missing, and which are observed. Each is (columns, rows)."""
    values = np.array([batch.numbers(name) for name in columns]).reshape(len(columns), len(batch))
    observed = np.abs(values) < _LARGEST
    values[~observed] = 0
    return values, observed


@dataclass(frozen=True)
class Moments:
    """`cells` is (classes, 4, columns, columns): at [i, j], over the rows that have both columns,
    their weight, the mean of i, the centred squares of i, and the centred products of i and j.

    Where pairs are not kept, the last axis has length 1 and holds the diagonal.
    """

    classes: Classes
    columns: tuple[str, ...]
    cells: np.ndarray

    @property
    def diagonal(self) -> np.ndarray:
        """Each column's own weight, mean and centred squares: (3, classes, columns)."""
        own = self.cells[..., 0] if self.cells.shape[3] == 1 else self.cells.diagonal(0, 2, 3)
        return own[:, :3].swapaxes(0, 1)

    def merge(self, other: "Moments") -> "Moments":
        classes = union(self.classes, other.classes)
        a, b = (part.for_classes(classes).cells.swapaxes(0, 1) for part in (self, other))
        return Moments(classes, self.columns, _pooled(a, b).swapaxes(0, 1))

    def for_classes(self, classes: Classes) -> "Moments":
        return replace(self, classes=classes, cells=align(self.cells, self.classes, classes))

    def restricted(self, columns: tuple[str, ...]) -> "Moments":
        position = {name: i for i, name in enumerate(self.columns)}
        kept = [position[name] for name in columns]
        cells = self.cells[:, :, kept]
        return Moments(self.classes, columns, cells[..., kept] if cells.shape[3] > 1 else cells)

    def blurred(self, spreads: np.ndarray, row: float) -> "Moments":
        """With the means that would give a row's numbers away rounded, to between an eighth and a
        sixteenth of each column's spread. Those are of two rows at most, or of a few equal ones."""
        counts, means, squares, products = self.cells.swapaxes(0, 1)
        few = counts <= row * np.where(squares > 0, 2, RARE_ROWS - 1)
        steps = np.exp2(np.floor(np.log2(np.where(spreads > 0, spreads, 1) / 8)))[:, None]
        means = np.where(few & (spreads > 0)[:, None], np.round(means / steps) * steps, means)
        return replace(self, cells=np.stack([counts, means, squares, products], axis=1))


@dataclass(frozen=True)
class MeasureMoments(Request[Moments]):
    names: tuple[str, ...]
    pairs: bool

    @property
    def columns(self) -> Iterable[str]:
        return self.names

    def measure(self, rows: Rows) -> Moments:
        size = len(self.names)
        cells = np.zeros((len(rows.classes), 4, size, size if self.pairs else 1))
        step = max(_CHUNK_CELLS // size, 2048)
        for label in range(len(rows.classes)):
            members = np.flatnonzero(rows.labels == label)
            for start in range(0, len(members), step):
                chunk = members[start : start + step]
                weights = None if rows.weights is None else rows.weights[chunk]
                values, observed = coordinates(rows.batch.take(chunk), self.names)
                cells[label] = _pooled(cells[label], self._cells(values, observed, weights))
        return Moments(rows.classes, self.names, cells)

    def adopt(self, statistic: Moments) -> Moments:
        return statistic.restricted(self.names)

    def _cells(
        self, values: np.ndarray, observed: np.ndarray, weights: np.ndarray | None
    ) -> np.ndarray:
        def summed(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            right = right if weights is None else right * weights
            return left @ right.T if self.pairs else np.einsum("ir,ir->i", left, right)[:, None]

        # Measured from one of its own values, a column loses no digits, and a constant is exact.
        origin = values[np.arange(len(values)), observed.argmax(axis=1)][:, None]
        present = observed.astype(np.float64)
        values -= origin
        values *= present
        counts, sums = summed(present, present), summed(values, present)
        means = sums / np.where(counts > 0, counts, 1)
        squares = np.maximum(summed(values * values, present) - sums * means, 0)
        products = summed(values, values) - sums * _partner(means)
        return np.array([counts, np.where(counts > 0, means + origin, 0), squares, products])


def _partner(cells: np.ndarray) -> np.ndarray:
    """At [i, j], the entry of column j."""
    return cells if cells.shape[-1] == 1 else cells.swapaxes(-1, -2)


def _pooled(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The moments of two sets of rows together. The four kinds of moment are on the first axis."""
    counts = a[0] + b[0]
    share = b[0] / np.where(counts > 0, counts, 1)
    gap = b[1] - a[1]
    between = a[0] * share * gap
    squares, products = a[2] + b[2] + between * gap, a[3] + b[3] + between * _partner(gap)
    return np.array([counts, a[1] + share * gap, squares, products])


def by_pattern(observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (columns, rows): the distinct patterns, (patterns, columns), and each row's index."""
    packed = np.packbits(observed, axis=0).T
    words = np.zeros((len(packed), -(-packed.shape[1] // 8) * 8), np.uint8)
    words[:, : packed.shape[1]] = packed
    keys = words.view(np.uint64 if words.shape[1] == 8 else f"V{words.shape[1]}").ravel()
    _, first, pattern_of = np.unique(keys, return_index=True, return_inverse=True)
    return observed[:, first].T, pattern_of
