"""The passes of `auto`, which are the same in training and in an update."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from bayes_spark.engine.plan import Plan, ask, done, together
from bayes_spark.features.encoding import Bins
from bayes_spark.learn.auto import constants, draw, lookups
from bayes_spark.learn.auto.design import OFFERS, Axis, Design, choose_axes, is_clock, spell_widths
from bayes_spark.learn.auto.forecast import Forecast, forecast, shifts
from bayes_spark.learn.auto.notices import describe, reasons_to_retrain
from bayes_spark.learn.auto.run import Run
from bayes_spark.learn.auto.solver import Fit
from bayes_spark.learn.task import Found, Kept, Task, told
from bayes_spark.learn.train import train
from bayes_spark.learn.weighting import offers
from bayes_spark.model.blocks.weighted import WeightedBlock
from bayes_spark.model.settled import Choices
from bayes_spark.stats.cell_sums import CellSums, SumCells
from bayes_spark.stats.coded import Coding
from bayes_spark.stats.products import Average, SumProducts

#: The share of the times at each end that may be strays, and so do not say when now is.
_STRAYS = 0.001


def learn(task: Task, given: Sequence[tuple[Any, tuple[float, ...]]] | None = None) -> Plan[Found]:
    """With `given` features, each perhaps with the scores of a slope, there are no others."""
    is_update = task.choices.structure is not None
    design: Design = task.choices.structure or _first_design(task, given)
    coding, counted = yield from _coding(task, design, is_update)
    others = Kept("cells", SumCells(coding, {}, {}, half_life=task.half_life or inf))
    plans: list[Plan[Any]] = [ask(draw.request(task, coding, is_update))]
    plans.append(ask(others) if is_update else done(None))
    plans.append(ask(Kept("products", SumProducts(design.scales))) if design.scales else done(None))
    drawn, stored, products = yield from together(plans)
    units = np.ones(len(task.classes)) if is_update else draw.class_units(drawn, task)
    rows, shares = draw.in_hand(drawn, task, units)
    if not is_update and given is None:
        pairs = enumerate(zip(design.axes, rows.codes, strict=True))
        kept = [i for i, (axis, codes) in pairs if not is_clock(task, axis, codes, rows.times)]
        design = replace(design, axes=tuple(design.axes[i] for i in kept))
        coding = replace(coding, grids=tuple(coding.grids[i] for i in kept))
        rows = replace(rows, codes=rows.codes[kept])
    span, slanted = _span(rows.times, stored), []
    coding = plain = replace(coding, units=coding.units * units, scales=())
    if products:
        sums = products.for_classes(task.classes) / coding.units[:, None, None]
        slanted = [offers.Discriminants(design.scales, sums, constants.DISCRIMINANTS)]
        rows = replace(rows, offers=np.concatenate([rows.offers, slanted[0].held_out(rows)]))
        coding = replace(coding, offers=(*coding.offers, *slanted))
    if not is_update:
        own = {value: float(u) for value, u in zip(task.classes, units, strict=True) if u != 1}
        design = replace(design, widths=spell_widths(task, rows, span), units=own)
        design = replace(design, loadings=Run(task, design, coding, span, rows).loadings())
    run = Run(task, design, coding, span, rows)
    terms = [(OFFERS + i,) for i, name in enumerate(design.offers) if name in offers.SLANTED]
    is_first = is_update or (coding.channels > 1 and _is_small_and_still(task))
    fit = run.grown(shares, stored, on_trial=[] if is_first else terms)
    if slanted and not is_update and fit.tables.keys().isdisjoint(terms):
        design = replace(design, offers=design.offers[: -len(terms)], scales=())
        run, slanted = replace(run, design=design, coding=plain), []
    shifted = shifts(fit, run.history)
    if shares.min() < 1:
        fit = yield from run.on_all_rows(fit)
    if task.options.update_by:
        # From the stored sums alone, so that the model owes nothing to a partition that has gone.
        average = ask(Kept("shifts", Average(task.classes, shifted))) if task.clock else done(None)
        plans = [run.sums(fit), average]
        total, averaged = yield from together(plans)
        shifted = averaged.means(task.classes) if averaged else shifted
        run = replace(run, span=_span(np.zeros(0), total))
        fit = run.solved(dict(total.tables(run.views)))
    classes = task.classes if task.side_blocks else ()
    found = Found(choices=Choices(replace(design, sides=task.side_blocks, classes=classes)))
    found += told("retrain", *(reasons_to_retrain(task, design, rows) if is_update else ()))
    future = forecast(fit, run.coding.units, run.history, shifted)
    return _written(run, fit, future, counted, slanted) + found


def _first_design(task: Task, given: Any) -> Design:
    """Naive Bayes pays on few rows, unless they weigh unevenly, and brings knowledge."""
    if given is not None:
        axes = (Axis(f.column, False, (f,), f if scores else None, scores) for f, scores in given)
        return Design(tuple(axes), rows=task.profile.rows)
    is_plain = task.options.weight_kind != "sampling"
    counts = task.features and (task.settled.knowledge or (is_plain and _is_small_and_still(task)))
    scales = offers.choose_scales(task) if constants.DISCRIMINANTS else ()
    names = (*[offers.COUNTED] * bool(counts), *offers.side_names(task))
    names += offers.SLANTED * bool(scales)
    return Design(tuple(choose_axes(task)), names, scales=scales, rows=task.profile.rows)


def _is_small_and_still(task: Task) -> bool:
    """Other models' counts know no drift, and move in an update where sums cannot follow."""
    is_still = not (task.clock or task.options.update_by)
    return is_still and task.profile.class_counts.sum() <= constants.COUNTED_ROWS


