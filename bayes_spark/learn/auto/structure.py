"""Chooses the terms of `auto` on the sample, and weighs them under the counts of all rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.learn.auto import crosses, discriminants
from bayes_spark.learn.auto.design import Design, Drawn, Term
from bayes_spark.learn.auto.families import STRENGTH, FamilyTable, from_earlier, strength_alone
from bayes_spark.learn.auto.propose import Proposer
from bayes_spark.learn.auto.resolutions import is_many_valued, joins_families
from bayes_spark.learn.auto.search import LEAST_GAIN, Selection, search
from bayes_spark.learn.auto.timeline import Timeline, may_interact
from bayes_spark.learn.auto.totals import Totals, count_sample, margin
from bayes_spark.learn.task import Task
from bayes_spark.learn.weighting.sample import FittingSample
from bayes_spark.learn.weighting.weights import Observations, Penalty, fit_weights
from bayes_spark.stats.counts import Family
from bayes_spark.stats.kernel import combine
from bayes_spark.stats.products import SumProducts

_MAX_PARENTS = 5
#: A family's cells: for one class, for all classes, and of all families together.
_FAMILY_CELLS, _TABLE_CELLS, _MODEL_CELLS = 2**12, 2**17, 2**22
#: Only so many views, the most informative, are in families.
_FAMILY_VIEWS = 200
#: The log likelihood that a discriminant must add. It has few rivals, so little is by chance.
_FORM_GAIN = 0.2
#: With two classes it must also remove this share of the loss, since it rules out a scorecard.
_FORM_SHARE = 0.02
#: So few rows can neither rule a column out nor say how much to shrink it.
_FEW_ROWS, _FEW_ROWS_STRENGTH = 30, 2.0
_MOST_CROSSES = 12


def choose_terms(
    task: Task, views: tuple[Feature, ...], fitting: FittingSample, timeline: Timeline | None
) -> Design:
    """Single columns, then the discriminants, crosses and families that add to them."""
    units = dict(zip(task.classes, fitting.units.tolist(), strict=True))
    margins = [
        count_sample([view], fitting)
        if isinstance(view, CalendarPart)
        else margin(task.profile, view) / fitting.units[:, None]
        for view in views
    ]
    given = task.options.smoothing_strength
    ranked, singles = _singles(views, margins, given)

    def held_out(term: Term) -> np.ndarray:
        (view,) = term.family
        return _held_out([views[view]], margins[view], term.strength, fitting, timeline)

    first = [reduce(np.add, map(held_out, own)) for own in fitting.sharing_weights(singles)]
    spells = timeline.seasons if timeline else None
    selection = Selection(first, fitting.capacity, _judged(fitting.observed, timeline), spells)
    del first

    # A monotone column's interactions are left to the corrections, which can be held to its order.
    ranked = [view for view in ranked if views[view].column not in task.options.monotone]
    ranked = [view for view in ranked if may_interact(views[view], fitting, timeline)]
    numbers = [views[view].column for view in ranked if isinstance(views[view], Bins)]
    scales = discriminants.choose_scales(task, (n for n in numbers if n not in task.options.cuts))
    forms = list(discriminants.FORMS) if scales and max_parents(task) else []
    if forms:
        sums = SumProducts(scales).measure(fitting.rows).sums
        terms = discriminants.held_out(scales, sums, forms, fitting, timeline)
        loss = selection.outcomes.loss(selection.fit.scores)
        least = _FORM_GAIN + _FORM_SHARE * loss * (len(task.classes) == 2)
        forms = [forms[i] for i in selection.consider(terms, least)]

    found = list(crosses.candidates(views, ranked, fitting)) if max_parents(task) else []
    terms = [counts.held_out(cross, fitting, timeline) for cross, counts in found]
    added = selection.consider(terms, LEAST_GAIN, _MOST_CROSSES) if terms else []
    crossed = tuple(found[i][0] for i in added)
    del found, terms

    strength = given or STRENGTH
    usable = [view for view in ranked if joins_families(views[view])][:_FAMILY_VIEWS]
    families = _families(task, views, usable, strength, selection, fitting, timeline)
    return Design(
        views,
        (*singles, *(Term(family, strength) for family in families)),
        scales if forms else (),
        dict.fromkeys(forms, 0.0),
        units,
        crosses=crossed,
        drawn=Drawn.of(task, views, fitting),
    )


class Weighing:
    """Each term's held-out evidence on the sample under some counts, and its weight."""

    def __init__(
        self,
        design: Design,
        totals: Totals,
        sides: dict[str, np.ndarray],
        fitting: FittingSample,
        timeline: Timeline | None,
    ) -> None:
        self._design, self._sides, self._classes = design, list(sides), totals.classes
        self._population = fitting.population
        self._outcomes = _judged(fitting.population, timeline)
        alike = fitting.sharing_weights([term for term in design.terms if len(term.family) == 1])
        self._groups = alike + [[term] for term in design.terms if len(term.family) > 1]
        sums = design.in_observations(totals.sums, totals.classes)
        others = [
            *discriminants.held_out(design.scales, sums, design.forms, fitting, timeline),
            *sides.values(),
            *(found.held_out(cross, fitting, timeline) for cross, found in design.crossed(totals)),
        ]
        shape = len(self._groups) + len(others), len(sums), len(fitting.rows)
        self._terms = np.zeros(shape, np.float32)
        self._sparse: dict[int, np.ndarray] = {}
        for place, group in enumerate(self._groups):
            for term in group:
                features = design.features(term)
                counts = design.in_observations(totals.counts[term.family], totals.classes)
                values = _held_out(features, counts, term.strength, fitting, timeline)
                self._terms[place] += values
                if is_many_valued(features[0]):
                    self._sparse[place] = self._sparse.get(place, 0) + values
        for place, values in enumerate(others, start=len(self._groups)):
            self._terms[place] = values
        self._penalty = Penalty.of(len(alike), len(self._terms) - len(alike))
        self._fit = fit_weights(self._terms, self._outcomes, self._penalty)

    def weighted(self, seen: np.ndarray | None = None) -> tuple[Design, np.ndarray, np.ndarray]:
        """The design with the weights and offsets that suit all rows, or those `seen`. Then, as
        (classes, rows), the weighted discriminants, and the other terms that get no corrections."""
        fit, design, outcomes = self._fit, self._design, self._outcomes
        if seen is not None:
            outcomes = replace(outcomes, weights=outcomes.weights * seen)
            fit = fit_weights(self._terms, outcomes, self._penalty, fit, steps=2)
        rounded = np.round(fit.weights, 4)
        weights = iter(rounded.tolist())
        groups = [(group, next(weights)) for group in self._groups]
        offsets = fit.offset + self._outcomes.log_prior - self._population.log_prior
        design = replace(
            design,
            terms=tuple(replace(t, weight=weight) for group, weight in groups for t in group),
            forms={form: next(weights) for form in design.forms},
            sides={name: next(weights) for name in self._sides},
            crosses=tuple(replace(cross, weight=next(weights)) for cross in design.crosses),
            offsets=dict(zip(self._classes, np.round(offsets, 4).tolist(), strict=True)),
        )
        others = self._terms[len(groups) :] * rounded[len(groups) :, None, None].astype(np.float32)
        smooth, sparse = (part.sum(axis=0) for part in np.split(others, [len(design.forms)]))
        for place, values in self._sparse.items():
            sparse += rounded[place] * values
        return design, smooth, sparse


