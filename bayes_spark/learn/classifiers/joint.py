"""The full joint table: P(a | c) = (n(a, c) + m * backoff(a | c)) / (n(c) + m)."""

from collections.abc import Sequence

import numpy as np

from bayes_spark.engine.plan import Plan, ask
from bayes_spark.learn.estimate.forest import naive_block
from bayes_spark.learn.smoothing import (
    Hierarchical,
    Laplace,
    learned_strength,
    sparse_log_bayes_factors,
)
from bayes_spark.learn.task import Found, Kept, Learner, Task, told
from bayes_spark.model.blocks.joint import JointBlock
from bayes_spark.stats.combinations import Combinations, CountCombinations


def learn(task: Task) -> Plan[Found]:
    if not task.features:
        return Found()
    return (yield from joint_table(task, range(len(task.features)), "joint"))


def joint_table(task: Task, members: Sequence[int], name: str) -> Plan[Found]:
    """The joint table of some features. Rows with a blank among them inform only the back-off."""
    request = CountCombinations(tuple(task.features[i] for i in members))
    table = (yield from ask(Kept(name, request))).for_classes(task.classes)
    naive, totals = naive_block(task, members), table.counts.sum(axis=1)
    found = Found()
    if (share := totals.sum() / task.profile.class_counts.sum()) < 0.5:
        found = told(
            "finding",
            f"Only {share:.0%} of the rows have all {len(members):,} columns of a joint table, and "
            "count in it. --missing value would count them all.",
        )
    with np.errstate(divide="ignore"):
        log_mass = np.where(totals > 0, _log_strength(task, table), 0)
        log_totals = np.logaddexp(np.log(totals), log_mass)
    shares = table.counts * np.exp(-log_totals)[:, None]
    is_uniform = isinstance(task.smoothing, Laplace)
    return found + Found(
        [JointBlock(naive, table.codes, shares, log_mass - log_totals, is_uniform)]
    )


def _log_strength(task: Task, table: Combinations) -> float:
    """log m. Laplace's rule adds its strength to every cell, and those may be past counting."""
    smoothing = task.smoothing
    if isinstance(smoothing, Laplace):
        return np.log([smoothing.strength, *(feature.size for feature in table.features)]).sum()
    if smoothing != Hierarchical():
        return np.log(getattr(smoothing, "strength", 0.0))
    classes, places = np.nonzero(table.counts)
    base = np.ones(len(places))
    for feature, codes in zip(table.features, table.codes, strict=True):
        base *= task.smoothing.margin(task.margin(feature))[classes, codes[places] - 1]
    cells, totals = table.counts[classes, places], table.counts.sum(axis=1)
    factors = sparse_log_bayes_factors(cells, np.maximum(base, 1e-300), totals)
    return np.log(learned_strength(factors))


LEARNER = Learner(learn, needs_label=False)
