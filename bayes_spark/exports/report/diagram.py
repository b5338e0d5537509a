"""Which nodes the diagram shows, and their order round its ring."""

from collections.abc import Sequence
from typing import Any

from bayes_spark.explanations.evidence import Evidence
from bayes_spark.exports.graph import Graph
from bayes_spark.model.model import Model

_MOST_NODES = 48


def diagram(model: Model, evidence: Sequence[Evidence]) -> dict[str, Any]:
    """Arcs are pairs of positions among the nodes, where -1 is the label."""
    graph = Graph.of(model)
    power = {found.column: found.power.max() for found in evidence}
    strongest = sorted(graph.nodes, key=lambda name: -power.get(name, 0))[:_MOST_NODES]
    nodes = _depth_first(strongest, graph.arcs)
    place = {name: i for i, name in enumerate(nodes)} | {graph.label: -1}
    arcs = [(place[p], place[c]) for p, c in graph.arcs if p in place and c in place]
    return {"nodes": nodes, "arcs": arcs, "all": len(graph.nodes)}


def _depth_first(nodes: list[str], arcs: Sequence[tuple[str, str]]) -> list[str]:
    """Neighbours sit side by side, and no two arcs of a tree cross."""
    neighbours: dict[str, set[str]] = {name: set() for name in nodes}
    for parent, child in arcs:
        if parent in neighbours and child in neighbours:
            neighbours[parent].add(child)
            neighbours[child].add(parent)
    order: list[str] = []
    pending = nodes[::-1]
    while pending:
        if (name := pending.pop()) not in order:
            order.append(name)
            pending += [other for other in reversed(nodes) if other in neighbours[name]]
    return order
