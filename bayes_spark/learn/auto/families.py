"""From a family's counts to its evidence: for new rows, and for counted rows, each left out.

A family is its parents, then its child. With no parents the evidence is
log P(class | child) / P(class). Otherwise it is what the last parent adds,

    log P(child | class, parents) / P(child | class, all parents but the last),

where each of these tables is shrunk toward the one with a parent fewer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np

from bayes_spark.engine.rows import Rows
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.learn.auto.resolutions import joins_families
from bayes_spark.learn.auto.timeline import Timeline
from bayes_spark.learn.smoothing import log_bayes_factors, shrunk
from bayes_spark.learn.weighting.sample import FittingSample
from bayes_spark.stats.kernel import cells_of

#: Pseudo-counts for each value of the child, in a table with parents.
STRENGTH = 1.0
#: The standard deviation of the blur, in bins.
_BLUR, _WIDE_BLUR, _MANY_BINS = 0.5, 1.5, 20


@dataclass(frozen=True)
class FamilyTable:
    """`counts` are in observations and blurred: (classes, codes of each feature...)."""

    features: tuple[Feature, ...]
    counts: np.ndarray
    strength: float

    @classmethod
    def of(cls, features: Sequence[Feature], counts: np.ndarray, strength: float) -> "FamilyTable":
        counts = counts.astype(np.float32)
        counts[..., 0] = 0
        for axis, feature in enumerate(features, start=1):
            if (kernel := _kernel(feature)) is not None:
                counts = np.moveaxis(np.tensordot(kernel, counts, (1, axis)), 0, axis)
        return cls(tuple(features), np.ascontiguousarray(counts), strength)

    def evidence(self) -> np.ndarray:
        """Shaped as `counts`, and 0 wherever a code is 0."""
        if len(self.features) == 1:
            prior = shares(self.counts.sum(axis=1))[:, None]
            ratio = (self.counts / prior + self.strength) / (self.counts.sum(0) + self.strength)
        else:
            levels = self._levels()
            simpler = chance = shares(levels[0].sum(axis=0).ravel())
            for level in levels:
                totals = level.sum(axis=-1, keepdims=True)
                simpler, chance = chance, self._shrunk(level, totals, chance)
            ratio = chance / simpler
        evidence = np.log(ratio)
        for axis in range(1, evidence.ndim):
            evidence.swapaxes(0, axis)[0] = 0
        return evidence

    def held_out(self, fitting: FittingSample) -> np.ndarray:
        """Each sample row's evidence from the counts without that row: (classes, rows)."""
        codes = [fitting.rows.batch.codes(feature) for feature in self.features]
        cells, present = np.zeros(len(fitting.rows), np.intp), np.ones(len(fitting.rows), bool)
        for size, code in zip(self.counts.shape[1:], codes, strict=True):
            cells *= size
            cells += code
            present &= code > 0
        term = self.evidence().reshape(len(self.counts), -1).take(cells, axis=1)
        own = (
            self._alone(fitting, cells) if len(codes) == 1 else self._given_parents(fitting, codes)
        )
        places = fitting.rows.labels * len(cells) + np.arange(len(cells))
        term.ravel()[places] = np.log(own) * present
        return term

    def _alone(self, fitting: FittingSample, cells: np.ndarray) -> np.ndarray:
        labels = fitting.rows.labels
        own = _kept(self.features[0], cells, fitting.left_out)
        rest = np.maximum(self.counts.ravel().take(labels * self.counts.shape[1] + cells) - own, 0)
        prior = shares(self.counts.sum(axis=1)).take(labels)
        # The divisor is that of the other classes' entries, and cancels in the posterior.
        return (rest / prior + self.strength) / (self.counts.sum(0) + self.strength).take(cells)

    def _given_parents(self, fitting: FittingSample, codes: list[np.ndarray]) -> np.ndarray:
        levels, child = self._levels(), codes[-1]
        context, own = fitting.rows.labels, fitting.left_out
        own_share = _kept(self.features[-1], child, np.ones(1, np.float32))
        simpler = chance = shares(levels[0].sum(axis=0).ravel()).take(child)
        for depth, level in enumerate(levels):
            if depth:
                context = context * level.shape[depth] + codes[depth - 1]
                own = _kept(self.features[depth - 1], codes[depth - 1], own)
            counts = level.ravel().take(context * level.shape[-1] + child) - own * own_share
            totals = level.sum(axis=-1).ravel().take(context) - own
            shrunk = self._shrunk(np.maximum(counts, 0), np.maximum(totals, 0), chance)
            simpler, chance = chance, shrunk
        return chance / simpler

    def _levels(self) -> list[np.ndarray]:
        """The counts with no parent, with the first, with the first two..., on the same axes."""
        levels = [self.counts]
        for axis in range(self.counts.ndim - 2, 0, -1):
            levels.insert(0, levels[0].sum(axis=axis, keepdims=True))
        return levels

    def _shrunk(self, counts: np.ndarray, totals: np.ndarray, simpler: np.ndarray) -> np.ndarray:
        pseudo = self.strength * max(self.features[-1].size, 1)
        return np.maximum(shrunk(counts, simpler, pseudo, totals), 1e-30)


def from_earlier(
    features: Sequence[Feature], strength: float, rows: Rows, timeline: Timeline
) -> np.ndarray:
    """Each sample row's evidence from the periods before its own: (classes, rows)."""
    sizes = [feature.size + 1 for feature in features]
    cells = cells_of(rows.batch, features)
    term = np.zeros((len(rows.classes), len(rows)), np.float32)
    for later, counts in timeline.earlier(rows, cells, prod(sizes)):
        evidence = FamilyTable.of(features, counts.reshape(-1, *sizes), strength).evidence()
        term[:, later] = evidence.reshape(len(counts), -1).take(cells.take(later), axis=1)
    return term


def strength_alone(counts: np.ndarray) -> tuple[float, float]:
    """The pseudo-count that makes one feature's (classes, codes) likeliest, and the log Bayes
    factor against its having no bearing on the class."""
    counts = counts[:, 1:]
    factors = log_bayes_factors(counts.T, shares(counts.sum(axis=1)))
    return 2.0 ** int(factors.argmax()), float(factors.max())


def shares(counts: np.ndarray) -> np.ndarray:
    return (counts + 0.1) / (counts + 0.1).sum()


def _kept(feature: Feature, codes: np.ndarray, amount: np.ndarray) -> np.ndarray:
    """What stays of a row's `amount` at its own code, after blurring."""
    kernel = _kernel(feature)
    return amount if kernel is None else amount * np.diag(kernel).take(codes)


def _kernel(feature: Feature) -> np.ndarray | None:
    """Neighbouring bins share their rows. The coarsest and the finest scale stay sharp."""
    if isinstance(feature, Bins) and len(feature.cuts) > 3 and joins_families(feature):
        return _blur(len(feature.cuts) + 1, feature.size + 1)
    return None


@lru_cache
def _blur(bins: int, codes: int) -> np.ndarray:
    """(to, from): a normal kernel over the bins, which leaves missing values where they are."""
    width = _BLUR if bins < _MANY_BINS else _WIDE_BLUR
    distances = np.subtract.outer(range(bins), range(bins)) / width
    kernel = np.eye(codes)
    kernel[1 : bins + 1, 1 : bins + 1] = np.exp(-(distances**2) / 2) * (abs(distances) < 4)
    return (kernel / kernel.sum(axis=0)).astype(np.float32)
