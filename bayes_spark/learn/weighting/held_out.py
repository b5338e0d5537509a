"""The terms of any model on a sample, each row's from a model that was trained without it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Plan, together
from bayes_spark.engine.rows import Rows
from bayes_spark.engine.transforms import under
from bayes_spark.features.hashing import hash_rows
from bayes_spark.model.blocks.weighted import finite
from bayes_spark.model.model import Model

#: One wild row must not decide a weight.
_WIDEST_TERM = 1e3


@dataclass(frozen=True, eq=False)
class _Without:
    """Leaves out these `shares` of the rows that have these ascending `keys`."""

    columns: tuple[str, ...]
    classes: Classes
    keys: np.ndarray
    shares: np.ndarray

    def apply(self, rows: Rows) -> Rows:
        positions = np.array([*map(self.classes.index, rows.classes), -1])
        keys = hash_rows(rows.batch, self.columns) + positions[rows.labels].astype(np.uint64)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        weights = rows.weights_or_ones * (1 - self.shares[places] * (self.keys[places] == keys))
        return Rows(rows.batch, rows.classes, rows.labels, weights).take(np.flatnonzero(weights))


def held_out_terms(
    rows: Rows, hashes: np.ndarray, copies: np.ndarray, folds: int, train: Callable[[], Plan[Model]]
) -> Plan[dict[str, np.ndarray]]:
    """(classes, rows) for each name of a term. The folds share their passes.

    Each of the distinct `rows` is so many `copies` of an observation, of which one is held out.
    """
    keys, names = hashes + rows.labels.astype(np.uint64), tuple(rows.batch.binding.kinds)
    parts = [np.arange(start, len(rows), folds) for start in range(min(folds, len(rows)))]
    parts = [part[np.argsort(keys[part])] for part in parts]
    models = yield from together(
        under(_Without(names, rows.classes, keys[part], 1 / copies[part]), train())
        for part in parts
    )
    terms: dict[str, np.ndarray] = {}
    for part, model in zip(parts, models, strict=True):
        for name, term in model.terms(rows.batch.take(part)):
            term = finite(term)
            total = terms.setdefault(name, np.zeros((len(rows.classes), len(rows)), np.float32))
            total[:, part] += np.maximum(term - term.max(axis=0), -_WIDEST_TERM)
    return terms
