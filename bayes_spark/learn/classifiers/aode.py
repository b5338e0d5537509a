"""Averaged one-dependence estimators (Webb, Boughton and Wang, 2005).

P(c, a) is the mean over parents p of P(c) P(a_p | c) times the product of P(a_i | a_p, c).
"""

import numpy as np

from bayes_spark.engine.plan import Plan
from bayes_spark.learn.estimate.forest import naive_block
from bayes_spark.learn.estimate.pairs import candidate_parents, count_pairs, pair_budget
from bayes_spark.learn.smoothing import normalised
from bayes_spark.learn.task import Found, Learner, Task
from bayes_spark.model.blocks.averaged import AveragedBlock, Estimator
from bayes_spark.stats.counts import Counts, mutual_information


def learn(task: Task) -> Plan[Found]:
    pairs = yield from count_pairs(task)
    parents = candidate_parents(task)
    weights = np.ones(len(parents))
    if task.options.parent_weights == "information":
        weights = np.array([mutual_information(task.margin(task.features[p])) for p in parents])
    estimators = [
        Estimator(parent, float(weight), _log_ratios(task, pairs, parent))
        for parent, weight in zip(parents, normalised(weights), strict=True)
        if weight > 0
    ]
    features = tuple(feature.grouped for feature in task.features)
    averaged = [AveragedBlock(features, tuple(estimators))] if estimators else []
    return pair_budget(task) + Found([naive_block(task), *averaged])


def _log_ratios(task: Task, pairs: Counts, parent: int) -> np.ndarray:
    tables = []
    for child, root in enumerate(task.roots):
        shape = len(task.classes), pairs.features[parent].size, pairs.features[child].size + 1
        tables.append(np.ones(shape))
        if child != parent:
            given = task.smoothing.conditional(pairs.observed((parent, child)), root.table)
            np.divide(given, root.table, out=tables[-1][:, :, 1:], where=root.table > 0)
    with np.errstate(divide="ignore"):
        return np.log(np.concatenate(tables, axis=2))


LEARNER = Learner(learn, takes=("parent_weights", "pseudo_counts", "prior_model"))
