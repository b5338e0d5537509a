"""Maximum spanning trees over features."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bayes_spark.inference.graph import find_cycle
from bayes_spark.inference.tree import NO_PARENT

Edge = tuple[int, ...]


def maximum_spanning_forest(weights: Mapping[Edge, float], names: Sequence[str]) -> list[Edge]:
    """Kruskal's algorithm. Equal weights go by name, so column order decides nothing."""
    leader = list(range(len(names)))

    def find(node: int) -> int:
        while leader[node] != node:
            leader[node] = leader[leader[node]]
            node = leader[node]
        return node

    edges = []
    for edge in sorted(weights, key=lambda e: (-weights[e], sorted(names[i] for i in e))):
        a, b = map(find, edge)
        if a != b:
            leader[a] = b
            edges.append(edge)
    return edges


def direct(edges: Iterable[Edge], count: int, root: int) -> list[int]:
    """Each node's parent, with arcs pointing away from `root`, or from a tree's first node."""
    neighbours: list[list[int]] = [[] for _ in range(count)]
    for a, b in edges:
        neighbours[a].append(b)
        neighbours[b].append(a)
    parents: dict[int, int] = {}
    for start in [root, *range(count)] if count else []:
        pending = [(start, NO_PARENT)]
        while pending:
            node, parent = pending.pop()
            if node not in parents:
                parents[node] = parent
                pending += [(neighbour, node) for neighbour in neighbours[node]]
    return [parents[node] for node in range(count)]


def maximum_branching(weights: np.ndarray) -> list[int]:
    """Each node's parent in the directed forest of greatest weight (Chu and Liu; Edmonds).

    `weights` is (parent, child), minus infinity where there may be no arc. The diagonal holds
    the weight of having no parent.
    """
    count = len(weights)
    # Node 0 is above every root.
    graph = np.full((count + 1, count + 1), -np.inf)
    graph[1:, 1:], graph[0, 1:] = weights, weights.diagonal()
    np.fill_diagonal(graph, -np.inf)
    contractions = []
    while cycle := find_cycle([(), *((int(p),) for p in graph.argmax(axis=0)[1:])]):
        inside = np.unique(cycle)
        outside = np.setdiff1d(np.arange(len(graph)), inside)
        # An arc into the cycle is worth its gain over the arc that it displaces.
        entering = graph[np.ix_(outside, inside)] - graph[:, inside].max(axis=0)
        leaving = graph[np.ix_(inside, outside)]
        entries, exits = inside[entering.argmax(axis=1)], inside[leaving.argmax(axis=0)]
        contractions.append((graph.argmax(axis=0), outside, entries, exits))
        graph = np.pad(graph[np.ix_(outside, outside)], (0, 1), constant_values=-np.inf)
        graph[:-1, -1], graph[-1, :-1] = entering.max(axis=1), leaving.max(axis=0)
    parents = graph.argmax(axis=0)
    for expanded, outside, entries, exits in reversed(contractions):
        others, above = parents[:-1], parents[-1]
        expanded[outside] = np.where(
            others == len(outside), exits, outside.take(others, mode="clip")
        )
        expanded[entries[above]] = outside[above]
        parents = expanded
    return [int(p) - 1 if p else NO_PARENT for p in parents[1:]]
