"""Naive Bayes: P(c | a) is proportional to P(c) times the product of P(a_i | c)."""

from bayes_spark.engine.plan import Plan
from bayes_spark.inference.tree import NO_PARENT
from bayes_spark.learn.estimate import em
from bayes_spark.learn.estimate.forest import naive_block
from bayes_spark.learn.task import Found, Learner, Task


def learn(task: Task) -> Plan[Found]:
    # Here a blank says nothing of any other column, so on labelled rows skipping it is already
    # the fixed point of EM.
    if task.options.use_unlabelled:
        return (yield from em.fit_forest(task, [NO_PARENT] * len(task.features), None))
    return Found([naive_block(task)])


LEARNER = Learner(
    learn,
    needs_label=False,
    covariance="diagonal",
    takes=("em", "use_unlabelled", "pseudo_counts", "prior_model"),
)
