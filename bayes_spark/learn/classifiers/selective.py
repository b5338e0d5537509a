"""Selective naive Bayes (Langley and Sage, 1994; Kohavi and John, 1997)."""

from bayes_spark.engine.plan import Plan
from bayes_spark.learn.classifiers.wrapper import Group, Move, climb, sample_judge
from bayes_spark.learn.estimate.forest import naive_block
from bayes_spark.learn.task import Found, Learner, Task, told
from bayes_spark.model.settled import Choices


def learn(task: Task) -> Plan[Found]:
    if not task.features:
        return Found()
    singles = [(i,) for i in range(len(task.features))]

    def add_or_drop(groups: list[Group]) -> list[Move]:
        return [((one,), ()) if one in groups else ((), (one,)) for one in singles]

    if (selected := task.choices.structure) is None:
        judge = yield from sample_judge(task)
        groups = climb(judge, add_or_drop, forward=task.options.search != "backward")
        selected = tuple(i for (i,) in groups)
    kept = told("finding", f"The search kept {len(selected):,} of {len(singles):,} columns.")
    return kept + Found([naive_block(task, selected)], choices=Choices(selected))


LEARNER = Learner(learn, covariance="diagonal", takes=("search",))
