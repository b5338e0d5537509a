"""Maximum spanning trees over features."""

from collections.abc import Iterable, Mapping, Sequence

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
