"""Expectation-maximisation (Dempster, Laird and Rubin, 1977), and its steps for a fixed forest.

Each pass sums expected counts under the present tables, and the next tables come from them.
The pseudo-counts are chosen once, so that every pass climbs the same penalised likelihood.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_spark.engine.classes import Classes, align, union
from bayes_spark.engine.plan import Plan, Request, T, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.features.batch import Batch
from bayes_spark.inference.tree import NO_PARENT, expected_counts
from bayes_spark.learn.estimate.forest import estimate_forest
from bayes_spark.learn.smoothing import normalised, overall
from bayes_spark.learn.task import Found, Kept, Task, told
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.tree import TreeBlock
from bayes_spark.options.training import Training
from bayes_spark.stats.counts import Counts, Family

#: EM has converged when a pass gains less than this, in nats for each row.
_TOLERANCE = 1e-7


def is_wanted(options: Training) -> bool:
    return options.use_unlabelled or "em" in options.missing.values()


def expectation_maximisation(
    task: Task,
    parameters: T,
    expect: Callable[[T], Request[Any]],
    maximise: Callable[[Any], T],
    has_converged: Callable[[T, Any], bool],
    warning: str = "",
) -> Plan[tuple[T, Any, Found]]:
    """The last parameters, the expected counts that they come from, and a notice if it ran out.

    `has_converged` is told each pass's parameters and the counts expected under them.
    """
    for _ in range(passes := task.options.max_iterations):
        expected = yield from ask(expect(parameters))
        converged, parameters = has_converged(parameters, expected), maximise(expected)
        if converged:
            return parameters, expected, Found()
    usual = f"EM stopped after {passes} passes, before it had converged. Raise --max-iterations."
    return parameters, expected, told("limit", warning or usual)


@dataclass(frozen=True)
class Expected:
    """Expected counts of each branch's family, and the weight of unlabelled rows by class."""

    counts: Counts
    imputed: np.ndarray
    log_likelihood: float

    def merge(self, other: "Expected") -> "Expected":
        classes = union(self.counts.classes, other.counts.classes)
        return Expected(
            self.counts.merge(other.counts),
            self.imputed_for(classes) + other.imputed_for(classes),
            self.log_likelihood + other.log_likelihood,
        )

    def imputed_for(self, classes: Classes) -> np.ndarray:
        return align(self.imputed, self.counts.classes, classes)


