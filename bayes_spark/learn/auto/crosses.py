"""Crossed counts: what a pair of many-valued columns says beyond the first of them.

    log P(class | first, second) / P(class | first)

Each estimate is shrunk toward the simpler one. Only the pairs that occur in the sample are
counted, which bounds the table whatever the number of rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bayes_spark.engine.plan import Plan
from bayes_spark.features.crossed import Crossed
from bayes_spark.features.encoding import Categories, Feature
from bayes_spark.learn.auto.families import shares, strength_alone
from bayes_spark.learn.auto.timeline import Timeline
from bayes_spark.learn.smoothing import shrunk, sparse_log_bayes_factors
from bayes_spark.learn.weighting.sample import FittingSample
from bayes_spark.stats.counts import CountFamilies

#: The columns that are tried in pairs, and the most classes times rows of all that are tried.
_COLUMNS, _TRIED_CELLS = 10, 2**24
#: A pair with fewer cells is a family's job.
_LEAST_CELLS = 1000


@dataclass(frozen=True)
class Cross:
    """Two views, the pseudo-counts of the first alone and of the pair, and the term's weight."""

    first: int
    second: int
    strengths: tuple[float, float]
    weight: float = 0.0


@dataclass(frozen=True)
class CrossedCounts:
    """In observations, (classes, codes): those of the pairs, and of their first column."""

    feature: Crossed
    pairs: np.ndarray
    firsts: np.ndarray

    @classmethod
    def of(cls, feature: Crossed, fitting: FittingSample) -> "CrossedCounts":
        rows = fitting.rows
        counts = (rows.count(rows.batch.codes(f), f.size + 1) for f in (feature, feature.first))
        return cls(feature, *counts)

    def strengths(self) -> tuple[float, float] | None:
        """The likeliest pseudo-counts, or None if the pairs say no more than their first column."""
        alone, _ = strength_alone(self.firsts)
        pairs, prior = self.pairs[:, 1:], shares(self.firsts.sum(axis=1))[:, None]
        simpler = shrunk(self.firsts, prior, alone, self.firsts.sum(axis=0))
        simpler = simpler.take(self.feature.pairs[0], axis=1)
        factors = sparse_log_bayes_factors(pairs[pairs > 0], simpler[pairs > 0], pairs.sum(axis=0))
        return (alone, 2.0 ** int(factors.argmax())) if factors.max() > 0 else None

    def evidence(self, cross: Cross) -> np.ndarray:
        """(classes, codes), and 0 for a pair that was not counted."""
        firsts = self.firsts.take(self.feature.pairs[0], axis=1)
        return np.pad(self._evidence(cross, self.pairs[:, 1:], firsts), ((0, 0), (1, 0)))

    def held_out(
        self, cross: Cross, fitting: FittingSample, timeline: Timeline | None
    ) -> np.ndarray:
        """Each sample row's evidence without that row, or from earlier periods: (classes, rows)."""
        rows, size = fitting.rows, self.feature.size + 1
        codes, first = rows.batch.codes(self.feature), rows.batch.codes(self.feature.first)
        if timeline is None:
            own = (rows.labels == np.arange(len(rows.classes))[:, None]) * fitting.left_out
            pairs = np.maximum(self.pairs.take(codes, axis=1) - own, 0)
            firsts = np.maximum(self.firsts.take(first, axis=1) - own, 0)
            # Without its only row in the sample, a pair would not have been counted.
            counted = np.bincount(codes, fitting.observations, size).take(codes) > 1
            return self._evidence(cross, pairs, firsts) * (counted & (codes > 0))
        term = np.zeros((len(rows.classes), len(rows)), np.float32)
        by_first = timeline.earlier(rows, first, self.firsts.shape[1])
        by_pair = timeline.earlier(rows, codes, size)
        for (later, pairs), (_, firsts) in zip(by_pair, by_first, strict=True):
            term[:, later] = self._evidence(cross, pairs[:, codes[later]], firsts[:, first[later]])
        return term * (codes > 0)

    def _evidence(self, cross: Cross, pairs: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        prior = shares(self.firsts.sum(axis=1))[:, None]
        simpler = shrunk(firsts, prior, cross.strengths[0], firsts.sum(axis=0))
        chance = shrunk(pairs, simpler, cross.strengths[1], pairs.sum(axis=0))
        return np.log(chance / simpler).astype(np.float32)


def crossed(views: Sequence[Feature], first: int, second: int, fitting: FittingSample) -> Crossed:
    one, other = views[first], views[second]
    assert isinstance(one, Categories) and isinstance(other, Categories)
    return Crossed.of(one, other, fitting.rows.batch)


def count_crosses(
    features: Sequence[Crossed], fitting: FittingSample
) -> Plan[tuple[CrossedCounts, ...]]:
    """On all rows, in one pass."""
    if not features:
        return ()
    counted = yield [CountFamilies((pair, pair.first), ((0,), (1,))) for pair in features]
    found = [counts.for_classes(fitting.rows.classes) for counts in counted]
    units = fitting.units[:, None]
    return tuple(
        CrossedCounts(pair, counts[0,] / units, counts[1,] / units)
        for pair, counts in zip(features, found, strict=True)
    )


def candidates(
    views: Sequence[Feature], ranked: Sequence[int], fitting: FittingSample
) -> Iterator[tuple[Cross, CrossedCounts]]:
    """Pairs of the most informative columns, of which at least one has too many values to be whole
    in a family. The one with fewer values comes first."""
    columns = [view for view in ranked if isinstance(views[view], Categories)][:_COLUMNS]
    large = {view for view in columns if views[view].grouped is not views[view]}
    wanted = [
        sorted(pair, key=lambda view: views[view].size)
        for pair in sorted(combinations(columns, 2), key=lambda pair: columns.index(pair[1]))
        if large & set(pair) and views[pair[0]].size * views[pair[1]].size > _LEAST_CELLS
    ]
    for first, second in wanted[: _TRIED_CELLS // (len(fitting.rows) * len(fitting.units))]:
        counts = CrossedCounts.of(crossed(views, first, second, fitting), fitting)
        if strengths := counts.strengths():
            yield Cross(first, second, strengths), counts
