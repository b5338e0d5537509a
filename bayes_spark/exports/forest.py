"""The formulas of naive Bayes and TAN, in which a missing parent is summed out."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bayes_spark.exports.expressions import (
    LOG_ZERO,
    Expr,
    axis,
    call,
    constant,
    fold,
    lookup,
    named,
    total,
    vector,
    when,
)
from bayes_spark.exports.row import Row
from bayes_spark.inference.tree import NO_PARENT
from bayes_spark.model.blocks.tree import TreeBlock

#: Anything below this has a log of 0 in it.
RULED_OUT = LOG_ZERO / 1e6


class Forest:
    """A node's message is the log probability of its value or, if that is missing, of all that is
    observed below it: (classes,) given an observed parent, and else (parent's states, classes)."""

    def __init__(self, block: TreeBlock, row: Row) -> None:
        self.block, self.row = block, row
        self.codes = [row.code(branch.feature.grouped) for branch in block.branches]
        with np.errstate(divide="ignore"):
            #: Each is (states, parent's states, classes).
            self.logs = [np.log(branch.table.T) for branch in block.branches]
        self.children: dict[int, list[int]] = defaultdict(list)
        self.messages: dict[int, Expr] = {}
        for i, branch in reversed(list(enumerate(block.branches))):
            self.messages[i] = self._message(i)
            self.children[branch.parent].insert(0, i)

    def summands(self, c: Expr) -> Iterator[Expr]:
        """They add up to the log likelihood: the messages to an observed parent, or to none."""
        for i, branch in enumerate(self.block.branches):
            if branch.parent != NO_PARENT:
                yield when(self._parent(i) > 0, self.messages[i][c], 0)
            else:
                yield self.messages[i][c] if self.children[i] else self._alone(i, c)
            yield from self._detail(i, c)

    def terms(self, c: Expr) -> Iterator[Expr]:
        """As `inference.tree.log_terms`: each value, given all that were observed before it."""
        priors: dict[int, Expr] = {}
        for i, branch in enumerate(self.block.branches):
            classes, parent_states, states = branch.table.shape
            k, s = axis("k", states * classes), axis("s", parent_states)
            # For each state and class: given the parent, or else given what was seen before it.
            by_parent = self.logs[i].transpose(1, 0, 2).reshape(parent_states, -1)
            prior = lookup(by_parent, call("greatest", self._parent(i) - 1, 0), k)
            if branch.parent == NO_PARENT:
                priors[i], term = named("prior", vector(k, prior)), self._alone(i, c)
            else:
                there = s * classes + k % classes
                elder = (self.messages[j][there] for j in self.children[branch.parent] if j < i)
                belief = total([priors[branch.parent][there], *elder])
                whole = fold("log_sum", vector(s, belief))
                mixed = fold("log_sum", vector(s, belief + lookup(by_parent, s, k))) - whole
                mixed = when(whole < RULED_OUT, LOG_ZERO, mixed)
                priors[i] = named("prior", vector(k, when(self._parent(i) > 0, prior, mixed)))
                own = priors[i][call("greatest", self.codes[i] - 1, 0) * classes + c]
                term = when(self.codes[i] > 0, own, 0)
            yield total([term, *self._detail(i, c)])

    def _message(self, i: int) -> Expr:
        states, parent_states, classes = self.logs[i].shape
        logs, code, parent = self.logs[i].reshape(states, -1), self.codes[i], self._parent(i)
        k, s = axis("k", classes * parent_states), axis("s", states)
        place = when(parent > 0, (parent - 1) * classes + k % classes, k)
        summed_out = constant(0.0)
        if self.children[i]:
            heard = (self.messages[j][s * classes + k % classes] for j in self.children[i])
            summed_out = fold("log_sum", vector(s, total([lookup(logs, s, place), *heard])))
        body = when(code > 0, lookup(logs, call("greatest", code - 1, 0), place), summed_out)
        return named("message", vector(k, body, when(parent > 0, classes, classes * parent_states)))

    def _parent(self, i: int) -> Expr:
        parent = self.block.branches[i].parent
        return constant(1) if parent == NO_PARENT else self.codes[parent]

    def _alone(self, i: int, c: Expr) -> Expr:
        return lookup(self.block.nodes[i].log_lookup, c, self.codes[i])

    def _detail(self, i: int, c: Expr) -> Iterator[Expr]:
        branch = self.block.branches[i]
        if branch.detail is not None:
            yield lookup(branch.log_detail, c, self.row.code(branch.feature))
