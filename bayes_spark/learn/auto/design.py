"""What `auto` chooses once and an update keeps, and the Bayesian tables that it makes of counts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.features.standardised import Standardised
from bayes_spark.learn.auto.centring import CellValues, by_column
from bayes_spark.learn.auto.crosses import Cross, CrossedCounts
from bayes_spark.learn.auto.discriminants import estimate
from bayes_spark.learn.auto.families import FamilyTable
from bayes_spark.learn.auto.resolutions import is_many_valued
from bayes_spark.learn.auto.totals import Totals
from bayes_spark.learn.task import Task
from bayes_spark.learn.weighting.sample import FittingSample, rows_per_class
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.lookup import Lookup, LookupBlock
from bayes_spark.stats.counts import Family


@dataclass(frozen=True)
class Term:
    """A family of views, the pseudo-count of its table, and its weight."""

    family: Family
    strength: float
    weight: float = 0.0


@dataclass(frozen=True)
class Drawn:
    """The sample on which the terms were chosen: its distinct rows, the most that a class may
    have, how often a row recurs, and the least and greatest value of each number."""

    rows: int
    per_class: int
    repeats: float
    ranges: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, task: Task, views: Sequence[Feature], fitting: FittingSample) -> "Drawn":
        numbers = {v.column: task.profile.columns[v.column] for v in views if isinstance(v, Bins)}
        return cls(
            len(fitting.rows),
            rows_per_class(task, len(fitting.rows.batch.binding.kinds)),
            round(float(fitting.observations.mean()), 2),
            {name: (histogram.low, histogram.high) for name, histogram in numbers.items()},
        )


@dataclass(frozen=True)
class Design:
    """`forms` are the discriminants over `scales`, with their weights; `sides` are the
    weights of the terms of text, sequence and Gaussian columns.

    By class, `units` is the weight of one observation and `offsets` calibrate the scores.
    A design with no `drawn` is of a model that keeps no sample: see `frozen_blocks`.
    """

    views: tuple[Feature, ...]
    terms: tuple[Term, ...]
    scales: tuple[Standardised, ...]
    forms: dict[str, float]
    units: dict[Any, float]
    offsets: dict[Any, float] = field(default_factory=dict)
    sides: dict[str, float] = field(default_factory=dict)
    crosses: tuple[Cross, ...] = ()
    drawn: Drawn | None = None

    def features(self, term: Term) -> tuple[Feature, ...]:
        return tuple(self.views[view] for view in term.family)

    def crossed(self, totals: Totals) -> Iterator[tuple[Cross, CrossedCounts]]:
        return zip(self.crosses, totals.crosses, strict=True)

    def in_observations(self, sums: np.ndarray, classes: Classes) -> np.ndarray:
        """Weighted sums, (classes, ...), as numbers of observations."""
        usual = min(self.units.values())
        return (sums.T / [self.units.get(value, usual) for value in classes]).T

    def tables(self, totals: Totals) -> Iterator[CellValues]:
        """The weighted evidence of each family."""
        for term in self.terms:
            if term.weight:
                observed = self.in_observations(totals.counts[term.family], totals.classes)
                table = FamilyTable.of(self.features(term), observed, term.strength)
                yield CellValues(table.features, term.weight * table.evidence().astype(float))

    def dense_tables(self, totals: Totals) -> Iterator[CellValues]:
        terms = tuple(term for term in self.terms if not is_many_valued(self.features(term)[0]))
        return replace(self, terms=terms).tables(totals)

    def sparse_tables(self, totals: Totals) -> Iterator[CellValues]:
        """Those of many-valued columns, alone and crossed."""
        terms = tuple(term for term in self.terms if is_many_valued(self.features(term)[0]))
        yield from replace(self, terms=terms).tables(totals)
        for cross, counts in self.crossed(totals):
            if cross.weight:
                yield CellValues((counts.feature,), cross.weight * counts.evidence(cross))

    def discriminants(self, totals: Totals, factor: float = 1.0) -> list[Block]:
        sums = self.in_observations(totals.sums, totals.classes)
        forms = [(form, weight * factor) for form, weight in self.forms.items()]
        return [estimate(self.scales, sums, form, weight) for form, weight in forms if weight]

    def frozen_blocks(self, totals: Totals) -> list[Block]:
        """With no sample there is nothing to refit or centre on."""
        block = lookup_block(list(by_column(self.tables(totals))), len(totals.classes))
        return [block, *self.discriminants(totals)]


def lookup_block(
    tables: Sequence[CellValues],
    classes: int,
    counts: Callable[[tuple[Feature, ...]], np.ndarray | None] = lambda features: None,
) -> LookupBlock:
    features = tuple(dict.fromkeys(feature for table in tables for feature in table.features))
    place = {feature: i for i, feature in enumerate(features)}
    lookups = (
        Lookup(tuple(place[f] for f in table.features), table.values, counts(table.features))
        for table in tables
    )
    return LookupBlock(features, tuple(lookups))
