"""Directed graphs, given as the parents of each node. Nodes are numbered from 0."""

from collections.abc import Collection, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

Parents = Sequence[Collection[int]]


def topological_order(parents: Parents) -> list[int]:
    """Every node, each after its parents. The graph must be acyclic."""
    return list(TopologicalSorter(dict(enumerate(parents))).static_order())


def find_cycle(parents: Parents) -> list[int]:
    """One cycle along the arcs, with its first node repeated last; empty if there is none."""
    try:
        topological_order(parents)
    except CycleError as error:
        return list(error.args[1])
    return []


def ancestral_set(parents: Parents, nodes: Iterable[int]) -> set[int]:
    """The nodes and all their ancestors."""
    found = set(nodes)
    pending = list(found)
    while pending:
        new = set(parents[pending.pop()]) - found
        found |= new
        pending.extend(new)
    return found


def markov_blanket(parents: Parents, node: int) -> set[int]:
    """A node's parents, its children, and their other parents."""
    families = ({child, *own} for child, own in enumerate(parents))
    return set().union(*(family for family in families if node in family)) - {node}


def d_separated(parents: Parents, first: int, second: int, given: Collection[int]) -> bool:
    """Whether `given` cuts every path between two nodes in their moral ancestral graph."""
    if first in given or second in given:
        return True
    neighbours: list[set[int]] = [set() for _ in parents]
    for child in ancestral_set(parents, [first, second, *given]):
        family = {child, *parents[child]}.difference(given)
        for member in family:
            neighbours[member] |= family
    return second not in ancestral_set(neighbours, [first])
