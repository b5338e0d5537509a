"""A sparse joint table of several columns for each class."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.model.blocks.tree import TreeBlock
from bayes_spark.stats.combinations import key_parts, keys_of
from bayes_spark.stats.moments import by_pattern
from bayes_spark.stats.value_counts import add_columns


@dataclass(frozen=True)
class JointBlock:
    """P(values | class) is their entry in `shares` plus `rest` times a back-off probability.

    `codes`, (columns, combinations), are in order of their keys; `shares` is (classes,
    combinations) and `log_rest` is (classes,). The back-off is `naive`, or else uniform. Each
    column has its term from `naive`, and one more term holds what the table adds to them.
    """

    naive: TreeBlock
    codes: np.ndarray
    shares: np.ndarray
    log_rest: np.ndarray
    is_uniform: bool = False

    is_density = True

    @property
    def columns(self) -> tuple[str, ...]:
        return self.naive.columns

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        return tuple(combinations(self.columns, 2))

    @property
    def name(self) -> str:
        """That of the term which belongs to no one column."""
        return f"({' with '.join(self.columns)})" if len(self.columns) <= 4 else "(joint table)"

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        naive = np.zeros((len(self.shares), len(batch)))
        for name, term in self.naive.terms(batch):
            naive += term
            yield name, term
        features = [branch.feature for branch in self.naive.branches]
        codes = np.array([batch.codes(feature) for feature in features])
        backoff = -np.log([f.size for f in features]) @ (codes > 0) if self.is_uniform else naive
        with np.errstate(divide="ignore"):
            joint = np.logaddexp(np.log(self._shares(codes)), self.log_rest[:, None] + backoff)
        yield self.name, joint - np.where(np.isneginf(naive), 0, naive)

    @cached_property
    def _keys(self) -> np.ndarray:
        return keys_of(self.codes)

    def _shares(self, codes: np.ndarray) -> np.ndarray:
        """(classes, rows): the sum over the combinations that agree with what each row has."""
        found = np.zeros((len(self.shares), codes.shape[1]))
        if not self.shares.size:
            return found
        keys, parts = keys_of(codes), key_parts(len(codes))
        patterns, pattern_of = by_pattern(codes > 0)
        members = np.split(np.argsort(pattern_of), np.cumsum(np.bincount(pattern_of))[:-1])
        for observed, rows in zip(patterns, members, strict=False):
            if observed.all():
                places, hits = _find(self._keys, keys[rows])
                found[:, rows[hits]] = self.shares[:, places]
                continue
            known = self._keys.copy()
            for i in np.flatnonzero(~observed):
                known -= self.codes[i].astype(np.uint64) * parts[i]
            asked, each = np.unique(keys[rows], return_inverse=True)
            places, hits = _find(asked, known)
            found[:, rows] = add_columns(self.shares[:, hits], places, len(asked))[:, each]
        return found


def _find(ascending: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of those keys that occur, and which keys they are."""
    places = np.searchsorted(ascending, keys)
    hits = np.flatnonzero(ascending.take(places, mode="clip") == keys)
    return places[hits], hits
