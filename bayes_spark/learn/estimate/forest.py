"""Estimates the tables of a forest."""

from collections.abc import Sequence
from dataclasses import replace

from bayes_spark.inference.tree import NO_PARENT, preorder
from bayes_spark.learn.task import Task
from bayes_spark.model.blocks.tree import Branch, TreeBlock
from bayes_spark.stats.counts import Counts

EVERY_CLASS = slice(None)


def naive_block(task: Task, members: Sequence[int] | None = None) -> TreeBlock:
    """Naive Bayes on every feature, or on those with these indices."""
    return TreeBlock(task.roots if members is None else tuple(task.roots[i] for i in members))


def estimate_forest(
    task: Task, parents: Sequence[int], pairs: Counts | None = None, among: slice = EVERY_CLASS
) -> TreeBlock:
    """The block in which feature `i` has the class and `parents[i]` as its parents."""
    order = preorder(parents)
    position = {i: n for n, i in enumerate(order)}
    branches = []
    for i in order:
        root = task.roots[i]
        detail = None if root.detail is None else root.detail[among]
        branch = Branch(root.feature, NO_PARENT, root.table[among], detail)
        if parents[i] != NO_PARENT:
            assert pairs is not None
            table = task.smoothing.conditional(pairs.observed((parents[i], i))[among], branch.table)
            branch = replace(branch, parent=position[parents[i]], table=table)
        branches.append(branch)
    return TreeBlock(tuple(branches))


def arc_is_supported(
    task: Task, pairs: Counts, parent: int, child: int, among: slice = EVERY_CLASS
) -> bool:
    # Judge by the pair's own rows: the child's other rows may be distributed differently.
    counts = pairs.observed((parent, child))[among]
    alone = task.smoothing.conditional(counts.sum(axis=1), task.roots[child].table[among, 0])
    return task.smoothing.supports(counts, alone[:, None, :], len(task.features))
