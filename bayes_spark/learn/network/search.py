"""Learning a network's arcs: K2 from an order of the variables, or hill climbing.

Both work in rounds. A round judges every move from the present graph, counting the scopes that
are new in one pass, and then makes the best moves that do not touch one another.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random

from bayes_spark.inference.graph import ancestral_set, find_cycle
from bayes_spark.learn.network.scores import (
    MAX_SCOPE_CELLS,
    Counting,
    FamilyScorer,
    Scope,
    scope_of,
)

Graph = tuple[frozenset[int], ...]  # the parents of each variable
Arc = tuple[int, int]  # (parent, child)
_Change = Mapping[int, frozenset[int]]  # new parents for some variables
_Move = tuple[Scope, Callable[[], _Change]]  # what to count, and the change to try once counted

_LEAST_GAIN = 1e-3  # a gain that is only rounding error is no gain
_ROWS_TO_OVERRULE = 0.25  # the share of the rows that showed an arc which it takes to drop it
_PATIENCE = 6  # equivalent graphs to try from a peak before stopping


@dataclass(frozen=True)
class Constraints:
    """`label` is a parent that does not count toward `max_parents`. Required arcs may exceed it."""

    max_parents: int
    required: frozenset[Arc] = frozenset()
    forbidden: frozenset[Arc] = frozenset()
    label: int | None = None

    def start(self, variables: int) -> Graph:
        return tuple(frozenset(p for p, c in self.required if c == v) for v in range(variables))

    def allow(self, child: int, parents: frozenset[int]) -> bool:
        required = {p for p, c in self.required if c == child}
        return (
            required <= parents
            and len(parents - {self.label}) <= max(self.max_parents, len(required - {self.label}))
            and not any((parent, child) in self.forbidden for parent in parents)
        )


def ordered_search(
    scorer: FamilyScorer, order: Sequence[int], rules: Constraints
) -> Counting[Graph]:
    """K2: each variable takes parents from those before it, and drops any that stop helping."""
    backward = {(later, v) for i, v in enumerate(order) for later in order[i + 1 :]}
    rules = replace(rules, forbidden=rules.forbidden | backward)
    search = _Search(scorer, rules)
    return (yield from search.climb(rules.start(len(order)), search.arc_changes))


def hill_climb(scorer: FamilyScorer, rules: Constraints) -> Counting[Graph]:
    """Add, remove and turn arcs while the score rises.

    A peak is often a plateau of equivalent graphs, from some of which the climb goes on.
    """
    search, random = _Search(scorer, rules), Random(0)
    graph = rules.start(len(scorer.sizes))
    peaks: set[frozenset[Scope]] = set()
    failures = 0
    while failures < _PATIENCE:
        graph = yield from search.climb(search.equivalent(graph, random), search.all_moves)
        skeleton = frozenset(scope_of(arc) for arc in _arcs(graph))
        failures = failures + 1 if skeleton in peaks else 0
        peaks.add(skeleton)
    return graph


def _arcs(graph: Graph) -> Iterator[Arc]:
    return ((parent, child) for child, parents in enumerate(graph) for parent in sorted(parents))


def _changed(graph: Graph, change: _Change) -> Graph:
    return tuple(change.get(child, parents) for child, parents in enumerate(graph))


@dataclass(frozen=True)
class _Search:
    scorer: FamilyScorer
    rules: Constraints

    def climb(self, graph: Graph, moves: Callable[[Graph], Iterable[_Move]]) -> Counting[Graph]:
        # With missing values, gains come from different rows and could lead in a circle.
        visited = set()
        while graph not in visited:
            visited.add(graph)
            touched: set[int] = set()
            for change in (yield from self._improvements(graph, moves(graph))):
                if touched.isdisjoint(change) and not find_cycle(_changed(graph, change)):
                    graph = _changed(graph, change)
                    touched.update(change)
        return graph

    def arc_changes(self, graph: Graph) -> Iterator[_Move]:
        """Adding or removing one arc."""
        for other in range(len(graph)):
            upstream = ancestral_set(graph, [other])
            for child, parents in enumerate(graph):
                change = {child: parents ^ {other}}
                if child not in upstream and self._allowed(change):
                    yield scope_of([child, other], parents), change.copy

    def all_moves(self, graph: Graph) -> Iterator[_Move]:
        yield from self.arc_changes(graph)
        for parent, child in _arcs(graph):
            turned = [child, *(v for v in sorted(graph[child]) if parent in graph[v])]
            scope = scope_of(turned, graph[parent], *(graph[v] for v in turned))
            yield scope, partial(self._turn, graph, parent, turned, scope)

    def equivalent(self, graph: Graph, random: Random) -> Graph:
        """A graph with the same independences, by reversing arcs whose ends share all parents."""
        for _ in range(4 * len(graph)):
            reversals = [
                {parent: graph[parent] | {child}, child: graph[parent]}
                for parent, child in _arcs(graph)
                if graph[child] == graph[parent] | {parent}
            ]
            if allowed := list(filter(self._allowed, reversals)):
                graph = _changed(graph, random.choice(allowed))
        return graph

    def _improvements(self, graph: Graph, moves: Iterable[_Move]) -> Counting[list[_Change]]:
        """The changes that raise the score, best first."""
        by_scope = defaultdict(list)
        for scope, propose in moves:
            if self.scorer.cells(scope) <= MAX_SCOPE_CELLS:
                by_scope[scope].append(propose)
        score, found = self.scorer.score, []

        def judge(scope: Scope) -> None:
            for change in (propose() for propose in by_scope[scope]):
                gain = sum(score(v, change[v], scope) - score(v, graph[v], scope) for v in change)
                if gain > _LEAST_GAIN and self._allowed(change):
                    found.append(((-round(gain, 3), scope, tuple(change)), change))

        yield from self.scorer.visit(by_scope, judge)
        found.sort(key=lambda ranked: ranked[0])
        return [change for (_, scope, _), change in found if self._has_rows(scope, graph, change)]

    def _has_rows(self, scope: Scope, graph: Graph, change: _Change) -> bool:
        """Missing values may leave a wide scope so few rows that no arc pays for itself there."""
        rows = self.scorer.rows
        shrunk = (scope_of([v], graph[v]) for v in change if graph[v] - change[v])
        return all(rows[scope] >= _ROWS_TO_OVERRULE * rows.get(family, 0) for family in shrunk)

    def _allowed(self, change: _Change) -> bool:
        return all(self.rules.allow(child, parents) for child, parents in change.items())

    def _turn(self, graph: Graph, parent: int, children: Sequence[int], scope: Scope) -> _Change:
        """Reverse arcs from one parent, offer each end the other's parents, and keep what helps.

        An arc that points the wrong way attracts false arcs that make up for it. A plain reversal
        cannot shed them, which is where simple hill climbing usually sticks. `children` are one
        child, and those of its other parents that would close a cycle if they were not turned too.
        """
        offers = {child: (graph[child] | graph[parent]) - {parent} for child in children}
        offers[parent] = frozenset(scope) - {parent}
        return {v: self._pruned(v, offered, scope) for v, offered in offers.items()}

    def _pruned(self, child: int, offered: frozenset[int], scope: Scope) -> frozenset[int]:
        parents = frozenset(p for p in offered if (p, child) not in self.rules.forbidden)
        while True:
            fewer = [
                parents - {p} for p in sorted(parents) if (p, child) not in self.rules.required
            ]
            options = fewer if fewer and not self.rules.allow(child, parents) else [parents, *fewer]
            best = max(options, key=lambda option: self.scorer.score(child, option, scope))
            if best == parents:
                return parents
            parents = best
