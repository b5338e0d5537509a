"""Semi-naive Bayes (Pazzani, 1996): dependent attributes are joined into one."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations
from math import prod

import numpy as np

from bayes_spark.engine.plan import Plan, together
from bayes_spark.learn.classifiers.joint import joint_table
from bayes_spark.learn.classifiers.wrapper import Group, Judge, Move, climb, sample_judge
from bayes_spark.learn.estimate.forest import naive_block
from bayes_spark.learn.estimate.pairs import by_information
from bayes_spark.learn.task import Found, Learner, Task, told
from bayes_spark.model.settled import Choices
from bayes_spark.stats.counts import mutual_information

MAX_JOINED_VALUES = 4096
#: Only the most informative columns may be joined, and each step tries the most dependent pairs.
_JOINABLE, _JOINS_TRIED = 100, 32


def learn(task: Task) -> Plan[Found]:
    if not task.features:
        return Found()
    if (groups := task.choices.structure) is None:
        judge = yield from sample_judge(task)
        groups = tuple(climb(judge, _moves(judge), forward=task.options.search == "forward"))
    alone = [group[0] for group in groups if len(group) == 1]
    joined = [group for group in groups if len(group) > 1]
    found = Found([naive_block(task, alone)], choices=Choices(groups))
    for group in joined:
        found += told("finding", f"Joined: {', '.join(task.features[i].column for i in group)}.")
    tables = yield from together(joint_table(task, g, f"joint {n}") for n, g in enumerate(joined))
    return sum(tables, found)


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
