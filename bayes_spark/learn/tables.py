"""Estimates the tables of a forest."""

from collections.abc import Sequence

import numpy as np

from bayes_spark.features.encoding import Feature
from bayes_spark.inference.tree import NO_PARENT, preorder
from bayes_spark.learn.smoothing import normalised
from bayes_spark.learn.task import Task
from bayes_spark.model.tree import Branch, TreeBlock
from bayes_spark.stats.counts import Counts


def group_tables(task: Task, feature: Feature) -> tuple[np.ndarray, np.ndarray | None]:
    """P(group | class), and P(value | its group, class) if some values share a group."""
    by_value = task.smoothing.margin(task.margin(feature))
    if feature.grouped is feature:
        return by_value, None
    own, shared = np.hsplit(by_value, [feature.grouped.size - 1])
    by_group = np.column_stack([own, shared.sum(axis=1)])
    return by_group, np.hstack([np.ones_like(own), normalised(shared)])


def estimate_forest(task: Task, parents: Sequence[int], pairs: Counts | None = None) -> TreeBlock:
    """The block in which feature `i` has the class and `parents[i]` as its parents."""
    order = preorder(parents)
    position = {i: n for n, i in enumerate(order)} | {NO_PARENT: NO_PARENT}
    branches = []
    for i in order:
        by_group, detail = group_tables(task, task.features[i])
        table = by_group[:, None, :]
        if parents[i] != NO_PARENT:
            assert pairs is not None
            table = task.smoothing.conditional(pairs.observed((parents[i], i)), table)
        branches.append(Branch(task.features[i], position[parents[i]], table, detail))
    return TreeBlock(tuple(branches))
