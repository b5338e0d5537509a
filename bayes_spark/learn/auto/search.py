"""Adds terms for as long as they explain errors that the model makes on left-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bayes_spark.learn.auto.propose import Proposer
from bayes_spark.learn.auto.screen import Screen
from bayes_spark.learn.weighting.weights import Observations, Penalty, Quadratic, fit_weights
from bayes_spark.stats.counts import Family

_ROUNDS = 14
#: The log likelihood that a term must add: about what the best of many noise terms would.
LEAST_GAIN = 7.0


class Selection:
    """The terms in the model and their fit. The first `alike` always stay, under one prior.

    Rows of one of the `spells` of time may err together, and then count as fewer.
    """

    def __init__(
        self,
        first: Sequence[np.ndarray],
        capacity: int,
        outcomes: Observations,
        spells: np.ndarray | None = None,
    ) -> None:
        self.spells = spells
        self.outcomes = outcomes
        self.alike = len(first)
        self._terms = np.empty((capacity, outcomes.classes, len(outcomes.labels)), np.float32)
        for place, term in enumerate(first):
            self._terms[place] = term
        self.fit = fit_weights(self._terms[: self.alike], outcomes, Penalty.of(self.alike, 0))

    @property
    def room(self) -> int:
        return len(self._terms) - len(self.fit.weights)

    def consider(
        self, candidates: Sequence[np.ndarray], least_gain: float, most: int | None = None
    ) -> list[int]:
        """Add the candidates that gain enough, refit, and say which they are, best first."""
        size = len(self.fit.weights)
        candidates = candidates[: self.room]
        for place, term in enumerate(candidates, start=size):
            self._terms[place] = term
        weights = np.pad(self.fit.weights, (0, len(candidates)))
        penalty = Penalty.of(self.alike, len(weights) - self.alike)
        near = Quadratic.around(self.fit, self._terms[: len(weights)], self.outcomes)
        slope, curvature = near.slope + penalty.pull(weights), near.curvature + penalty.precision
        needed = least_gain * self._design_effects(self._terms[size : len(weights)])
        chosen = _forward_selection(slope, curvature, np.flatnonzero(weights), size, needed)
        if chosen := chosen[:most]:
            for place, candidate in enumerate(chosen, start=size):
                self._terms[place] = candidates[candidate]
            size += len(chosen)
            start = replace(self.fit, weights=weights[:size])
            penalty = Penalty.of(self.alike, size - self.alike)
            self.fit = fit_weights(self._terms[:size], self.outcomes, penalty, start, steps=2)
        return chosen

    def _design_effects(self, terms: np.ndarray) -> np.ndarray:
        """How many times more each term's slope varies between spells than chance would make it."""
        effects = np.ones(len(terms))
        if self.spells is not None:
            errors = self.outcomes.errors(self.fit.probabilities) * self.outcomes.weights
            sizes = np.bincount(self.spells, self.outcomes.weights)
            for i, slopes in enumerate(np.einsum("tcr,cr->tr", terms, errors)):
                by_spell = np.bincount(self.spells, slopes) - slopes.sum() * sizes / sizes.sum()
                chance = (slopes**2 / np.maximum(self.outcomes.weights, 1)).sum()
                effects[i] = max((by_spell**2).sum() / (chance + 1e-9), 1)
        return effects


def search(
    selection: Selection,
    proposer: Proposer,
    codes: dict[int, np.ndarray],
    held_out: Callable[[Family], np.ndarray],
    max_cells: int,
) -> list[Family]:
    """The families that join the selection, in its order, until they have `max_cells` in all."""
    sizes = [view.size + 1 for view in proposer.views]
    families: list[Family] = []
    best_first: list[Family] = []
    for _ in range(_ROUNDS):
        if not selection.room or sum(map(proposer.cells, families)) >= max_cells:
            break
        screen = Screen.of(
            codes, sizes, selection.fit.probabilities, selection.outcomes, selection.outcomes
        )
        proposed = [f for f in proposer.propose(screen, best_first) if f not in families]
        terms = [held_out(family) for family in proposed[: selection.room]]
        added = [proposed[i] for i in selection.consider(terms, LEAST_GAIN)] if terms else []
        if not added and all((view,) in proposer.grown for view in list(codes)[:128]):
            break
        families += added
        best_first = added + best_first
    return families


def _forward_selection(
    slope: np.ndarray, curvature: np.ndarray, active: np.ndarray, first: int, needed: np.ndarray
) -> list[int]:
    """Greedily, the terms from `first` on that gain enough once all other weights have adjusted."""
    shared = curvature[active, first:]
    explained = np.linalg.solve(curvature[np.ix_(active, active)], shared)
    slope = slope[first:] - explained.T @ slope[active]
    curvature = curvature[first:, first:] - shared.T @ explained
    chosen: list[int] = []
    while len(chosen) < len(slope):
        gains = np.maximum(slope, 0) ** 2 / np.maximum(np.diag(curvature), 1e-6) / 2
        gains[chosen] = 0
        # Rounded, so that of equal terms the first wins, and not the luckier sum.
        best = int(np.round(gains / needed, 3).argmax())
        if gains[best] < needed[best]:
            break
        chosen.append(best)
        overlap = curvature[best] / curvature[best, best]
        slope = slope - overlap * slope[best]
        curvature = curvature - np.outer(overlap, curvature[best])
    return chosen
