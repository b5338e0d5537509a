"""Semi-naive Bayes (Pazzani, 1996): dependent attributes are joined into one."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations
from math import prod

import numpy as np

from bayes_spark.engine.plan import Plan, together
from bayes_spark.learn.classifiers.joint import joint_block
from bayes_spark.learn.classifiers.wrapper import Group, Judge, Move, climb, sample_judge
from bayes_spark.learn.estimate.forest import naive_block
from bayes_spark.learn.estimate.pairs import by_information
from bayes_spark.learn.task import Learner, Task
from bayes_spark.model.block import Block
from bayes_spark.stats.counts import mutual_information

MAX_JOINED_VALUES = 4096
#: Only the most informative columns may be joined, and each step tries the most dependent pairs.
_JOINABLE, _JOINS_TRIED = 100, 32


def learn(task: Task) -> Plan[Sequence[Block]]:
    if not task.features:
        return []
    if "groups" not in task.settled:
        judge = yield from sample_judge(task)
        groups = climb(judge, _moves(judge), forward=task.options.search == "forward")
        task.settled["groups"] = tuple(groups)
    alone = [group[0] for group in task.settled["groups"] if len(group) == 1]
    joined = [group for group in task.settled["groups"] if len(group) > 1]
    for group in joined:
        task.notices.append(f"Joined: {', '.join(task.features[i].column for i in group)}.")
    tables = yield from together(joint_block(task, g, f"joint {n}") for n, g in enumerate(joined))
    return [naive_block(task, alone), *tables]


def _moves(judge: Judge) -> Callable[[list[Group]], Iterator[Move]]:
    """Add a feature, drop one, or join two groups, of which one may be a new feature."""
    features, rows = judge.task.features, judge.rows
    joinable = set(by_information(judge.task)[:_JOINABLE])
    cells = cache(judge.cells)

    @cache
    def dependence(a: Group, b: Group) -> float:
        """Information given the class, less what chance alone would give."""
        if prod(features[i].size for i in a + b) > MAX_JOINED_VALUES:
            return -np.inf
        (first, m), (second, n) = cells(a), cells(b)
        counts = rows.count(first * (n + 1) + second, (m + 1) * (n + 1))
        counts = counts.reshape(-1, m + 1, n + 1)[:, 1:, 1:]
        freedom = np.maximum(counts.any(1).sum(1) - 1, 0) @ (counts.any(2).sum(1) - 1)
        return round(mutual_information(counts) * counts.sum() - freedom / 2, 6)

    def moves(groups: list[Group]) -> Iterator[Move]:
        used = {i for group in groups for i in group}
        unused: list[Group] = [(i,) for i in range(len(features)) if i not in used]
        yield from (((), (one,)) for one in unused)
        for group in groups:
            for dropped in group:
                rest = tuple(i for i in group if i != dropped)
                yield (group,), (rest,) if rest else ()
        candidates = sorted(group for group in groups + unused if joinable.issuperset(group))
        pairs = [pair for pair in combinations(candidates, 2) if used & {pair[0][0], pair[1][0]}]
        for a, b in sorted(pairs, key=lambda pair: -dependence(*pair))[:_JOINS_TRIED]:
            if dependence(a, b) > -np.inf:
                yield tuple(g for g in (a, b) if g in groups), (tuple(sorted(a + b)),)

    return moves


LEARNER = Learner(learn, takes=("search",))
