"""Which families to try next: those in the model, or single columns, grown by one column."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from math import prod

from bayes_spark.features.encoding import Feature
from bayes_spark.learn.auto.resolutions import source_of
from bayes_spark.learn.auto.screen import Screen
from bayes_spark.stats.counts import Family

#: In each round: families and single views that are grown, and candidates that are estimated.
_GROWN_FAMILIES, _GROWN_VIEWS, _FIRST_VIEWS, _SHORTLIST = 24, 16, 64, 24
_PER_FAMILY = 3
_LEAST_Z = 1.5
_ROUNDS_BEFORE_RETRY = 3


@dataclass
class Proposer:
    """Remembers the round in which each set of views was last grown and last tried."""

    views: Sequence[Feature]
    max_cells: int
    max_parents: int
    round: int = 0
    grown: dict[Family, int] = field(default_factory=dict)
    tried: dict[Family, int] = field(default_factory=dict)

    def cells(self, family: Family) -> int:
        return prod(self.views[view].size + 1 for view in family)

    def propose(self, screen: Screen, chosen: Iterable[Family]) -> list[Family]:
        """Candidates in order of promise, given the model's families with the best first."""
        found: dict[Family, tuple[float, Family]] = {}
        for seed in self._seeds(screen, chosen):
            self.grown[seed] = self.round
            for score, family in self._grow(screen, seed):
                members = _members(family)
                found[members] = max((score, family), found.get(members, (0.0, ())))
        shortlist = [family for _, family in sorted(found.values(), reverse=True)[:_SHORTLIST]]
        self.tried |= dict.fromkeys(map(_members, shortlist), self.round)
        self.round += 1
        return [f for family in shortlist for f in _orders(family)]

    def _seeds(self, screen: Screen, chosen: Iterable[Family]) -> list[Family]:
        def longest_waiting(seeds: Iterable[Family], count: int) -> list[Family]:
            roomy = [
                seed
                for seed in dict.fromkeys(seeds)
                if len(seed) <= self.max_parents and 3 * self.cells(seed) <= self.max_cells
            ]
            return sorted(roomy, key=lambda seed: self.grown.get(seed, -1))[:count]

        whole = [_members(family) for family in chosen]
        parts = [part for f in whole if len(f) > 2 for part in combinations(f, len(f) - 1)]
        singles = [(view,) for view in screen.codes]
        return longest_waiting(whole + parts, _GROWN_FAMILIES) + longest_waiting(
            singles, _GROWN_VIEWS if self.round else _FIRST_VIEWS
        )

    def _grow(self, screen: Screen, seed: Family) -> Iterator[tuple[float, Family]]:
        scores = screen.extensions(seed)
        columns = {source_of(self.views[view]) for view in seed}
        for view in sorted(scores, key=lambda view: -scores[view]):
            if scores[view] < _LEAST_Z or len(columns) == len(seed) + _PER_FAMILY:
                return
            family = (*seed, view)
            last_tried = self.tried.get(_members(family), -_ROUNDS_BEFORE_RETRY)
            if (
                source_of(self.views[view]) not in columns
                and self.cells(family) <= self.max_cells
                and self.round - last_tried >= _ROUNDS_BEFORE_RETRY
            ):
                columns.add(source_of(self.views[view]))
                yield scores[view], family


def _members(family: Family) -> Family:
    return tuple(sorted(family))


def _orders(family: Family) -> list[Family]:
    """The new view as the child, and as the last parent of the first and of the last old one."""
    *old, new = family
    orders = [family, (*old[1:], new, old[0]), (*old[:-1], new, old[-1])]
    return list(dict.fromkeys(orders))
