"""Grows the model: it adds the table with the most evidence, and then tries its neighbours."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations
from math import prod

from bayes_spark.learn.auto import constants
from bayes_spark.learn.auto.solver import Fit
from bayes_spark.stats.coded import Term, of

#: A further column is first tried on so many rows times columns times channels.
_RACE_CELLS, _RACE_ROWS = 2**21, 10_000
#: The columns that may interact: those with the most evidence alone.
_MOST_AXES = 64
#: The cells times channels of all tables, and of one that must be written out in full.
MOST_CELLS, DENSE_CELLS = 2**23, 2**16


class Search:
    """A table has at `most` so many views beside its spell, and needs `least` evidence if it has
    several. One with a `dense` axis must be small enough to write out in full. Unless the evidence
    `drifts`, only the level has spells."""

    def __init__(
        self, fit: Fit, most: int, least: float, dense: Collection[int], drifts: bool
    ) -> None:
        self.fit, self.most, self.least, self.dense = fit, most, least, dense
        #: Each axis's views from coarse to fine, with the slope first.
        self.ladders: dict[int, list[int]] = defaultdict(list)
        for number, view in fit.views.items():
            if view.kind != "offer" and (drifts or view.kind != "spell"):
                self.ladders[view.axis].append(number)
        self._joining: list[int] = []
        self._queue: list[tuple[float, Term]] = []
        self._seen: set[Term] = set()
        self._has_room = sum(len(term) > 1 for term in fit.tables) < constants.MOST_TABLES
        self._least_alone = least if least > constants.LEAST_JOINT else constants.LEAST_ALONE

    def grow(self) -> None:
        fit = self.fit
        self._seen = set(fit.tables)
        for number in (number for ladder in self.ladders.values() for number in ladder):
            self._offer((number,))
        self._take_all()
        strength: dict[int, float] = defaultdict(float)
        for table in (table for table in fit.tables.values() if not table.is_offer):
            for view in table.views:
                strength[view.axis] += table.evidence
        self._joining = sorted(sorted(self.ladders, key=lambda a: -strength[a])[:_MOST_AXES])
        before, self._seen = len(fit.tables), set(fit.tables)
        for term, table in fit.tables.items():
            if term and not table.is_offer and table.evidence > self._least_alone:
                self._offer_neighbours(term)
        for pair in combinations(self._joining, 2):
            self._offer(tuple(self.ladders[axis][0] for axis in pair), is_race=True)
        self._take_all()
        fit.sweep(len(fit.tables) > before)

    def _take_all(self) -> None:
        fit = self.fit
        next_sweep = len(fit.tables) + 4
        while self._queue and self._has_room:
            _, term = heapq.heappop(self._queue)
            gain = fit.gain(term)
            if gain <= self._bar(term):
                continue
            if self._queue and gain < -0.7 * self._queue[0][0]:
                heapq.heappush(self._queue, (-gain, term))
                continue
            table = fit.add(term)
            fit.refit(table)
            fit.refit(table)
            joint, cells = sum(len(own) > 1 for own in fit.tables), fit.cells()
            self._has_room = joint < constants.MOST_TABLES and cells < MOST_CELLS
            if len(fit.tables) >= next_sweep:
                next_sweep = int(1.3 * next_sweep) + 1
                fit.sweep(1)
            self._offer_neighbours(term)

    def _bar(self, term: Term) -> float:
        return self.least if term[1:] else self._least_alone

    def _offer(self, views: Collection[int], is_race: bool = False) -> None:
        term, fit = tuple(sorted(views)), self.fit
        if term in self._seen:
            return
        self._seen.add(term)
        if not self._is_allowed(term) or not self._has_room:
            return
        rows = len(fit.rows)
        if is_race:
            rows = min(rows, max(_RACE_CELLS // len(self.ladders) // fit.channels, _RACE_ROWS))
        share, gain = rows / len(fit.rows), fit.gain(term, rows)
        if gain > self._bar(term) * max(share, 0.5):
            heapq.heappush(self._queue, (-gain / share, term))

    def _offer_neighbours(self, term: Term) -> None:
        for views, is_race in self._neighbours(term):
            self._offer(views.values(), is_race)

    def _neighbours(self, term: Term) -> Iterator[tuple[dict[int, int], bool]]:
        """The table with one view coarser or finer; and with one more, as it is or made coarse."""
        own = {self.fit.views[number].axis: number for number in term}
        for axis, number in own.items():
            ladder = self.ladders[axis]
            for place in (ladder.index(number) + step for step in (-1, 1, 2)):
                if 0 <= place < len(ladder):
                    yield own | {axis: ladder[place]}, False
        coarse = {axis: min(number, self._rung(axis, 1)) for axis, number in own.items()}
        for axis in self._joining if own.keys() <= set(self._joining) else ():
            if axis not in own:
                ladder = self.ladders[axis]
                rungs = {ladder[0], self._rung(axis, 1), self._rung(axis, 3)}
                for number in ladder[-3:] if self.fit.views[ladder[0]].kind == "spell" else rungs:
                    yield own | {axis: number}, True
                    yield coarse | {axis: number}, True

    def _rung(self, axis: int, steps: int) -> int:
        """So many steps above the axis's coarsest cells, or its finest."""
        ladder = self.ladders[axis]
        return ladder[min(steps + self.fit.views[ladder[0]].is_factor, len(ladder) - 1)]

    def _is_allowed(self, term: Term) -> bool:
        views, fit = of(self.fit.views, term), self.fit
        lasting = [view for view in views if view.kind != "spell"]
        size, slopes = prod(view.size for view in views), sum(view.is_factor for view in views)
        if not 0 < len(lasting) <= self.most or slopes > 2 or size > 2**48:
            return False
        if lasting[1:] and (slopes or any(view.axis in self.dense for view in lasting)):
            finest = {axis: fit.views[self.ladders[axis][-1]] for axis in self.dense}
            written = (finest.get(view.axis, view).feature.size + 1 for view in lasting)
            return prod(written) * fit.channels <= DENSE_CELLS
        return min(size, len(fit.rows)) * fit.channels <= MOST_CELLS // 2
