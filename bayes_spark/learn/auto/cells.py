"""Penalised logistic regression with one value for each cell of some tables.

A table's values are a sum of basis functions, each under a normal prior. Along a number these are
hats at several widths, so that neighbouring bins share their rows. The loss is convex, and is
minimised by conjugate gradients that are scaled by the sums of Hessians by cell.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.learn.weighting.weights import Observations
from bayes_spark.stats.kernel import cells_of, softmax

#: The prior's standard deviation at a ridge of 1: for a value of a category, as a factor for an
#: interaction, and for the level and the intercept, which the ridge does not govern.
_CATEGORY, _INTERACTION, _LEVEL, _INTERCEPT = 0.5, 0.5, 2.0, 3.0
_STEPS, _DAMPING = 14, 3.0
#: A fit stops where a step could gain about so little log likelihood.
_SETTLED = 0.01


@dataclass(frozen=True)
class Cells:
    """`members` is the sparse 0/1 matrix (rows, cells), and `basis` the sparse (cells, functions).

    The tables lie side by side from `starts`, and the last is the level of each spell of time.
    `is_free` marks that table's functions.
    """

    members: Any
    basis: Any
    starts: np.ndarray
    is_free: np.ndarray

    @classmethod
    def of(cls, tables: Sequence[Sequence[Feature]], batch: Batch, spells: np.ndarray) -> "Cells":
        from scipy import sparse

        bases = [
            reduce(sparse.kron, [sparse.csr_array(_basis(f)) for f in features])
            * (_INTERACTION if len(features) > 1 else 1)
            for features in tables
        ]
        level = _hats(spells.max() + 1) * _LEVEL * bool(spells.any())
        bases.append(sparse.csr_array(np.column_stack([level, np.full(len(level), _INTERCEPT)])))
        starts = np.cumsum([0, *(basis.shape[0] for basis in bases)])
        places = np.empty((len(batch), len(bases)), np.int32)
        for i, cells in enumerate([*(cells_of(batch, features) for features in tables), spells]):
            places[:, i] = cells
        places += starts[:-1].astype(np.int32)
        pointers = np.arange(len(batch) + 1, dtype=np.int32) * len(bases)
        ones = np.ones(places.size, np.float32)
        members = sparse.csr_array((ones, places.ravel(), pointers), (len(batch), starts[-1]))
        basis = sparse.block_diag(bases, "csr", np.float32)
        is_free = np.arange(basis.shape[1]) >= basis.shape[1] - bases[-1].shape[1]
        return cls(members, basis, starts, is_free)

    def take(self, rows: np.ndarray) -> "Cells":
        return replace(self, members=self.members[rows])

    def values(self, coefficients: np.ndarray) -> list[np.ndarray]:
        """Each table's values, (classes, cells)."""
        return np.hsplit(_for_every_class((self.basis @ coefficients).T), self.starts[1:-1])

    def scores(self, coefficients: np.ndarray) -> np.ndarray:
        """(classes, rows)."""
        return _for_every_class((self.members @ (self.basis @ coefficients)).T)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """From (classes, rows) to (cells, free classes)."""
        return self.members.T @ np.ascontiguousarray(free_classes(values).T, np.float32)

    def fit(
        self,
        start: np.ndarray,
        outcomes: Observations,
        ridge: float,
        coefficients: np.ndarray | None = None,
        unsampled: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> np.ndarray:
        """The coefficients, (functions, free classes), that best correct the scores of `start`.

        `unsampled` is what all rows add to the sample's sums of gradients and of Hessians, by
        cell, at the given `coefficients`.
        """
        shape = self.basis.shape[1], len(free_classes(start))
        first = found = np.zeros(shape, np.float32) if coefficients is None else coefficients
        ridges = np.where(self.is_free, 1, ridge).astype(np.float32)[:, None]
        pull, stiffness = unsampled or (np.float32(0), np.float32(0))
        scores = start + self.scores(found)
        chances, weights = softmax(scores), outcomes.weights
        hessians = self.sums(weights * chances * (1 - chances)) + stiffness
        scale = 1 / (self.basis.power(2).T @ hessians + _DAMPING * ridges)
        direction, before, size = np.zeros_like(found), np.zeros_like(found), np.inf
        for _ in range(_STEPS):
            by_cell = self.sums(weights * outcomes.errors(chances))
            if unsampled:
                by_cell += pull - stiffness * (self.basis @ (found - first))
            slope = self.basis.T @ by_cell - ridges * found
            turn = max(_dot(slope - before, slope * scale) / size, 0)
            direction, before = slope * scale + np.float32(turn) * direction, slope
            if (size := _dot(slope, slope * scale)) < _SETTLED:
                break
            moved = self.basis @ direction
            change = _for_every_class((self.members @ moved).T)
            spread = (chances * change**2).sum(axis=0) - (chances * change).sum(axis=0) ** 2
            curvature = _dot(weights, spread) + _dot(ridges * direction, direction)
            step = _dot(slope, direction) / (curvature + _dot(stiffness * moved, moved))
            # Far from the present scores the curvature says little.
            step = float(np.clip(step, 0, 4 / (np.abs(change).max() + 1e-9)))
            found, scores = found + step * direction, scores + step * change
            chances = softmax(scores)
        return found


def free_classes(values: np.ndarray) -> np.ndarray:
    """Of two classes only the second needs values."""
    return values[1:] if len(values) == 2 else values


def _for_every_class(values: np.ndarray) -> np.ndarray:
    return np.vstack([np.zeros_like(values), values]) if len(values) == 1 else values.copy()


def _dot(one: np.ndarray, other: np.ndarray) -> float:
    return float((one * other).sum(dtype=float))


def _basis(feature: Feature) -> np.ndarray:
    """(codes, functions). Code 0 has no value of its own."""
    if not isinstance(feature, Bins):
        return np.eye(feature.size + 1)[:, 1:] * _CATEGORY
    hats, missing = _hats(len(feature.cuts) + 1), int(feature.missing_is_value)
    basis = np.pad(hats, ((1, missing), (0, missing)))
    if missing:
        basis[-1, -1] = 1
    return basis


@lru_cache
def _hats(bins: int) -> np.ndarray:
    """Ever narrower and lower hat functions, whose sum has about the prior of a random walk."""
    places, spans = np.linspace(0, 1, bins)[:, None], 1
    found: list[np.ndarray] = []
    while not found or found[-1].shape[1] < bins:
        knots = np.linspace(0, 1, min(spans + 1, bins))
        found.append(np.maximum(1 - np.abs(places - knots) * (len(knots) - 1), 0) / spans**0.5)
        spans *= 3 if bins > 30 else 4
    return np.hstack(found)
