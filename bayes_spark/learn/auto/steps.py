"""The passes of `auto`, which are the same in training and in an update."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from bayes_spark.engine.plan import Plan, ask, done, together
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.learn.auto import constants, draw, lookups, offers
from bayes_spark.learn.auto.design import OFFERS, Axis, Design, choose_axes, spell_widths
from bayes_spark.learn.auto.notices import describe, reasons_to_retrain
from bayes_spark.learn.auto.overlap import Overlap, loadings, stand_ins
from bayes_spark.learn.auto.search import DENSE_CELLS, MOST_CELLS, Search
from bayes_spark.learn.auto.solver import Fit, Table
from bayes_spark.learn.smoothing import normalised
from bayes_spark.learn.task import Found, Kept, Task, told
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.weighted import WeightedBlock
from bayes_spark.model.settled import Choices
from bayes_spark.stats.cell_sums import Anchor, Cells, CellSums, SumCells, count_classes, faded
from bayes_spark.stats.coded import Coded, Coding, Term, View
from bayes_spark.stats.products import SumProducts

#: The stand-in rows times channels for stored sums, and the drawn rows that stand in for all.
_STAND_INS, _DRAWN_STAND_INS = 2**13, 2**17
#: The share of the times at each end that may be strays, and so do not say when now is.
_STRAYS = 0.001
Tables = Mapping[Term, Cells]


def learn(task: Task, given: Sequence[tuple[Any, tuple[float, ...]]] | None = None) -> Plan[Found]:
    """With `given` features, each perhaps with the scores of a slope, there are no others."""
    is_update = task.choices.structure is not None
    design: Design = task.choices.structure or _first_design(task, given)
    coding, counted = yield from _coding(task, design, is_update)
    half_life = task.half_life or inf
    plans: list[Plan[Any]] = [
        ask(draw.request(task, coding, is_update)),
        ask(Kept("cells", SumCells(coding, {}, {}, half_life=half_life)))
        if is_update
        else done(None),
        ask(Kept("products", SumProducts(design.scales))) if design.scales else done(None),
    ]
    drawn, stored, products = yield from together(plans)
    units = np.ones(len(task.classes)) if is_update else draw.class_units(drawn, task)
    hand = draw.InHand.of(drawn, task, units)
    rows, span = hand.rows, _span(hand.rows, stored)
    coding, slanted = replace(coding, units=coding.units * units, scales=()), None
    if products:
        sums = products.for_classes(task.classes) / coding.units[:, None, None]
        slanted = offers.Discriminants(design.scales, sums)
        rows = replace(rows, offers=np.concatenate([rows.offers, slanted.held_out(rows)]))
    run = _Run(task, design, coding, span, half_life, rows, counted, slanted)
    if not is_update:
        own = {value: float(u) for value, u in zip(task.classes, units, strict=True) if u != 1}
        design = replace(design, widths=spell_widths(task, rows.times, span), units=own)
        run = replace(run, design=replace(design, loadings=run.loadings()))
    fit = run.grown(hand.shares, stored.faded_to(span[1]) if stored else None)
    if not is_update and fit.tables.keys().isdisjoint(run.slanted_terms):
        names = tuple(name for name in design.offers if name not in offers.SLANTED)
        run = replace(run, design=replace(run.design, offers=names, scales=()), slanted=None)
    if not hand.is_whole:
        fit = yield from run.on_all_rows(fit)
    if task.options.update_by:
        # From the stored sums alone, so that the model owes nothing to a partition that has gone.
        total = yield from run.sums(fit)
        run = replace(run, span=_span(rows.take(np.arange(0)), total))
        fit = run.solved(dict(total.tables(run.views)))
    kept = replace(
        run.design, sides=task.side_blocks, classes=task.classes * bool(task.side_blocks)
    )
    due = told("retrain", *reasons_to_retrain(task, design, rows)) if is_update else Found()
    return run.written(fit) + due + Found(choices=Choices(kept))


def _first_design(task: Task, given: Any) -> Design:
    """Naive Bayes pays on few rows, unless they drift or weigh unevenly, and brings knowledge."""
    if given is not None:
        axes = (Axis(f.column, False, (f,), f if scores else None, scores) for f, scores in given)
        return Design(tuple(axes), rows=task.profile.rows)
    is_plain = task.clock is None and task.options.weight_kind != "sampling"
    counts = task.features and (task.settled.knowledge or (is_plain and _is_small(task)))
    scales = offers.choose_scales(task)
    names = (*[offers.COUNTED] * bool(counts), *offers.side_names(task))
    names += offers.SLANTED * bool(scales)
    return Design(tuple(choose_axes(task)), names, scales=scales, rows=task.profile.rows)


def _is_small(task: Task) -> bool:
    return task.profile.class_counts.sum() <= constants.COUNTED_ROWS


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
            if (isinstance(grid, Bins) or not axis.levels)
            and (task.settled.knowledge or not lookups.is_many_valued(grid))
        ]
        counted = offers.Counted.of(task, features)
    sides = None
    if names and is_update:  # The last version has not learned the new rows.
        sides = offers.Sides(task.classes, names, ((design.classes, design.sides),))
    elif names:
        sides = yield from offers.folded_sides(task)
    units = np.array([design.units.get(value, 1.0) for value in task.classes])
    offered: Any = tuple(filter(None, [counted, sides]))
    return Coding(task.classes, grids, task.clock, offered, units, design.scales), counted


def _span(rows: Coded, stored: CellSums | None) -> tuple[float, float]:
    times = np.sort(rows.times[~np.isnan(rows.times)])
    strays = int(_STRAYS * len(times)) + (len(times) > 100)
    ends = [*times[[strays, -1 - strays]]] if len(times) else []
    ends += stored.span if stored and stored.span[0] <= stored.span[1] else []
    return float(min(ends, default=0)), float(max(ends, default=0))


@dataclass(frozen=True)
class _Run:
    task: Task
    design: Design
    coding: Coding
    span: tuple[float, float]
    half_life: float
    rows: Coded
    counted: offers.Counted | None
    slanted: offers.Discriminants | None

    @cached_property
    def views(self) -> dict[int, View]:
        return self.design.views(self.coding.grids, self.span)

    @property
    def slanted_terms(self) -> list[Term]:
        names = enumerate(self.design.offers)
        return [(OFFERS + i,) for i, name in names if name in offers.SLANTED]

    @cached_property
    def grids(self) -> dict[Term, View]:
        """The finest view of each axis, as a table of its own."""
        return {(n,): v for n, v in self.views.items() if v.kind == "cells" and v.table is None}

    @cached_property
    def first_terms(self) -> list[Term]:
        """Those that every model starts with: other models' evidence, the level, each
        slope, and each category's values."""
        views = self.views.items()
        offered, spells, slopes = (
            [(n,) for n, v in views if v.kind == kind] for kind in ("offer", "spell", "slope")
        )
        return [
            (),
            *offered,
            *spells[-1:],
            *slopes,
            *(
                t
                for t, v in self.grids.items()
                if not isinstance(v.feature, Bins)
                and (constants.MONTH or getattr(v.feature, "part", "") != "month")
            ),
        ]

    def grown(self, shares: np.ndarray, stored: CellSums | None) -> Fit:
        """The tables on the rows in hand, which are these `shares` of their classes."""
        options, tables = self.task.options, dict(stored.tables(self.views)) if stored else {}
        if shares.min() < 1:  # The other partitions count as much against the draw as against all.
            scale = np.array([shares.min(), shares.min(), 1])[:, None, None]
            tables = {
                term: replace(cells, sums=cells.sums * scale) for term, cells in tables.items()
            }
        is_early = self.coding.channels > 1 and _is_small(self.task) and not self.task.clock
        is_late = not tables and not is_early
        late = self.slanted_terms * is_late
        fit = self._fit(self.rows, np.log(shares), tables, None)
        for term in late:
            fit.remove(term)
        fit.sweep(constants.FIRST_SWEEPS)
        if len(self.rows):
            never = self.task.half_life == inf
            parents = constants.MOST_VIEWS if options.max_parents is None else options.max_parents
            dense = [v.axis for v in self.grids.values() if v.feature.column in options.monotone]
            least = constants.LEAST_IN_UPDATE if tables else constants.LEAST_JOINT
            search = Search(fit, min(parents + 1, constants.MOST_VIEWS), least, dense, not never)
            search.grow(1 if tables else constants.ROUNDS)
        if late:
            _try(fit, late)
        _prune(fit, keep=[term for term, cells in tables.items() if cells.variance or not term])
        fit.sweep(constants.LAST_SWEEPS)
        return fit

    def solved(self, tables: Tables, like: Coded | None = None) -> Fit:
        """The tables from sums alone. Rows `like` theirs say how the tables overlap."""
        fit = self._fit(
            self.rows.take(np.arange(0)), np.zeros(len(self.task.classes)), tables, like
        )
        fit.sweep(constants.FIRST_SWEEPS)
        _prune(fit, keep=())
        fit.sweep(constants.FIRST_SWEEPS)
        return fit

    def _fit(self, rows: Coded, offsets: np.ndarray, tables: Tables, like: Coded | None) -> Fit:
        task, channels = self.task, self.coding.channels
        counts = task.profile.class_counts / self.coding.units + 0.5
        shares, strength = counts / counts.sum(), task.options.smoothing_strength
        # A pseudo-count of m has the curvature of m rows.
        variance = min(1 / (strength * shares @ (1 - shares) / 2), 25) if strength else None
        weights = faded(rows, self.span[1], self.half_life)
        fit = Fit(self.views, rows, weights, _by_channel(offsets), variance, tables)
        if tables:
            if like is None:
                assert self.design.loadings is not None
                size = max(_STAND_INS // channels, 1024)
                grids, margins = list(self.grids.values()), self._margins(tables)
                like = stand_ins(self.rows, grids, margins, self.design.loadings, size)
            fit.overlap = Overlap(like, channels)
        for term in dict.fromkeys([*self.first_terms, *sorted(tables, key=len)]):
            if len(rows) or term in tables:
                start = 0 if term else _by_channel(np.log(shares))[:, None]
                table = fit.add(term, start)
                if fit.overlap:
                    fit.overlap.join(table)
        return fit

    def sums(self, fit: Fit) -> Plan[CellSums]:
        """A pass for the sums of all rows at the fitted values, with those of the other partitions.

        The first terms and the grids are summed even where they have no evidence yet."""
        is_full = sum(table.means.size for table in fit.tables.values()) > MOST_CELLS
        is_part = self.task.profile.rows > 8 * len(self.rows) and not self.task.choices.structure
        anchors = {term: _anchor(table, is_full or is_part) for term, table in fit.tables.items()}
        idle = Anchor(np.zeros(1, np.int64), np.zeros((fit.channels, 1)), 0.0)
        wanted = [*self.grids, *(self.first_terms if self.task.options.update_by else ())]
        anchors = dict.fromkeys(wanted, idle) | anchors
        offered: Any = (*self.coding.offers, *filter(None, [self.slanted]))
        request = SumCells(
            replace(self.coding, offers=offered), self.views, anchors, self.span, self.half_life
        )
        return ask(Kept("cells", request))

    def on_all_rows(self, fit: Fit) -> Plan[Fit]:
        """Two Newton steps, a pass each. The second pass also shows how far the first overshot."""
        like = self.rows.take(np.arange(min(len(self.rows), _DRAWN_STAND_INS // fit.channels)))
        before = dict((yield from self.sums(fit)).tables(self.views))
        fit = self.solved(before, like)
        after = dict((yield from self.sums(fit)).tables(self.views))
        pairs = [(before[term], after[term], fit.tables[term].variance) for term in fit.tables]
        pairs = [pair for pair in pairs if len(pair[0].keys) == len(pair[1].keys)]
        rise, fall = (
            sum(
                np.sum(
                    (own[i].sums[0] - own[i].sums[2] / own[2]) * (own[1].sums[2] - own[0].sums[2])
                )
                for own in pairs
            )
            for i in (0, 1)
        )
        share = float(np.clip(round(rise / max(rise - fall, 1e-9), 2), 0.05, 1))
        for first, second, _ in pairs:
            second.sums[:] = share * second.sums + (1 - share) * first.sums
            second.sums[1] /= share
        return self.solved(after, like)

    def loadings(self) -> np.ndarray | None:
        if not self.task.options.update_by:
            return None
        return loadings(self.rows, list(self.grids.values()), list(self._margins({}).values()))

    def _margins(self, tables: Tables) -> dict[int, np.ndarray]:
        """Each axis's counts, (classes, codes), from the sums or else from the rows in hand."""
        classes, found = len(self.task.classes), {}
        for term, view in self.grids.items():
            if term in tables:
                found[view.axis] = np.zeros((classes, view.size))
                found[view.axis][:, tables[term].keys] = tables[term].counts
            else:
                codes = self.rows.codes[view.axis]
                found[view.axis] = count_classes(codes, view.size, self.rows, classes)
        return found

    def written(self, fit: Fit) -> Found:
        task, names, counted = self.task, self.design.offers, self.counted
        weights = dict.fromkeys(names, 0.0)
        for term, table in fit.tables.items():
            if table.is_offer:
                weights[names[term[0] - OFFERS]] = round(float(table.means[0, 0]), 4)
        extra = []
        if counted and (weight := weights[offers.COUNTED]):
            extra = [replace(table, values=table.values * weight) for table in counted.tables()]
        counts = self._margins(fit.given)
        margins: list[tuple[Feature, np.ndarray]] = [
            (view.feature, counts[view.axis]) for view in self.grids.values()
        ]
        history = self.span[1] - self.span[0]
        found, temper = lookups.write(task, fit, margins, extra, self.coding.units, history)
        sides = {name: temper * weights.get(name, 0.0) for name in offers.side_names(task)}
        blocks: list[Block] = [WeightedBlock(block, sides) for block in task.side_blocks]
        for block, name in zip(
            self.slanted.blocks if self.slanted else (), offers.SLANTED, strict=False
        ):
            if weight := temper * weights[name]:
                blocks.append(
                    replace(
                        block, heights=block.heights * weight, steepness=block.steepness * weight
                    )
                )
        return told("finding", *describe(task, fit, weights)) + found + Found(blocks)


def _by_channel(logs: np.ndarray) -> np.ndarray:
    return logs[1:] - logs[:1] if len(logs) == 2 else logs - logs.mean()


def _try(fit: Fit, terms: list[Term]) -> None:
    """Adds these terms, if together they remove enough of the loss."""
    before, tables = fit.loss(), [fit.add(term) for term in terms]
    for table in tables * constants.FIRST_SWEEPS:
        fit.refit(table)
    if fit.loss() > (1 - constants.DISCRIMINANT_GAIN) * before:
        for term in terms:
            fit.remove(term)
    else:
        fit.sweep(constants.LAST_SWEEPS)


def _prune(fit: Fit, keep: Collection[Term]) -> None:
    """Removes the tables that are no likelier than none."""
    for term, table in list(fit.tables.items()):
        is_level = table.spell and not term[1:]
        if (
            table.evidence < (constants.LEAST_JOINT if is_level else constants.LEAST_KEPT)
            and term not in keep
        ):
            shares = normalised(fit.counts(table).sum(axis=0) + 1e-9)
            fit.omitted += float(table.doubts.mean(axis=0) @ shares)
            fit.remove(term)


def _anchor(table: Table, may_close: bool) -> Anchor:
    """The sums of a table of one small view are enough to choose its variance again."""
    size = np.prod([view.size for view in table.views], dtype=float)
    is_open = len(table.views) < 2 and not any(
        lookups.is_many_valued(v.feature) for v in table.views
    )
    is_closed = may_close and len(table.views) > 1 and size > DENSE_CELLS and not table.spell
    variance = 0.0 if is_open else float(np.float32(table.variance))
    return Anchor(table.keys, table.means.astype(float), variance, is_closed)
