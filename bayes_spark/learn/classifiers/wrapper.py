"""A greedy search over naive Bayes models whose attributes are groups of features.

Candidates are judged on one bounded sample, each row scored as if it had not been counted, so
the whole search costs one pass.
"""

from collections.abc import Callable, Iterable
from math import prod

import numpy as np

from bayes_spark.engine.plan import Plan, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.learn.smoothing import learned_strength, overall, shrunk, sparse_log_bayes_factors
from bayes_spark.learn.task import Task
from bayes_spark.model.priors import log_priors
from bayes_spark.stats.kernel import softmax
from bayes_spark.stats.sample import SampleRows

Group = tuple[int, ...]
#: The groups that go, and those that come.
Move = tuple[tuple[Group, ...], tuple[Group, ...]]

_TERM_CELLS = 2**23
_MOST_ROWS, _LEAST_PER_CLASS = 60_000, 20
_CACHED_CELLS = 2**24
#: A move must take this share off the loss.
_LEAST_GAIN = 1e-4
_SHORTLIST = 64


def sample_judge(task: Task) -> Plan["Judge"]:
    classes = len(task.classes)
    rows = min(_TERM_CELLS // (classes * len(task.features)), _MOST_ROWS)
    names = tuple(feature.column for feature in task.features)
    sample = yield from ask(SampleRows(names, max(rows // classes, _LEAST_PER_CLASS)))
    return Judge(task, sample.rows(task.classes))


class Judge:
    """Leave-one-out terms of any group, and the Brier score of their sums.

    That score is smooth, unlike the error rate, and bounded, so that the few rows on which naive
    Bayes is confidently wrong do not decide, as they would under log loss.
    """

    def __init__(self, task: Task, rows: Rows) -> None:
        assert rows.weights is not None
        self.task, self.rows = task, rows
        self.codes = [rows.batch.codes(feature).astype(np.intp) for feature in task.features]
        self.truth = rows.labels == np.arange(len(task.classes))[:, None]
        #: What leaving a row out takes from the counts: one copy of it.
        self.own = self.truth * np.minimum(rows.weights, 1)
        counts, sampled = task.profile.class_counts, rows.count(0, 1)[:, 0]
        shares = task.smoothing.prior(counts)
        if task.options.priors is not None:
            shares = np.exp(log_priors(task.options.priors, task.classes))
        self.log_prior = np.log(np.maximum(shares, 1e-300))[:, None].repeat(len(rows), axis=1)
        self.shares = rows.weights * shares[rows.labels] / sampled[rows.labels]
        self._noise = self.shares**2 / np.maximum(rows.weights, 1)
        self._terms: dict[Group, np.ndarray] = {}

    def term(self, group: Group) -> np.ndarray:
        """(classes, rows)"""
        if group in self._terms:
            return self._terms[group]
        term = self._single(group[0]) if len(group) == 1 else self._joined(group)
        if len(group) == 1 or len(self._terms) * term.size < _CACHED_CELLS:
            self._terms[group] = term
        return term

    def cells(self, group: Group) -> tuple[np.ndarray, int]:
        """Each row's combination, from 1, with 0 where it has a blank; and how many there are."""
        sizes = [self.task.features[i].size for i in group]
        codes = np.array([self.codes[i] for i in group])
        cells = np.ravel_multi_index(tuple(codes - 1), sizes, mode="clip") + 1
        return cells * codes.all(axis=0), prod(sizes)

    def losses(self, scores: np.ndarray) -> np.ndarray:
        errors = softmax(scores) - self.truth
        return np.einsum("cr,cr->r", errors, errors)

    def gain(self, before: np.ndarray, after: np.ndarray, cautious: bool) -> float:
        """The fall in mean loss, less one standard error if `cautious`."""
        change = before - after
        mean = float(change @ self.shares)
        return round(mean - cautious * float((change - mean) ** 2 @ self._noise) ** 0.5, 10)

    def _single(self, i: int) -> np.ndarray:
        """From the whole table's counts."""
        counts, codes = self.task.margin(self.task.features[i]), self.codes[i]
        others = counts.sum(axis=0)[codes - 1] - self.own.sum(axis=0)
        base = (np.maximum(others, 0) + 1) / (counts.sum() + counts.shape[1])
        classes, values = np.nonzero(counts)
        factors = sparse_log_bayes_factors(
            counts[classes, values], overall(counts)[values], counts.sum(axis=1)
        )
        return self._left_out(counts, codes, base, learned_strength(factors)) * (codes > 0)

    def _joined(self, group: Group) -> np.ndarray:
        """From the sample's counts, shrunk toward the product of the members' terms."""
        cells, size = self.cells(group)
        counts = self.rows.count(cells, size + 1)[:, 1:]
        apart = np.sum([self.term((i,)) for i in group], axis=0)
        base = np.ones((len(counts), 1))
        for i in group:
            margin = self.task.margin(self.task.features[i]) + 0.5
            base = base[:, :, None] * (margin / margin.sum(axis=1, keepdims=True))[:, None]
            base = base.reshape(len(counts), -1)
        seen = counts > 0
        factors = sparse_log_bayes_factors(counts[seen], base[seen], counts.sum(axis=1))
        together = self._left_out(counts, cells, np.exp(apart), learned_strength(factors))
        return np.where(cells > 0, together, apart)

    def _left_out(
        self, counts: np.ndarray, codes: np.ndarray, base: np.ndarray, strength: float
    ) -> np.ndarray:
        cells = np.maximum(counts.take(codes - 1, axis=1) - self.own, 0)
        totals = np.maximum(counts.sum(axis=1, keepdims=True) - self.own, 0)
        return np.log(shrunk(cells, base, strength, totals))


def climb(
    judge: Judge, moves: Callable[[list[Group]], Iterable[Move]], forward: bool
) -> list[Group]:
    """From no features or from all of them, take the best move until none gains.

    One move changes little for most others, so a step judges only the moves that are new or were
    best when last judged. All are judged again before the search ends.
    """
    groups: list[Group] = [] if forward else [(i,) for i in range(len(judge.codes))]
    scores = sum(map(judge.term, groups), judge.log_prior)
    gains: dict[Move, float] = {}

    def after(move: Move) -> np.ndarray:
        return sum(map(judge.term, move[1]), scores) - sum(map(judge.term, move[0]))

    while True:
        losses, possible = judge.losses(scores), list(moves(groups))
        known = sorted((move for move in possible if move in gains), key=lambda m: -gains[m])
        stale = set(known[_SHORTLIST:])
        judged = [move for move in possible if move not in stale]
        for move in judged:
            # Dropping and joining have many ways to fit noise, so they must gain beyond doubt.
            gains[move] = judge.gain(losses, judge.losses(after(move)), cautious=bool(move[0]))
        best = max(judged, key=gains.__getitem__, default=None)
        if best is not None and gains[best] > _LEAST_GAIN * float(losses @ judge.shares):
            scores = after(best)
            groups = [group for group in groups if group not in best[0]] + list(best[1])
        elif stale:
            gains.clear()
        else:
            return sorted(groups)
