"""How the gradient of rows that are not in hand changes as the tables move.

Their sums give each table's own curvature, but not how far two tables speak of the same rows.
Without that, ten tables that hold one column would each mend its whole error. Stand-in rows supply
it: they are drawn from the columns' own counts, tied together by the correlations of training.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from bayes_spark.features.encoding import Bins
from bayes_spark.learn.auto import constants, kernels
from bayes_spark.learn.auto.kernels import F
from bayes_spark.learn.auto.table import Table
from bayes_spark.stats.cell_sums import find, occupied
from bayes_spark.stats.coded import Coded, View

#: The factors that carry the correlations, and the rows that they are estimated on.
_FACTORS, _ROWS = 16, 8192


@dataclass(frozen=True)
class _Placed:
    """The stand-in rows' `cells` and `factors`; each cell's `scale` from their curvature to that
    of the real rows, and the curvature that is left to it `alone`."""

    cells: np.ndarray
    factors: np.ndarray
    scale: np.ndarray
    alone: np.ndarray


class Overlap:
    """Holds how far the stand-in rows' scores lie from those at the anchors of the sums."""

    def __init__(self, rows: Coded, channels: int) -> None:
        self._rows, self._moved = rows, np.zeros((channels, len(rows)), F)
        self._placed: dict[Table, _Placed] = {}

    def join(self, table: Table) -> None:
        """Call this while the table is at its anchors. Later rows fall in other spells than the
        stored ones did, and no stand-in has evidence of its own, so such tables stay alone."""
        if table.stored is None or table.spell or table.is_offer:
            return
        keys, factors, size = self._rows.placed(table.views)
        keys, cells = occupied(keys, size)
        cells, size = find(table.keys, keys).take(cells), len(table.keys)
        factors = (cells >= 0) * (np.ones((1, 1), F) if factors is None else factors)
        cells = cells.clip(0).astype(np.uint32)
        squares = kernels.gathered(cells, factors, factors, size)
        rows, curvature = np.bincount(cells, factors[0] != 0, size), table.stored.sums[1]
        shared = constants.OVERLAP * rows / (rows + constants.OVERLAP_ROWS) * curvature
        scale = np.sqrt(shared / np.maximum(squares, 1e-9)).astype(F)
        self._placed[table] = _Placed(cells, factors, scale, curvature - shared)

    def gradient(self, table: Table) -> np.ndarray:
        assert table.stored is not None
        gradient, curvature, anchors = table.stored.sums
        if (own := self._placed.get(table)) is None:
            return gradient - curvature * (table.means - anchors)
        shared = kernels.gathered(own.cells, own.factors, self._moved, len(table.keys))
        return gradient - own.alone * (table.means - anchors) - own.scale * shared

    def shift(self, table: Table, step: np.ndarray) -> None:
        if own := self._placed.get(table):
            kernels.shift(own.cells, own.factors, step * own.scale, self._moved, None, None)


def loadings(rows: Coded, grids: Sequence[View], counts: Sequence[np.ndarray]) -> np.ndarray:
    """(axes, factors): a Gaussian copula of the axes, whose `counts` are (classes, codes)."""
    scores = np.zeros((len(grids), min(len(rows), _ROWS)))
    for own, grid, count in zip(scores, grids, counts, strict=True):
        order, shares = _ranked(grid, count)
        normal = ndtri((np.cumsum(shares) - shares / 2).clip(0.001, 0.999))
        own += normal[np.argsort(order)][rows.codes[grid.axis, : len(own)]]
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= np.linalg.norm(scores, axis=1, keepdims=True) + 1e-9
    values, vectors = np.linalg.eigh(scores @ scores.T)
    found = (vectors * np.sqrt(values.clip(0)))[:, -_FACTORS:]
    return np.round(found * np.sign(found.sum(axis=0)), 2) + 0.0


def stand_ins(
    like: Coded,
    grids: Sequence[View],
    counts: Sequence[np.ndarray],
    tied: np.ndarray,
    rows: int,
) -> Coded:
    """So many rows with no label or time, the same for the same counts."""
    random = np.random.default_rng(0)
    shared = random.standard_normal((tied.shape[1], rows))
    codes = np.zeros((len(grids), rows), like.codes.dtype)
    for grid, own in zip(grids, tied, strict=True):
        normal = own @ shared + max(1 - own @ own, 0) ** 0.5 * random.standard_normal(rows)
        order, shares = _ranked(grid, counts[grid.axis])
        codes[grid.axis] = order.take(np.searchsorted(np.cumsum(shares), ndtr(normal)), mode="clip")
    return replace(like, codes=codes, labels=np.zeros(rows, np.uint16))


def _ranked(grid: View, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The codes, in an order that copies of a column share, and their shares of the rows."""
    totals = counts.sum(axis=0)
    rates = (np.arange(len(counts)) @ counts) / (totals + 1e-9)
    is_ordered = isinstance(grid.feature, Bins)
    order = np.arange(len(totals)) if is_ordered else np.argsort(rates, kind="stable")
    return order, totals[order] / max(totals.sum(), 1e-9)
