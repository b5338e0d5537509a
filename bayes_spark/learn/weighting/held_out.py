"""The terms of any model on the sample, each row's from a model that was trained without it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_spark.engine.plan import Plan, Request, ask, through, together
from bayes_spark.engine.rows import Rows
from bayes_spark.features.hashing import hash_rows
from bayes_spark.learn.task import Task
from bayes_spark.learn.weighting.sample import FittingSample
from bayes_spark.model.blocks.weighted import finite
from bayes_spark.model.model import Model

#: Five folds suit a small table. A large one misses the rows less, and gets two, which are quicker.
_SMALL_TABLE = 50_000
#: One wild row must not decide a weight.
_WIDEST_TERM = 1e3


@dataclass(frozen=True, eq=False)
class SampleFold:
    """Rows by the ascending keys of their columns and class, and the share of each to leave out."""

    names: tuple[str, ...]
    classes: tuple[Any, ...]
    keys: np.ndarray
    shares: np.ndarray

    def removed_from(self, rows: Rows) -> Rows:
        if self not in rows.splits:
            positions = np.array([*map(self.classes.index, rows.classes), -1])
            keys = _keys(hash_rows(rows.batch, self.names), positions[rows.labels])
            places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
            weights = 1 - self.shares[places] * (self.keys[places] == keys)
            weights *= 1 if rows.weights is None else rows.weights
            rest = Rows(rows.batch, rows.classes, rows.labels, weights)
            rows.splits[self] = {"rest": rest.take(np.flatnonzero(weights))}
        return rows.splits[self]["rest"]


@dataclass(frozen=True)
class Without(Request[Any]):
    request: Request[Any]
    fold: SampleFold

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return (*self.request.columns, *self.fold.names)

    def measure(self, rows: Rows) -> Any:
        return self.request.answer(self.fold.removed_from(rows))


def held_out_terms(
    task: Task, fitting: FittingSample, train: Callable[[], Plan[Model]]
) -> Plan[dict[str, np.ndarray]]:
    """(classes, rows) for each name of a term. The folds share their passes."""
    rows = fitting.rows
    count = min(5 if task.profile.rows <= _SMALL_TABLE else 2, len(rows))
    parts = [np.arange(start, len(rows), count) for start in range(count)]
    models = yield from together(_without(_fold(fitting, part), train()) for part in parts)
    terms: dict[str, np.ndarray] = {}
    for part, model in zip(parts, models, strict=True):
        for name, term in model.terms(rows.batch.take(part)):
            term = finite(term)
            total = terms.setdefault(name, np.zeros((len(rows.classes), len(rows)), np.float32))
            total[:, part] += np.maximum(term - term.max(axis=0), -_WIDEST_TERM)
    return terms


def _fold(fitting: FittingSample, part: np.ndarray) -> SampleFold:
    keys = _keys(fitting.hashes[part], fitting.rows.labels[part])
    order = np.argsort(keys)
    shares = 1 / fitting.observations[part]
    return SampleFold(
        tuple(fitting.rows.batch.binding.kinds), fitting.rows.classes, keys[order], shares[order]
    )


def _without(fold: SampleFold, plan: Plan[Model]) -> Plan[Model]:
    return through(plan, lambda request: ask(Without(request, fold)))


def _keys(hashes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return hashes + labels.astype(np.uint64)
