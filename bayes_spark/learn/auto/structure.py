"""Chooses the terms of `auto` on the sample, and weighs them under the counts of all rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bayes_spark.features.encoding import Feature
from bayes_spark.learn.auto import discriminants
from bayes_spark.learn.auto.design import Design, Term
from bayes_spark.learn.auto.families import STRENGTH, FamilyTable, strength_alone
from bayes_spark.learn.auto.propose import Proposer
from bayes_spark.learn.auto.resolutions import joins_families
from bayes_spark.learn.auto.search import Selection, search
from bayes_spark.learn.auto.totals import Totals, margin
from bayes_spark.learn.task import Task
from bayes_spark.learn.weighting.sample import FittingSample
from bayes_spark.learn.weighting.weights import Penalty, fit_weights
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
#: So few rows can neither rule a column out nor say how much to shrink it.
_FEW_ROWS, _FEW_ROWS_STRENGTH = 30, 2.0


def choose_terms(task: Task, views: tuple[Feature, ...], fitting: FittingSample) -> Design:
    """Single columns, then the discriminants and families that add to them. No weights yet."""
    units = dict(zip(task.classes, fitting.units.tolist(), strict=True))
    margins = [margin(task.profile, view) / fitting.units[:, None] for view in views]
    given = task.options.smoothing_strength
    ranked, singles = _singles(views, margins, given)

    def held_out(term: Term) -> np.ndarray:
        (view,) = term.family
        return FamilyTable.of([views[view]], margins[view], term.strength).held_out(fitting)

    first = [reduce(np.add, map(held_out, own)) for own in fitting.sharing_weights(singles)]
    selection = Selection(first, fitting.capacity, fitting.observed)
    del first

    scales = discriminants.choose_scales(task, (views[view].column for view in ranked))
    forms = list(discriminants.FORMS) if scales and _max_parents(task) else []
    if forms:
        sums = SumProducts(scales).measure(fitting.rows).sums
        added = selection.consider(discriminants.held_out(scales, sums, forms, fitting), _FORM_GAIN)
        forms = [forms[i] for i in added]

    strength = given or STRENGTH
    usable = [view for view in ranked if joins_families(views[view])][:_FAMILY_VIEWS]
    families = _families(task, views, usable, strength, selection, fitting) if usable else []
    terms = (*singles, *(Term(family, strength) for family in families))
    return Design(views, terms, scales if forms else (), dict.fromkeys(forms, 0.0), units)


def weigh(
    design: Design, totals: Totals, sides: dict[str, np.ndarray], fitting: FittingSample
) -> Design:
    """The design with the weights and offsets that suit the tables of all rows."""
    sums = design.in_observations(totals.sums, totals.classes)
    alike = fitting.sharing_weights([term for term in design.terms if len(term.family) == 1])
    groups = alike + [[term] for term in design.terms if len(term.family) > 1]
    others = [*discriminants.held_out(design.scales, sums, design.forms, fitting), *sides.values()]
    terms = np.zeros((len(groups) + len(others), len(sums), len(fitting.rows)), np.float32)
    for place, group in enumerate(groups):
        for term in group:
            terms[place] += design.table(term, totals).held_out(fitting)
    for place, values in enumerate(others, start=len(groups)):
        terms[place] = values
    fit = fit_weights(terms, fitting.population, Penalty.of(len(alike), len(terms) - len(alike)))
    weights = iter(np.round(fit.weights, 4).tolist())
    weighted = [(group, next(weights)) for group in groups]
    return replace(
        design,
        terms=tuple(replace(term, weight=weight) for group, weight in weighted for term in group),
        forms={form: next(weights) for form in design.forms},
        sides={name: next(weights) for name in sides},
        offsets=dict(zip(totals.classes, np.round(fit.offset, 4).tolist(), strict=True)),
    )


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
) -> list[Family]:
    codes = {view: fitting.rows.batch.codes(views[view]) for view in usable}
    sizes, classes = [view.size + 1 for view in views], len(task.classes)
    max_cells = min(_FAMILY_CELLS, _TABLE_CELLS // classes)
    proposer = Proposer(views, max_cells, _max_parents(task))

    def held_out(family: Family) -> np.ndarray:
        counts = fitting.rows.count(combine(codes, sizes, family), proposer.cells(family))
        counts = counts.reshape(classes, *(sizes[view] for view in family))
        return FamilyTable.of([views[view] for view in family], counts, strength).held_out(fitting)

    return search(selection, proposer, codes, held_out, _MODEL_CELLS // classes)


def _max_parents(task: Task) -> int:
    given = task.options.max_parents
    return _MAX_PARENTS if given is None else given
