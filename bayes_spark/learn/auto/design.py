"""What `auto` chooses once and an update keeps, and the blocks that it makes of any counts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayes_spark.codec import stored
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.features.standard import Standardised
from bayes_spark.learn.auto.discriminants import estimate
from bayes_spark.learn.auto.tables import Table
from bayes_spark.learn.auto.totals import Totals
from bayes_spark.model.block import Block
from bayes_spark.model.lookup import Lookup, LookupBlock
from bayes_spark.stats.classes import Classes
from bayes_spark.stats.counts import Family


@stored("auto_term")
@dataclass(frozen=True)
class Term:
    """A family of views, the pseudo-count of its table, and its weight."""

    family: Family
    strength: float
    weight: float = 0.0


@stored("auto_design")
@dataclass(frozen=True)
class Design:
    """`forms` are the discriminants over `scales`, with their weights; `sides` are the
    weights of the terms of text, sequence and Gaussian columns.

    By class, `units` is the weight of one observation and `offsets` calibrate the scores.
    """

    views: tuple[Feature, ...]
    terms: tuple[Term, ...]
    scales: tuple[Standardised, ...]
    forms: dict[str, float]
    units: dict[Any, float]
    offsets: dict[Any, float] = field(default_factory=dict)
    sides: dict[str, float] = field(default_factory=dict)

    def in_observations(self, sums: np.ndarray, classes: Classes) -> np.ndarray:
        """Weighted sums, (classes, ...), as numbers of observations."""
        usual = min(self.units.values())
        return (sums.T / [self.units.get(value, usual) for value in classes]).T

    def table(self, term: Term, totals: Totals) -> Table:
        observed = self.in_observations(totals.counts[term.family], totals.classes)
        return Table.of([self.views[view] for view in term.family], observed, term.strength)

    def blocks(self, totals: Totals) -> list[Block]:
        sums = self.in_observations(totals.sums, totals.classes)
        forms = [(form, weight) for form, weight in self.forms.items() if weight]
        return [self._lookups(totals), *(estimate(self.scales, sums, *form) for form in forms)]

    def _lookups(self, totals: Totals) -> LookupBlock:
        weighted = [
            (table.features, term.weight * table.evidence().astype(float))
            for term in self.terms
            if term.weight
            for table in [self.table(term, totals)]
        ]
        tables = [*_by_column(weighted), *(entry for entry in weighted if len(entry[0]) > 1)]
        features = tuple(dict.fromkeys(feature for family, _ in tables for feature in family))
        place = {feature: i for i, feature in enumerate(features)}
        lookups = (Lookup(tuple(place[f] for f in family), evidence) for family, evidence in tables)
        offset = np.array([self.offsets.get(value, 0.0) for value in totals.classes])
        return LookupBlock(features, tuple(lookups), offset)


Weighted = tuple[tuple[Feature, ...], np.ndarray]


def _by_column(tables: list[Weighted]) -> Iterator[Weighted]:
    """The tables without parents, as one for each column, over its finest distinctions."""
    columns = defaultdict(list)
    for family, evidence in tables:
        if len(family) == 1:
            columns[family[0].column].append((family[0], evidence))
    for own in columns.values():
        finest = max((view for view, _ in own), key=lambda view: view.size)
        if isinstance(finest, Bins):
            cuts = {cut for view, _ in own if isinstance(view, Bins) for cut in view.cuts}
            finest = replace(finest, cuts=tuple(sorted(cuts)))
        yield (finest,), np.sum([evidence[:, finest.translate(view)] for view, evidence in own], 0)