def max_parents(task: Task) -> int:
    given = task.options.max_parents
    return _MAX_PARENTS if given is None else given


def _judged(outcomes: Observations, timeline: Timeline | None) -> Observations:
    return timeline.judged(outcomes) if timeline else outcomes


def _held_out(
    features: Sequence[Feature],
    counts: np.ndarray,
    strength: float,
    fitting: FittingSample,
    timeline: Timeline | None,
) -> np.ndarray:
    if timeline:
        return from_earlier(features, strength, fitting.rows, timeline)
    return FamilyTable.of(features, counts, strength).held_out(fitting)


def _singles(
    views: Sequence[Feature], margins: Sequence[np.ndarray], given: float | None
) -> tuple[list[int], list[Term]]:
    """The views, most informative first, and a term for each that bears on the class."""
    found = [strength_alone(counts) for counts in margins]
    ranked = sorted(range(len(views)), key=lambda view: (-found[view][1], views[view].column))
    if all(counts.sum() < _FEW_ROWS for counts in margins):
        return ranked, [Term((view,), given or _FEW_ROWS_STRENGTH) for view in ranked]
    return ranked, [Term((view,), given or found[view][0]) for view in ranked if found[view][1] > 0]


def _families(
    task: Task,
    views: Sequence[Feature],
    usable: Sequence[int],
    strength: float,
    selection: Selection,
    fitting: FittingSample,
    timeline: Timeline | None,
) -> list[Family]:
    if not usable:
        return []
    codes = {view: fitting.rows.batch.codes(views[view]) for view in usable}
    sizes, classes = [view.size + 1 for view in views], len(task.classes)
    max_cells = min(_FAMILY_CELLS, _TABLE_CELLS // classes)
    proposer = Proposer(views, max_cells, max_parents(task))

    def held_out(family: Family) -> np.ndarray:
        features = [views[view] for view in family]
        if timeline:
            return from_earlier(features, strength, fitting.rows, timeline)
        counts = fitting.rows.count(combine(codes, sizes, family), proposer.cells(family))
        counts = counts.reshape(classes, *(sizes[view] for view in family))
        return FamilyTable.of(features, counts, strength).held_out(fitting)

    return search(selection, proposer, codes, held_out, _MODEL_CELLS // classes)
