"""Exact inference on a forest of tables, one per class, with missing values summed out.

Nodes are visited depth first. A node's term is the log probability of its value given the class
and every value observed before it, so the terms add up to the log likelihood of the observed
values. Only the rows in which a node is missing carry a belief about it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

NO_PARENT = -1


@dataclass(frozen=True)
class TreeNode:
    """`table` is P(state | parent's state, class): (classes, parent's states or 1, states)."""

    parent: int
    table: np.ndarray

    @cached_property
    def padded(self) -> np.ndarray:
        """The table with a probability of 1 at code 0: (classes, parent's states, codes)."""
        return np.pad(self.table, ((0, 0), (0, 0), (1, 0)), constant_values=1.0)

    @cached_property
    def log_lookup(self) -> np.ndarray:
        """(classes, parent's codes x codes), or (classes, codes) for a root; 0 at any code 0."""
        with np.errstate(divide="ignore"):
            logs = np.log(self.padded)
        if self.parent != NO_PARENT:
            logs = np.pad(logs, ((0, 0), (1, 0), (0, 0)))
        return logs.reshape(len(logs), -1)


class _Belief:
    """A missing node's distribution is `prior * evidence`, each (classes, states, rows)."""

    def __init__(self, rows: np.ndarray, prior: np.ndarray) -> None:
        self.rows = rows
        self.prior = prior
        self.evidence = (prior > 0).astype(np.float64)

    def observe(self, likelihood: np.ndarray, among: np.ndarray | slice) -> np.ndarray:
        """Take in evidence on some of the rows, and return its probability: (classes, rows)."""
        evidence = self.evidence[:, :, among] * likelihood
        probability = np.einsum("csr,csr->cr", self.prior[:, :, among], evidence)
        evidence /= np.where(probability > 0, probability, 1)[:, None]
        self.evidence[:, :, among] = evidence
        return probability


def preorder(parents: Sequence[int]) -> list[int]:
    """The nodes of a forest, depth first, with roots and siblings in their given order."""
    children: dict[int, list[int]] = {}
    for child, parent in enumerate(parents):
        children.setdefault(parent, []).append(child)
    order, pending = [], children.get(NO_PARENT, [])[::-1]
    while pending:
        order.append(pending.pop())
        pending += children.get(order[-1], [])[::-1]
    return order


def log_terms(nodes: Sequence[TreeNode], codes: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Each node's term, (classes, rows). The nodes are in preorder, and code 0 is missing."""
    for node, own, (rows, logs) in zip(nodes, codes, orphan_terms(nodes, codes), strict=True):
        cells = own if node.parent == NO_PARENT else _cells(node, own, codes[node.parent])
        term = node.log_lookup.take(cells, axis=1, mode="clip")
        term[:, rows] = logs
        yield term


def orphan_terms(
    nodes: Sequence[TreeNode], codes: Sequence[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray | float]]:
    """For each node, the rows that lack its parent, and its term in them: (classes, those rows).

    In all other rows the term is in `log_lookup`.
    """
    has_children = {node.parent for node in nodes}
    beliefs: dict[int, _Belief] = {}
    path: list[int] = []
    for i, node in enumerate(nodes):
        while path and path[-1] != node.parent:
            left = path.pop()
            if (finished := beliefs.pop(left, None)) and nodes[left].parent in beliefs:
                _pass_up(nodes[left], finished, beliefs[nodes[left].parent], codes)
        path.append(i)

        above = beliefs.get(node.parent)
        if i in has_children and len(rows := np.flatnonzero(codes[i] == 0)):
            beliefs[i] = _Belief(rows, _prior(node, rows, above, codes))
        if above is None:
            yield np.zeros(0, np.intp), 0.0
            continue
        observed = codes[i][above.rows]
        probability = above.observe(node.padded.take(observed, axis=2), slice(None))
        with np.errstate(divide="ignore"):
            logs = np.where(observed > 0, np.log(probability), 0)
        yield above.rows, logs


def _cells(node: TreeNode, own: np.ndarray, above: np.ndarray) -> np.ndarray:
    cells = above.astype(np.min_scalar_type(node.log_lookup.shape[1]))
    cells *= node.padded.shape[2]
    cells += own
    return cells


def _prior(
    node: TreeNode, rows: np.ndarray, above: _Belief | None, codes: Sequence[np.ndarray]
) -> np.ndarray:
    """A missing node's distribution given the values before it: (classes, states, rows)."""
    by_state = node.table.transpose(0, 2, 1)
    if node.parent == NO_PARENT:
        return by_state.repeat(len(rows), axis=2)
    parent_codes = codes[node.parent][rows].astype(np.intp)
    prior = by_state.take(parent_codes - 1, axis=2)
    if above and len(both := np.flatnonzero(parent_codes == 0)):
        there = np.searchsorted(above.rows, rows[both])
        prior[:, :, both] = by_state @ (above.prior[:, :, there] * above.evidence[:, :, there])
    return prior


def _pass_up(node: TreeNode, belief: _Belief, above: _Belief, codes: Sequence[np.ndarray]) -> None:
    """Tell a missing parent what was seen below its missing child."""
    both = np.flatnonzero(codes[node.parent][belief.rows] == 0)
    if len(both):
        there = np.searchsorted(above.rows, belief.rows[both])
        above.observe(node.table @ belief.evidence[:, :, both], there)


def expected_counts(
    parents: Sequence[int],
    tables: Sequence[np.ndarray],
    codes: Sequence[np.ndarray],
    weights: np.ndarray,
) -> list[np.ndarray]:
    """Each node's expected counts, shaped like its table: (parent's states or 1, states).

    The nodes are in preorder, and code 0 is missing. Only the rows in which a node is missing
    carry a belief about it, (those rows, states).
    """
    missing = [np.flatnonzero(own == 0) for own in codes]
    # Upward: the likelihood of what is observed below each missing node.
    beliefs = [np.ones((len(rows), t.shape[1])) for rows, t in zip(missing, tables, strict=True)]
    for i in reversed(range(len(tables))):
        if (parent := parents[i]) != NO_PARENT:
            below = _spread(codes[i], missing[i], beliefs[i], missing[parent])
            beliefs[parent] = _scaled(beliefs[parent] * (below @ tables[i].T))

    # Downward: each belief becomes a posterior, once the node's parent has one.
    counts = []
    for i, (parent, table) in enumerate(zip(parents, tables, strict=True)):
        above = np.ones_like(codes[i]) if parent == NO_PARENT else codes[parent]
        rows = np.flatnonzero((above == 0) | (codes[i] == 0))
        if parent == NO_PARENT:
            posterior = np.ones((len(rows), 1))
        else:
            posterior = _spread(above, missing[parent], beliefs[parent], rows)
        below = _spread(codes[i], missing[i], beliefs[i], rows)
        sent = below @ table.T
        scale = posterior / np.where(sent > 0, sent, np.inf)
        inferred = table * ((scale * weights[rows, None]).T @ below)
        counts.append(inferred + _observed(above, codes[i], weights, table.shape))
        beliefs[i] = (scale @ table * below)[codes[i][rows] == 0]
    return counts


def _spread(
    codes: np.ndarray, missing: np.ndarray, belief: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """(rows, states): certainty where the node is observed, and its belief where not."""
    own = codes[rows]
    spread = np.eye(belief.shape[1] + 1)[:, 1:][own]
    spread[own == 0] = belief[np.searchsorted(missing, rows[own == 0])]
    return spread


def _scaled(likelihood: np.ndarray) -> np.ndarray:
    peak = likelihood.max(axis=1, keepdims=True)
    return likelihood / np.where(peak > 0, peak, 1)


def _observed(
    above: np.ndarray, own: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    cells = above.astype(np.intp) * (shape[1] + 1) + own
    counts = np.bincount(cells, weights, (shape[0] + 1) * (shape[1] + 1))
    return counts.reshape(shape[0] + 1, -1)[1:, 1:]
