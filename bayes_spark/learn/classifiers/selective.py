"""Selective naive Bayes (Langley and Sage, 1994; Kohavi and John, 1997)."""

from collections.abc import Sequence

from bayes_spark.engine.plan import Plan
from bayes_spark.learn.classifiers.wrapper import Group, Move, climb, sample_judge
from bayes_spark.learn.estimate.forest import naive_block
from bayes_spark.learn.task import Learner, Task
from bayes_spark.model.block import Block


def learn(task: Task) -> Plan[Sequence[Block]]:
    if not task.features:
        return []
    singles = [(i,) for i in range(len(task.features))]

    def add_or_drop(groups: list[Group]) -> list[Move]:
        return [((one,), ()) if one in groups else ((), (one,)) for one in singles]

    if "selected" not in task.settled:
        judge = yield from sample_judge(task)
        groups = climb(judge, add_or_drop, forward=task.options.search != "backward")
        task.settled["selected"] = tuple(i for (i,) in groups)
    selected = task.settled["selected"]
    task.notices.append(f"The search kept {len(selected):,} of {len(singles):,} columns.")
    return [naive_block(task, selected)]


LEARNER = Learner(learn, covariance="diagonal", takes=("search",))