@dataclass(frozen=True, eq=False)
class ExpectForest(Request[Expected]):
    """The E step. The `others` blocks stay as they are, but help to place unlabelled rows."""

    classes: Classes
    prior: np.ndarray
    tree: TreeBlock
    others: tuple[Block, ...]
    use_unlabelled: bool

    sees_unlabelled = True
    imputes = True

    @property
    def columns(self) -> Iterable[str]:
        return [name for block in (self.tree, *self.others) for name in block.columns]

    def measure(self, rows: Rows) -> Expected:
        rows = rows if self.use_unlabelled else rows.labelled
        branches = self.tree.branches
        parents = [branch.parent for branch in branches]
        totals = [np.zeros(branch.table.shape) for branch in branches]
        imputed, log_likelihood = np.zeros(len(self.classes)), 0.0
        possible = self._possible(rows)
        weights = rows.weights_or_ones
        for chunk, batch in rows.batch.chunks(len(self.classes)):
            labels = rows.labels[chunk]
            shares, logs = self._responsibilities(batch, possible[:, labels])
            shares *= weights[chunk]
            log_likelihood += float(logs @ weights[chunk])
            imputed += shares[:, labels < 0].sum(axis=1)
            codes = [batch.codes(branch.feature.grouped) for branch in branches]
            for c in np.flatnonzero(shares.any(axis=1)):
                own, tables = np.flatnonzero(shares[c]), [branch.table[c] for branch in branches]
                found = expected_counts(parents, tables, [x[own] for x in codes], shares[c, own])
                for total, counts in zip(totals, found, strict=True):
                    total[c] += counts
        return Expected(self._as_counts(totals), imputed, log_likelihood)

    def adopt(self, statistic: Expected) -> Expected:
        features = [branch.feature.grouped for branch in self.tree.branches]
        return replace(statistic, counts=statistic.counts.recode(features))

    def _possible(self, rows: Rows) -> np.ndarray:
        """(the model's classes, the rows' classes and then no label)"""
        return np.array([[*(c == own for own in rows.classes), True] for c in self.classes])

    def _responsibilities(
        self, batch: Batch, possible: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each class's share of each row, and the row's log likelihood."""
        with np.errstate(divide="ignore"):
            joint = np.log(possible * self.prior[:, None])
        for block in (self.tree, *self.others):
            for _, term in block.terms(batch):
                joint += term
        logs = np.logaddexp.reduce(joint, axis=0)
        logs[np.isneginf(logs)] = 0  # an impossible row counts nowhere
        return np.exp(joint - logs), logs

    def _as_counts(self, tables: Sequence[np.ndarray]) -> Counts:
        families = _families(self.tree)
        padded = [
            np.pad(table, ((0, 0), (len(family) - 1, 0), (1, 0))).reshape(len(table), -1)
            for family, table in zip(families, tables, strict=True)
        ]
        features = tuple(branch.feature.grouped for branch in self.tree.branches)
        cells = np.hstack([np.zeros((len(self.classes), 0)), *padded])
        return Counts(self.classes, features, families, cells)


def fit_forest(task: Task, parents: Sequence[int], pairs: Counts | None) -> Plan[Found]:
    """The forest's tables, starting from those that skip what is missing."""
    options, labelled = task.options, task.profile.class_counts
    tree, pseudo_counts = _start(task, parents, pairs)
    class_pseudo_counts = task.smoothing.class_pseudo_counts(labelled)
    others = task.side_blocks if options.use_unlabelled else ()
    objectives = [-np.inf]

    def expect(model: tuple[np.ndarray, TreeBlock]) -> Request[Expected]:
        return Kept("expected", ExpectForest(task.classes, *model, others, options.use_unlabelled))

    def maximise(expected: Expected) -> tuple[np.ndarray, TreeBlock]:
        prior = normalised(labelled + expected.imputed_for(task.classes) + class_pseudo_counts)
        return prior, _maximise(tree, expected.counts.for_classes(task.classes), pseudo_counts)

    def has_converged(model: tuple[np.ndarray, TreeBlock], expected: Expected) -> bool:
        objective = expected.log_likelihood + _penalty(class_pseudo_counts, model[0])
        objective += sum(map(_penalty, pseudo_counts, (b.table for b in model[1].branches)))
        weight = labelled.sum() + expected.imputed_for(task.classes).sum()
        objectives.append(objective)
        return abs(objective - objectives[-2]) < _TOLERANCE * weight

    (_, fitted), expected, found = yield from expectation_maximisation(
        task, (task.smoothing.prior(labelled), tree), expect, maximise, has_converged
    )
    if not found.notices:
        found = told("finding", f"EM converged in {len(objectives) - 1} passes.")
    return found + Found([fitted], imputed=expected.imputed_for(task.classes))


def _families(tree: TreeBlock) -> tuple[Family, ...]:
    return tuple(
        (i,) if branch.parent == NO_PARENT else (branch.parent, i)
        for i, branch in enumerate(tree.branches)
    )


def _start(
    task: Task, parents: Sequence[int], pairs: Counts | None
) -> tuple[TreeBlock, list[np.ndarray]]:
    """The first tables, and each one's pseudo-counts."""
    tree = estimate_forest(task, parents, pairs)
    index = {feature.column: i for i, feature in enumerate(task.features)}
    branches, pseudo_counts = [], []
    for branch in tree.branches:
        i = index[branch.feature.column]
        if branch.parent == NO_PARENT:
            counts = task.group_margin(branch.feature)[:, None]
            backoff = overall(counts[:, 0])
        else:
            assert pairs is not None
            counts, backoff = pairs.observed((parents[i], i)), task.roots[i].table
        pseudo_counts.append(task.smoothing.pseudo_counts(counts, backoff))
        # EM never leaves a probability of 0, so every cell starts above it.
        table = normalised(counts + pseudo_counts[-1] + 1e-3)
        branches.append(replace(branch, table=table))
    return TreeBlock(tuple(branches)), pseudo_counts


def _maximise(tree: TreeBlock, counts: Counts, pseudo_counts: Sequence[np.ndarray]) -> TreeBlock:
    branches = []
    for branch, family, pseudo in zip(tree.branches, _families(tree), pseudo_counts, strict=True):
        table = normalised(counts.observed(family).reshape(branch.table.shape) + pseudo)
        branches.append(replace(branch, table=table))
    return TreeBlock(tuple(branches))


def _penalty(pseudo_counts: np.ndarray, table: np.ndarray) -> float:
    return float((pseudo_counts * np.log(np.maximum(table, 1e-300))).sum())
