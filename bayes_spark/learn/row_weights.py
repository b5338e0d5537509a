"""What a row's weight means: so many copies of it, or the share of a population that it stands for.

A count adds evidence, and a sampling weight only moves it between rows. So sampling weights are
divided by a unit, under which the rows weigh about as much as they tell.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import gcd, prod
from typing import Any

import numpy as np

from bayes_spark.engine.plan import Plan, Request, ask, done
from bayes_spark.engine.rows import Rows
from bayes_spark.engine.transforms import Parts
from bayes_spark.options.training import Training, WeightKind
from bayes_spark.stats.profile import Profile

#: So few rows are a printed table of counts, and may share a factor by chance.
_FEW_ROWS = 32
#: Whole weights up to this mean are copies: if they are not, little evidence is made up.
_FEW_COPIES = 5
#: Counts have a tail of small ones, unless the rows fill most of the cells that there could be.
_SMALL_SHARE, _FILLED_SHARE = 0.1, 0.6


@dataclass(frozen=True)
class ClassWeights:
    """`factor` divides every weight, or is None unless all are whole. `small` counts 1, 2 and 3."""

    rows: int
    total: float
    squares: float
    factor: int | None
    small: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray) -> "ClassWeights":
        is_whole = not (weights % 1).any() and weights.max() < 2**53
        factor = int(np.gcd.reduce(weights.astype(np.int64))) if is_whole else None
        small = np.array([(weights == n).sum() for n in (1, 2, 3)])
        return cls(len(weights), float(weights.sum()), float(weights @ weights), factor, small)

    def merge(self, other: "ClassWeights") -> "ClassWeights":
        return ClassWeights(
            self.rows + other.rows,
            self.total + other.total,
            self.squares + other.squares,
            self.factor and other.factor and gcd(self.factor, other.factor),
            self.small + other.small,
        )


@dataclass(frozen=True)
class Weights:
    by_class: Mapping[Any, ClassWeights]

    def merge(self, other: "Weights") -> "Weights":
        shared = self.by_class.keys() & other.by_class.keys()
        both = {value: self.by_class[value].merge(other.by_class[value]) for value in shared}
        return Weights({**self.by_class, **other.by_class, **both})

    def likely_kind(self, profile: Profile, partitions: int) -> WeightKind:
        """Counts, if grouping some table by its columns could well have given these weights."""
        classes = self.by_class.values()
        if any(own.factor is None for own in classes):
            return "sampling"
        if profile.rows <= _FEW_ROWS or all(own.total <= _FEW_COPIES * own.rows for own in classes):
            return "count"
        if any(own.factor != 1 and own.rows > _FEW_ROWS / 2 for own in classes):
            return "sampling"
        small = np.sum([own.small for own in classes], axis=0)
        has_tail = small[0] and small[1] and small.sum() >= _SMALL_SHARE * profile.rows
        sizes = (c.counts.shape[1] + bool(c.missing.any()) for c in profile.columns.values())
        cells = len(classes) * partitions * prod(size or 1 for size in sizes)
        is_full = profile.rows <= cells <= profile.rows / _FILLED_SHARE
        return "count" if has_tail or is_full else "sampling"

    @property
    def units(self) -> dict[Any, float]:
        """For each class, the weight of one independent row (Kish, 1965)."""
        return {value: own.squares / own.total for value, own in self.by_class.items()}

    @property
    def unit(self) -> float:
        """Their geometric mean. A few digits hide the order in which the sums were taken."""
        return float(f"{np.exp(np.log(sorted(self.units.values())).mean()):.4g}")


@dataclass(frozen=True)
class SumWeights(Request[Weights]):
    columns = ()

    def measure(self, rows: Rows) -> Weights:
        weights, classes = rows.weights_or_ones, enumerate(rows.classes)
        return Weights({value: ClassWeights.of(weights[rows.labels == i]) for i, value in classes})


@dataclass(frozen=True)
class InUnits:
    """Weights divided by `unit`, and outside the `first` partitions by `later` as well."""

    unit: float
    first: Parts | None = None
    later: float = 1.0

    @property
    def columns(self) -> Iterable[str]:
        return self.first.columns if self.first else ()

    def apply(self, rows: Rows) -> Rows:
        units = self.unit * (np.where(self.first.has(rows), 1, self.later) if self.first else 1)
        return replace(rows, weights=rows.weights_or_ones / units, splits={})


def sum_weights(options: Training) -> Plan[Weights | None]:
    """None unless they may be sampling weights."""
    return ask(SumWeights()) if options.weight and options.weight_kind != "count" else done(None)


def in_own_units(options: Training) -> Training:
    """For a model that a learner trains within its plan, whose weights are divided already."""
    return replace(options, weight_kind="count" if options.weight else None)
