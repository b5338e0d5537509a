"""Maximum spanning trees over features."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import heappop, heappush

import numpy as np

from bayes_spark.inference.graph import find_cycle
from bayes_spark.inference.tree import NO_PARENT

Edge = tuple[int, ...]


def maximum_spanning_tree(
    weights: Mapping[Edge, float], names: Sequence[str], root: int
) -> list[int]:
    """Each node's parent, by Prim's algorithm. Ties go by name, so column order decides nothing."""
    edges = defaultdict(list)
    for (a, b), weight in weights.items():
        rank = -weight, sorted([names[a], names[b]])
        edges[a].append((rank, b, a))
        edges[b].append((rank, a, b))
    parents, frontier = {root: NO_PARENT}, sorted(edges[root])
    while frontier:
        _, node, parent = heappop(frontier)
        if node not in parents:
            parents[node] = parent
            for edge in edges[node]:
                heappush(frontier, edge)
    return [parents.get(node, NO_PARENT) for node in range(len(names))]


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
