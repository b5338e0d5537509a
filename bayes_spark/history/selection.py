"""Keeps the derived features that earn their place.

A sum of small tables is grown on a sample, a table at a time, from the main table's own columns
and the candidates. A candidate enters if its marginal likelihood pays for the search that found
it, and if what it says holds in spells of time that it was not fitted on, the last ones too.
"""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Plan, ask
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.recipe import Recipe
from bayes_spark.features.schema import ORDERED, SIMPLE, Column, Schema, kind_of
from bayes_spark.features.values import conform, distinct, numbers
from bayes_spark.history.keys import times_of
from bayes_spark.history.survey import Draw
from bayes_spark.learn.setup import Setup
from bayes_spark.model.model import Model

#: Rows of each of two classes.
SAMPLE_ROWS = 40_000
_MOST_FEATURES, _MOST_STEPS, _MOST_CLASSES, _MOST_CATEGORIES = 32, 150, 6, 200
_BINS = (4, 16)
_PRECISIONS = np.array([1.0, 8, 64, 512])[:, None, None]
_STEP = 0.7
#: Time is cut into spells. What the others say of each must gain by so many standard errors.
_SPELLS, _ERRORS = 9, 2.0
#: The rank correlation with time beyond which a feature follows the calendar. What only adds up
#: does so whenever a window reaches back before the table's first row.
_CALENDAR, _CALENDAR_OF_SUMS = 0.8, 0.3
#: Where every key has the same usual value, a number against it is the number over again.
_COPY = 0.95


def sample_of(setup: Setup, recipe: Recipe, derived: Sequence[str] = ()) -> Draw:
    """The rows that `earning` needs. They are the same with `derived` columns and without."""
    own = [c.name for c in setup.read if c.kind in SIMPLE and c.name not in recipe.derived]
    names = tuple(dict.fromkeys([*own, *(column.name for column in recipe.columns)]))
    return Draw((*names, *derived), names, SAMPLE_ROWS)


def earning(recipe: Recipe, setup: Setup, table: pa.Table, labels: np.ndarray) -> list[str]:
    """The derived columns to learn from. Lent columns, and any that an option names, all stay."""
    read = [*recipe.own, *filter(None, [recipe.clock])]
    binding = Binding.of(Schema(table.schema), {c.name: c.kind for c in read}, read)
    (records,) = table.combine_chunks().to_batches()
    batch = Batch(records, binding)
    times = _ranks(times_of(batch, recipe.clock))
    named = {*setup.options.monotone, *setup.options.cuts}
    given = [n for n, d in recipe.derived.items() if d.statistic == "lent" or n in named]
    own = [c.name for c in setup.columns if c.role in ("categorical", "numeric", "gaussian")]
    free = {n: _views(records[n]) for n in own if n not in recipe.derived}
    free |= {n: _views(records[n]) for n in given} | {"": _views(pa.array(times))}
    candidates = {}
    for name, derived in recipe.derived.items():
        limit = _CALENDAR_OF_SUMS if derived.statistic in ("count", "total") else _CALENDAR
        is_copy = derived.statistic in ("against", "deviation") and derived.column in own
        is_copy = is_copy and _trend(records[name], _ranks(batch.numbers(derived.column))) > _COPY
        if name not in free and not is_copy and _trend(records[name], times) < limit:
            candidates[name] = _views(records[name])
    places = times * _SPELLS // (len(times) + 1) if np.ptp(times) else np.arange(len(times))
    return [*given, *_grow(free, candidates, labels, places.astype(np.intp) % _SPELLS)]


def _ranks(values: np.ndarray) -> np.ndarray:
    return scipy.stats.rankdata(np.nan_to_num(values))


def _trend(column: pa.Array, times: np.ndarray) -> float:
    if kind_of(column.type) not in ORDERED:
        return 0.0
    is_known = ~np.isnan(values := numbers(column))
    values, times = values[is_known], times[is_known]
    if not len(values) or not np.ptp(values) or not np.ptp(times):
        return 0.0
    return abs(np.corrcoef(_ranks(values), times)[0, 1])


