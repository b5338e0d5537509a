"""Naive Bayes: P(c | a) is proportional to P(c) times the product of P(a_i | c)."""

from collections.abc import Sequence

from bayes_spark.inference.tree import NO_PARENT
from bayes_spark.learn.tables import estimate_forest
from bayes_spark.learn.task import Learner, Task
from bayes_spark.model.block import Block
from bayes_spark.stats.plan import Plan, done


def learn(task: Task) -> Plan[Sequence[Block]]:
    return done([estimate_forest(task, [NO_PARENT] * len(task.features))])


LEARNER = Learner(learn, needs_label=False)
