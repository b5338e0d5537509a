"""The imaginary rows of prior knowledge, counted in pairs of features."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayes_spark.engine.classes import align
from bayes_spark.features.encoding import Feature
from bayes_spark.features.schema import fold
from bayes_spark.inference.tree import NO_PARENT
from bayes_spark.learn.estimate.knowledge import Knowledge
from bayes_spark.learn.smoothing import normalised
from bayes_spark.learn.task import Task, by_group
from bayes_spark.model.blocks.tree import TreeBlock
from bayes_spark.stats.counts import Counts, Family


def with_knowledge(task: Task, pairs: Counts, knowledge: Knowledge) -> Counts:
    """Where the knowledge has no tree, its columns are independent within a class; a column that
    it lacks is filled in as the training rows have it."""
    known = [_margin(task, knowledge, feature) for feature in task.features]
    usual = [normalised(task.group_margin(feature)) for feature in task.features]
    joints = dict(_joints(task, knowledge)) if knowledge.tree else {}
    pairs = replace(pairs, cells=pairs.cells.copy())
    for a, b in pairs.families:
        totals = [known[i].sum(axis=1, keepdims=True) for i in (a, b)]
        first, second, both = normalised(known[a]), normalised(known[b]), np.minimum(*totals)
        table = pairs.observed((a, b))
        table += both[:, :, None] * joints.get((a, b), _outer(first, second))
        table += _outer((totals[0] - both) * first, usual[b])
        table += _outer(usual[a], (totals[1] - both) * second)
    return pairs


def _outer(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[:, :, None] * second[:, None, :]


def _margin(task: Task, knowledge: Knowledge, feature: Feature) -> np.ndarray:
    profile = knowledge.profile
    if feature.column not in profile.columns:
        return np.zeros((len(task.classes), feature.grouped.size))
    return by_group(align(profile.margin(feature)[:, 1:], profile.classes, task.classes), feature)


def _joints(task: Task, knowledge: Knowledge) -> Iterator[tuple[Family, np.ndarray]]:
    """P(a, b | class) under the other model's tree, in this task's classes and groups."""
    assert knowledge.tree is not None
    index = {fold(feature.column): i for i, feature in enumerate(task.features)}
    places, moves = {}, {}
    for n, branch in enumerate(knowledge.tree.branches):
        if (i := index.get(fold(branch.feature.column))) is not None:
            target = task.features[i].grouped
            places[n] = i
            moves[n] = np.eye(target.size + 1)[branch.feature.grouped.translate(target)][1:, 1:]
    for m, n, joint in _pair_distributions(knowledge.tree):
        if m in places and n in places:
            table = align(moves[m].T @ joint @ moves[n], knowledge.profile.classes, task.classes)
            yield (places[m], places[n]), table
            yield (places[n], places[m]), table.swapaxes(1, 2)


def _pair_distributions(tree: TreeBlock) -> Iterator[tuple[int, int, np.ndarray]]:
    """In preorder, a node depends on any earlier one only through its parent."""
    alone: list[np.ndarray] = []
    joints: dict[tuple[int, int], np.ndarray] = {}
    for n, branch in enumerate(tree.branches):
        parent, table = branch.parent, branch.table
        alone.append((table if parent == NO_PARENT else alone[parent][:, None] @ table)[:, 0])
        for m in range(n):
            if parent == NO_PARENT:
                joint = _outer(alone[m], alone[n])
            else:
                joint = alone[m][:, :, None] * table if m == parent else joints[m, parent] @ table
            joints[m, n], joints[n, m] = joint, joint.swapaxes(1, 2)
            yield m, n, joint
