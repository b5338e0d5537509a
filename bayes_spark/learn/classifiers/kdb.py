"""The k-dependence classifier (Sahami, 1996).

Features are ranked by what they say of the class. Each takes as parents the k earlier ones that
say most about it, given the class.
"""

from collections.abc import Sequence
from itertools import combinations
from math import prod

import numpy as np

from bayes_spark.engine.plan import Plan, ask
from bayes_spark.errors import BayesError
from bayes_spark.learn.estimate.arcs import ArcRules, arc_rules
from bayes_spark.learn.estimate.pairs import by_information, pair_budget, pair_request
from bayes_spark.learn.task import Found, Kept, Learner, Task, told
from bayes_spark.limits import MAX_PAIR_CELLS
from bayes_spark.model.blocks.lookup import Lookup, LookupBlock
from bayes_spark.model.settled import Choices
from bayes_spark.stats.counts import CountFamilies, Counts, Family, mutual_information

DEFAULT_MAX_PARENTS = 2


def learn(task: Task) -> Plan[Found]:
    families, found = task.choices.structure, Found()
    if families is None:
        k = DEFAULT_MAX_PARENTS if task.options.max_parents is None else task.options.max_parents
        rules = arc_rules(task, k)
        pairs = yield from ask(pair_request(task, rules))
        found = pair_budget(task) + _choose_families(task, pairs, rules, k)
        families = found.choices.structure
    features = [feature.grouped for feature in task.features]
    counts = yield from ask(Kept("families", CountFamilies(tuple(features), families)))
    counts = counts.for_classes(task.classes)
    lookups = [Lookup(family, _log_table(task, counts, family)) for family in families]
    for root in task.roots:
        if root.detail is not None:
            lookups.append(Lookup((len(features),), root.log_detail))
            features.append(root.feature)
    return found + Found([LookupBlock(tuple(features), tuple(lookups))])


def _choose_families(task: Task, pairs: Counts, rules: ArcRules, k: int) -> Found:
    """Each feature's parents, the closest first, and then the feature."""
    names = [feature.column for feature in task.features]
    sizes = [feature.grouped.size + 1 for feature in task.features]
    budget = MAX_PAIR_CELLS // (len(task.classes) * max(len(sizes), 1))
    order, families, cramped = _order(task, rules), [], 0
    for n, child in enumerate(order):
        parents = rules.parents(child)
        if len(task.classes) * prod(sizes[i] for i in (*parents, child)) > MAX_PAIR_CELLS:
            raise BayesError(
                f'The parents that --structure requires of "{names[child]}" make a table of more '
                f"than {MAX_PAIR_CELLS:,} cells. Require fewer."
            )
        closeness = {
            p: mutual_information(pairs.observed((p, child)))
            for p in order[:n]
            if (p, child) in pairs and p not in parents and not rules.forbidden[p, child]
        }
        wanted = min(k, len(parents) + len(closeness))
        for _, _, p in sorted((-nats, names[p], p) for p, nats in closeness.items()):
            if len(parents) < k and prod(sizes[i] for i in (*parents, p, child)) <= budget:
                parents.append(p)
        cramped += len(parents) < wanted
        families.append((*parents, child))
    found = Found(choices=Choices(tuple(families)))
    if cramped:
        found += told(
            "limit",
            f"{cramped:,} columns have fewer than {k} parents, to keep the tables within "
            f"{MAX_PAIR_CELLS:,} cells.",
        )
    return found


def _order(task: Task, rules: ArcRules) -> list[int]:
    """By information, but with each required parent moved before its child."""
    order: dict[int, None] = {}
    pending = by_information(task)[::-1]
    while pending:
        if waiting := [p for p in rules.parents(pending[-1]) if p not in order]:
            pending += waiting
        else:
            order[pending.pop()] = None
    return list(order)


def _log_table(task: Task, counts: Counts, family: Family) -> np.ndarray:
    """log P(child | class, parents): (classes, codes...). At a parent's code 0 stands the table
    without that parent, and each table is smoothed toward the one without its last parent."""
    with_child = counts[family][..., 1:]
    axes = range(1, len(family))
    table = np.ones(counts[family].shape)

    def cells(kept: Sequence[int]) -> tuple[slice, ...]:
        return slice(None), *(slice(1, None) if axis in kept else slice(1) for axis in axes)

    probabilities = table[..., 1:]
    alone = probabilities[cells(())]
    alone[:] = task.roots[family[-1]].table.reshape(alone.shape)
    for kept in (kept for size in axes for kept in combinations(axes, size)):
        margin = with_child.sum(axis=tuple(set(axes) - set(kept)), keepdims=True)
        backoff = probabilities[cells(kept[:-1])]
        probabilities[cells(kept)] = task.smoothing.conditional(margin[cells(kept)], backoff)
    with np.errstate(divide="ignore"):
        return np.log(table)


LEARNER = Learner(learn, takes=("max_parents", "structure"))
