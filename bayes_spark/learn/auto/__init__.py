"""`auto`: log odds as a sum of tables, under priors that the marginal likelihood chooses.

After the profile, one pass draws the rows that the driver can hold, and it grows the tables on
them. Any other rows, and the other partitions of an update, count through their sums by cell.
"""

from bayes_spark.engine.plan import Plan
from bayes_spark.learn.scorecard import learn_scorecard
from bayes_spark.learn.task import Found, Learner, Task
from bayes_spark.learn.weighting.weights import on_one_thread


def _learn(task: Task) -> Plan[Found]:
    from bayes_spark.learn.auto.steps import learn  # Only now, as numba is slow to import.

    if task.options.scorecard:
        return on_one_thread(learn_scorecard(task, learn))
    return on_one_thread(learn(task))


LEARNER = Learner(
    _learn,
    bins="quantile",
    missing="value",
    takes=("max_parents", "time_column", "half_life", "monotone", "scorecard"),
    is_discriminative=True,
    learns_in_order=True,
)
