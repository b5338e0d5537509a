"""Fits the tables of a network: in one pass of counting, then by EM if values are missing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from bayes_spark.engine.classes import NO_LABEL
from bayes_spark.engine.plan import Plan, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Feature, code_type
from bayes_spark.inference.cpts import Tables
from bayes_spark.inference.elimination import expected_counts
from bayes_spark.inference.planning import check_budget
from bayes_spark.learn.columns.encode import missing_policy
from bayes_spark.learn.estimate.em import expectation_maximisation
from bayes_spark.learn.smoothing import Hierarchical, Smoothing
from bayes_spark.learn.task import Found, Kept, Task
from bayes_spark.limits import MAX_TABLE_ENTRIES
from bayes_spark.model.blocks.network import Hidden
from bayes_spark.stats.counts import CountFamilies, Counts

_TOLERANCE = 1e-4  # the share of the rows that may still move between cells of a table


@dataclass(frozen=True, eq=False)
class Outline:
    """A variable whose table is to be fitted, unless the user `fixed` one."""

    feature: Feature
    states: tuple[str, ...]
    parents: tuple[int, ...]
    fixed: np.ndarray | None = None


@dataclass(frozen=True)
class CountVariables(CountFamilies):
    """Counts that are not split by class, since a network's label is one of its features."""

    @property
    def columns(self) -> Iterable[str]:
        return [feature.column for feature in self.features if not isinstance(feature, Hidden)]

    def measure(self, rows: Rows) -> Counts:
        return super().measure(Rows(rows.batch, NO_LABEL, np.zeros_like(rows.labels), rows.weights))


@dataclass(frozen=True)
class ExpectCounts(CountVariables):
    """The same counts, with each missing value shared out by its posterior under `tables`."""

    tables: Tables

    imputes = True

    def measure(self, rows: Rows) -> Counts:
        codes = np.array(
            [rows.batch.codes(f) for f in self.features], code_type(max(self.tables.sizes))
        )
        weights = rows.weights_or_ones
        counts = expected_counts(self.tables, codes, weights)
        cells = [np.pad(counts[family[-1]], (1, 0)).ravel() for family in self.families]
        return Counts(NO_LABEL, self.features, self.families, np.concatenate(cells)[None])


def fit_tables(task: Task, outlines: Sequence[Outline]) -> Plan[tuple[list[np.ndarray], Found]]:
    features = tuple(outline.feature for outline in outlines)
    families = tuple((*o.parents, v) for v, o in enumerate(outlines) if o.fixed is None)
    for family in families:
        _check_size([features[v] for v in family])
    counts = yield from ask(Kept("network", CountVariables(features, families)))
    found = Found()
    if families and _needs_em(task, features):
        counts, found = yield from _maximise_expectation(task, outlines, counts)
    return _estimate(outlines, counts, task.smoothing), found


def _check_size(family: Sequence[Feature]) -> None:
    cells = prod(feature.size + 1 for feature in family)
    if cells > MAX_TABLE_ENTRIES:
        raise BayesError(
            f'Counting "{family[-1].column}" with its parents takes {cells:,} cells, and the limit '
            f"is {MAX_TABLE_ENTRIES:,}. Give it fewer parents, or give them fewer states."
        )


def _needs_em(task: Task, features: Sequence[Feature]) -> bool:
    if any(isinstance(feature, Hidden) and feature.size > 1 for feature in features):
        return True
    profiles = task.profile.columns
    columns = [feature.column for feature in features if feature.column in profiles]
    return any(
        missing_policy(c, task.options) == "em" and profiles[c].missing.any() for c in columns
    )


def _maximise_expectation(
    task: Task, outlines: Sequence[Outline], counts: Counts
) -> Plan[tuple[Counts, Found]]:
    # Learned shrinkage would flatten the weak first guesses about a hidden variable for good.
    smoothing = Hierarchical(1.0) if task.smoothing == Hierarchical() else task.smoothing
    parents = tuple(outline.parents for outline in outlines)
    probabilities = _estimate(outlines, counts, smoothing)
    random = np.random.default_rng(0)
    for family in counts.families:
        if not counts.observed(family).any():  # equal rows would stay equal, so start at random
            *contexts, states = probabilities[family[-1]].shape
            probabilities[family[-1]] = random.dirichlet([2.0] * states, contexts)
    start = Tables(parents, tuple(probabilities))
    check_budget(start, [not isinstance(feature, Hidden) for feature in counts.features])

    def has_converged(_: Tables, expected: Counts) -> bool:
        nonlocal counts
        before, counts = counts, expected
        moved = max(abs(counts[family] - before[family]).sum() for family in counts.families) / 2
        return moved <= _TOLERANCE * task.profile.class_counts.sum()

    _, _, found = yield from expectation_maximisation(
        task,
        start,
        lambda tables: Kept("network", ExpectCounts(counts.features, counts.families, tables)),
        lambda expected: Tables(parents, tuple(_estimate(outlines, expected, smoothing))),
        has_converged,
    )
    return counts, found


def _estimate(
    outlines: Sequence[Outline], counts: Counts, smoothing: Smoothing
) -> list[np.ndarray]:
    return [
        _table(_counts_of((*o.parents, v), outlines, counts), smoothing)
        if o.fixed is None
        else o.fixed
        for v, o in enumerate(outlines)
    ]


def _counts_of(family: tuple[int, ...], outlines: Sequence[Outline], counts: Counts) -> np.ndarray:
    """(*parent states, states). A variable of one state has it even where it is missing."""
    table = counts[family][0]
    for axis, v in enumerate(family):
        size = outlines[v].feature.size
        table = table.take(range(1, size + 1), axis) if size > 1 else table.sum(axis, keepdims=True)
    return table


def _table(counts: np.ndarray, smoothing: Smoothing) -> np.ndarray:
    """P(state | parents), smoothed toward P(state)."""
    alone = smoothing.prior(counts.reshape(-1, counts.shape[-1]).sum(axis=0))
    return alone if counts.ndim == 1 else smoothing.conditional(counts, alone)
