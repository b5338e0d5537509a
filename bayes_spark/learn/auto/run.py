"""The fits of one run: on the rows in hand, from sums alone, and over passes of all the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, prod

import numpy as np

from bayes_spark.engine.plan import Plan, ask
from bayes_spark.features.encoding import Bins
from bayes_spark.learn.auto import constants
from bayes_spark.learn.auto.design import Design
from bayes_spark.learn.auto.lookups import is_many_valued
from bayes_spark.learn.auto.overlap import Overlap, loadings, stand_ins
from bayes_spark.learn.auto.search import DENSE_CELLS, MOST_CELLS, Search
from bayes_spark.learn.auto.solver import Fit
from bayes_spark.learn.auto.table import Table
from bayes_spark.learn.task import Kept, Task
from bayes_spark.stats.cell_sums import Anchor, Cells, CellSums, SumCells, count_classes, faded
from bayes_spark.stats.coded import Coded, Coding, Term, View

#: The stand-in rows times channels for stored sums, and the drawn ones that stand in for all rows.
_STAND_INS, _DRAWN_STAND_INS = 2**13, 2**17
Tables = Mapping[Term, Cells]


@dataclass(frozen=True)
class Run:
    """`span` is the first time and the latest, and `rows` are those in hand."""

    task: Task
    design: Design
    coding: Coding
    span: tuple[float, float]
    rows: Coded

    @property
    def history(self) -> float:
        return self.span[1] - self.span[0]

    @cached_property
    def views(self) -> dict[int, View]:
        return self.design.views(self.coding.grids, self.span)

    @cached_property
    def grids(self) -> dict[Term, View]:
        """The finest view of each axis, as a table of its own."""
        return {(n,): v for n, v in self.views.items() if v.kind == "cells" and v.table is None}

    @cached_property
    def first_terms(self) -> list[Term]:
        """A model starts from other models' evidence, the level, the slopes and the categories."""
        kinds, views = ("offer", "spell", "slope"), self.views.items()
        offers, spells, slopes = ([(n,) for n, v in views if v.kind == kind] for kind in kinds)
        values = [term for term, view in self.grids.items() if not isinstance(view.feature, Bins)]
        return [(), *offers, *spells[-1:], *slopes, *values]

    def grown(self, shares: np.ndarray, stored: CellSums | None, on_trial: Sequence[Term]) -> Fit:
        """The tables on the rows in hand, which are these `shares` of their classes. The terms
        `on_trial` come last, and stay only if they remove enough of the loss."""
        options = self.task.options
        tables = dict(stored.faded_to(self.span[1]).tables(self.views)) if stored else {}
        for cells in tables.values():  # They count as much against the draw as against all rows.
            cells.sums[:2] *= shares.min()
        fit = self._fit(self.rows, np.log(shares), tables)
        for term in on_trial:
            fit.remove(term)
        fit.sweep(constants.SWEEPS)
        if len(self.rows):
            parents = constants.MOST_VIEWS if options.max_parents is None else options.max_parents
            dense = [v.axis for v in self.grids.values() if v.feature.column in options.monotone]
            least = constants.LEAST_IN_UPDATE if tables else constants.LEAST_JOINT
            most, drifts = min(parents + 1, constants.MOST_VIEWS), self.task.half_life != inf
            Search(fit, most, least, dense, drifts).grow()
        if on_trial:
            wanted = (1 - constants.DISCRIMINANT_GAIN) * fit.loss()
            for table in [fit.add(term) for term in on_trial] * constants.SWEEPS:
                fit.refit(table)
            for term in on_trial if fit.loss() > wanted else ():
                fit.remove(term)
            fit.sweep(2 * constants.SWEEPS * (on_trial[0] in fit.tables))
        return fit.finished()

    def solved(self, tables: Tables, like: Coded | None = None) -> Fit:
        """The tables from sums alone. Rows `like` theirs say how the tables overlap."""
        no_rows = self.rows.take(np.arange(0))
        return self._fit(no_rows, 0 * self.coding.units, tables, like).finished()

    def _fit(self, rows: Coded, logs: np.ndarray, tables: Tables, like: Coded | None = None) -> Fit:
        task, channels = self.task, self.coding.channels
        counts = task.profile.class_counts / self.coding.units + 0.5
        shares, strength = counts / counts.sum(), task.options.smoothing_strength
        # A pseudo-count of m has the curvature of m rows.
        variance = min(1 / (strength * shares @ (1 - shares) / 2), 25) if strength else None
        weights = faded(rows, self.span[1], task.half_life or inf)
        fit = Fit(self.views, rows, weights, _by_channel(logs), variance, tables)
        if tables and like is None:
            assert self.design.loadings is not None
            size, grids = max(_STAND_INS // channels, 1024), list(self.grids.values())
            like = stand_ins(self.rows, grids, self.margins(tables), self.design.loadings, size)
        fit.overlap = None if like is None else Overlap(like, channels)
        for term in dict.fromkeys([*self.first_terms, *sorted(tables, key=len)]):
            if len(rows) or term in tables:
                fit.add(term, 0 if term else _by_channel(np.log(shares))[:, None])
        return fit

    def sums(self, fit: Fit) -> Plan[CellSums]:
        """A pass for the sums of all rows at the fitted values, with those of the other partitions.

        The grids, and for updates the first terms, are summed even with no evidence yet."""
        task = self.task
        is_part = task.profile.rows > 8 * len(self.rows) and not task.choices.structure
        may_close = is_part or fit.cells() > MOST_CELLS
        idle = Anchor(np.zeros(1, np.int64), np.zeros((fit.channels, 1)), 0.0)
        anchors = dict.fromkeys(
            [*self.grids, *self.first_terms * bool(task.options.update_by)], idle
        )
        anchors |= {term: _anchor(table, may_close) for term, table in fit.tables.items()}
        half_life = task.half_life or inf
        return ask(Kept("cells", SumCells(self.coding, self.views, anchors, self.span, half_life)))

    def on_all_rows(self, fit: Fit) -> Plan[Fit]:
        """A Newton step, with a pass for its sums. Where the rows in hand are too few to say how
        the tables overlap, a second pass shows how far it overshot, and gives another."""
        like = self.rows.take(np.arange(min(len(self.rows), _DRAWN_STAND_INS // fit.channels)))
        is_covered = len(like) * fit.channels > constants.ROWS_A_CELL * fit.cells() / fit.channels
        before = dict((yield from self.sums(fit)).tables(self.views))
        fit = self.solved(before, like)
        if is_covered:
            return fit
        after, slopes = dict((yield from self.sums(fit)).tables(self.views)), np.zeros(2)
        moved = [term for term in fit.tables if len(before[term].keys) == len(after[term].keys)]
        for term in moved:
            ends, variance = (before[term].sums, after[term].sums), fit.tables[term].variance or inf
            slopes += [np.sum((g - at / variance) * (ends[1][2] - ends[0][2])) for g, _, at in ends]
        share = float(np.clip(round(slopes[0] / max(slopes[0] - slopes[1], 1e-9), 2), 0.05, 1))
        for term in moved:
            after[term].sums[:] = share * after[term].sums + (1 - share) * before[term].sums
            after[term].sums[1] /= share
        return self.solved(after, like)

    def loadings(self) -> np.ndarray | None:
        is_wanted = self.task.options.update_by
        return loadings(self.rows, [*self.grids.values()], self.margins({})) if is_wanted else None

    def margins(self, tables: Tables) -> list[np.ndarray]:
        """Each axis's counts, (classes, codes), from the sums or else from the rows in hand."""
        classes = len(self.task.classes)
        found = [np.zeros((classes, view.size)) for view in self.grids.values()]
        for own, codes, term in zip(found, self.rows.codes, self.grids, strict=True):
            if term in tables:
                own[:, tables[term].keys] = tables[term].counts
            else:
                own += count_classes(codes, own.shape[1], self.rows, classes)
        return found


def _by_channel(logs: np.ndarray) -> np.ndarray:
    return logs[1:] - logs[:1] if len(logs) == 2 else logs - logs.mean()


def _anchor(table: Table, may_close: bool) -> Anchor:
    """The sums of a table of one small view are enough to choose its variance again."""
    views = table.views
    is_open = not views[1:] and not any(is_many_valued(view.feature) for view in views)
    is_large = bool(views[1:]) and prod(view.size for view in views) > DENSE_CELLS
    variance = 0.0 if is_open else float(np.float32(table.variance))
    is_closed = may_close and is_large and not table.spell
    return Anchor(table.keys, table.means.astype(float), variance, is_closed)
