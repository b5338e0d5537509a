"""What `auto` chooses once and an update keeps, and the blocks that it makes of any counts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.features.standardised import Standardised
from bayes_spark.learn.auto.discriminants import estimate
from bayes_spark.learn.auto.families import FamilyTable
from bayes_spark.learn.auto.totals import Totals
from bayes_spark.learn.task import Task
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

    def table(self, term: Term, totals: Totals) -> FamilyTable:
        observed = self.in_observations(totals.counts[term.family], totals.classes)
        return FamilyTable.of([self.views[view] for view in term.family], observed, term.strength)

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


def describe(design: Design, task: Task) -> list[str]:
    used = [[design.views[view] for view in term.family] for term in design.terms if term.weight]
    alone = {family[0].column for family in used if len(family) == 1}
    depths = Counter(len(family) - 1 for family in used if len(family) > 1)
    parts = [f"{_count(len(alone), 'table')} of one column"] if alone else []
    parts += [f"{_count(n, 'table')} with {_count(k, 'parent')}" for k, n in sorted(depths.items())]
    if forms := [form for form, weight in design.forms.items() if weight]:
        parts.append(f"discriminants over {len(design.scales)} numbers ({', '.join(forms)})")
    parts += [f'weight {weight:.2f} for "{name}"' for name, weight in design.sides.items()]
    notices = [f"auto chose {', '.join(parts)}."] if parts else []
    if valued := sorted({view.column for family in used for view in family if view.missing_code}):
        more = f" and {len(valued) - 5} more" if valued[5:] else ""
        notices.append(f"A missing value is evidence in {', '.join(valued[:5])}{more}.")
    if task.options.smoothing != "hierarchical":
        notices.append(
            f"auto shrinks its own tables, so --smoothing {task.options.smoothing} does not apply "
            "to them. To use it there, choose another --classifier."
        )
    return notices


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