def _views(column: pa.Array) -> list[np.ndarray]:
    """Ways to put the rows in cells. The missing have one of their own."""
    if (kind := kind_of(column.type)) in ORDERED:
        values = numbers(conform(column, "float" if kind == "integer" else kind, ""))
        ranks = (
            scipy.stats.rankdata(np.nan_to_num(values, nan=-np.inf)) - np.isnan(values).sum()
        ).clip(0)
        shares = ranks / (np.count_nonzero(ranks) + 1)
        # The rows at either end often matter most.
        ends = np.searchsorted([0.01, 0.03, 0.97, 0.99], shares)
        cells = [shares * _BINS[0], shares * _BINS[1] + ends]
        return [((own + 1) * (ranks > 0)).astype(np.uint8) for own in cells]
    indices = distinct(pc.cast(column, pa.string()))[1]
    order = np.argsort(np.argsort(-np.bincount(indices), kind="stable"))
    return [order[indices].clip(max=_MOST_CATEGORIES).astype(np.uint8)]


def _grow(
    free: Mapping[str, list[np.ndarray]],
    candidates: Mapping[str, list[np.ndarray]],
    labels: np.ndarray,
    spells: np.ndarray,
) -> list[str]:
    """Each of the commonest classes is set against the rest."""
    classes = np.argsort(-np.bincount(labels), kind="stable")[:_MOST_CLASSES]
    if len(classes) < 2:
        return []
    truth = labels == (classes[1:] if len(classes) == 2 else classes)[:, None]
    odds = scipy.special.logit(truth.mean(axis=1, keepdims=True)) + np.zeros(truth.shape)
    views, price = {**free, **candidates}, np.log(len(candidates) + 1)
    chosen: list[str] = []

    def best(name: str) -> tuple[float, np.ndarray, np.ndarray]:
        """A table's gain in marginal likelihood, its cells, and its (classes, cells) log odds."""
        found = []
        for cells in views[name]:
            size = int(cells.max()) + 1
            index = cells + size * spells
            # Each is (classes, spells, cells).
            g, h = (
                np.array(
                    [np.bincount(index, row, _SPELLS * size).reshape(-1, size) for row in rows]
                )
                for rows in (slope, curve)
            )
            spread = h.sum(axis=1) + _PRECISIONS
            gains = (g.sum(axis=1) ** 2 / spread - np.log(spread / _PRECISIONS)).sum((1, 2)) / 2
            gain, place = gains.max(), gains.argmax()
            if name in candidates and name not in chosen:
                others = _STEP * (g.sum(axis=1)[:, None] - g) / (spread[place][:, None] - h)
                held = (others * g - others**2 * h / 2).sum(axis=(0, 2))
                holds = held.sum() > _ERRORS * held.std(ddof=1) * _SPELLS**0.5
                holds &= held[-_SPELLS // 3 :].sum() >= 0
                gain = gain - price if holds and len(chosen) < _MOST_FEATURES else -price
            found.append((gain, cells, g.sum(axis=1) / spread[place]))
        return max(found, key=lambda table: table[0])

    # Gains mostly shrink, so only the best is measured again, until none is left.
    queue: list[tuple[float, str]] = []
    for _ in range(_MOST_STEPS):
        fitted = scipy.special.expit(odds)
        slope, curve = truth - fitted, fitted * (1 - fitted)
        fresh: dict[str, tuple[float, np.ndarray, np.ndarray]] = {}
        while queue and queue[0][1] not in fresh:
            fresh[queue[0][1]] = best(name := queue[0][1])
            heapq.heapreplace(queue, (-fresh[name][0], name))
        if not queue or queue[0][0] > -1:
            fresh = {name: fresh.get(name) or best(name) for name in views}
            queue = sorted((-table[0], name) for name, table in fresh.items())
            if queue[0][0] > -1:
                break
        _, cells, table = fresh[name := queue[0][1]]
        odds += _STEP * table.clip(-3, 3)[:, cells]
        chosen += [name] * (name in candidates and name not in chosen)
    return chosen


@dataclass(frozen=True, kw_only=True)
class SelectingSetup(Setup):
    """For rows that have every candidate: a fold selects among them on its own rows."""

    recipe: Recipe

    def plan(self, classes: Classes = ()) -> Plan[Model]:
        drawn = yield from ask(sample_of(self, self.recipe, list(self.recipe.derived)))
        kept = earning(self.recipe, self, *drawn.rows()) if drawn.by_class else []
        idle = self.recipe.derived.keys() - kept
        columns = (
            Column(c.name, c.kind, "left out") if c.name in idle else c for c in self.columns
        )
        return (yield from Setup.plan(replace(self, columns=tuple(columns)), classes))