def _coding(
    task: Task, design: Design, is_update: bool
) -> Plan[tuple[Coding, offers.Counted | None]]:
    grids = tuple(axis.grid(task) for axis in design.axes)
    counted, names = None, offers.side_names(task)
    if offers.COUNTED in design.offers:
        coarse = {f.column: f for f in task.features if isinstance(f, Bins)}
        features = [
            replace(coarse[grid.column], missing_is_value=grid.missing_is_value)
            if isinstance(grid, Bins)
            else grid
            for axis, grid in zip(design.axes, grids, strict=True)
            if grid.size
            and (isinstance(grid, Bins) or not axis.levels)
            and (task.settled.knowledge or not lookups.is_many_valued(grid))
        ]
        counted = offers.Counted.of(task, features)
    sides = None
    if names and is_update:  # The last version has not learned the new rows.
        sides = offers.Sides(task.classes, names, ((design.classes, design.sides),))
    elif names:
        sides = yield from offers.folded_sides(task, train)
    units = np.array([design.units.get(value, 1.0) for value in task.classes])
    offered: Any = tuple(filter(None, [counted, sides]))
    return Coding(task.classes, grids, task.clock, offered, units, design.scales), counted


def _span(times: np.ndarray, stored: CellSums | None) -> tuple[float, float]:
    times = np.sort(times[~np.isnan(times)])
    strays = int(_STRAYS * len(times)) + (len(times) > 100)
    ends = [*times[[strays, -1 - strays]]] if len(times) else []
    ends += stored.span if stored and stored.span[0] <= stored.span[1] else []
    return float(min(ends, default=0)), float(max(ends, default=0))


def _written(
    run: Run,
    fit: Fit,
    future: Forecast,
    counted: offers.Counted | None,
    slanted: Sequence[offers.Discriminants],
) -> Found:
    task, weights = run.task, dict.fromkeys(run.design.offers, 0.0)
    for term, table in fit.tables.items():
        if table.is_offer:
            weights[run.design.offers[term[0] - OFFERS]] = round(float(table.means[0, 0]), 4)
    tables = counted.tables() if counted and (weight := weights[offers.COUNTED]) else ()
    extra = [(feature, terms * weight, doubts * weight**2) for feature, terms, doubts in tables]
    margins = zip(run.coding.grids, run.margins(fit.given), strict=True)
    found = lookups.write(task, future, list(margins), extra, run.coding.units)
    sides = {name: future.temper * weights.get(name, 0.0) for name in offers.side_names(task)}
    found += Found([WeightedBlock(block, sides) for block in task.side_blocks])
    for own in slanted:
        found += Found([*own.weighted(future.temper * weights[name] for name in offers.SLANTED)])
    return told("finding", *describe(task, fit, weights)) + found
