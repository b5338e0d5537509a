"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt, 1997)."""

from collections.abc import Mapping

import numpy as np

from bayes_spark.engine.plan import Plan
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import fold
from bayes_spark.inference.tree import NO_PARENT
from bayes_spark.learn.estimate import em
from bayes_spark.learn.estimate.arcs import ArcRules, arc_rules
from bayes_spark.learn.estimate.forest import EVERY_CLASS, arc_is_supported, estimate_forest
from bayes_spark.learn.estimate.pairs import count_pairs, pair_budget
from bayes_spark.learn.estimate.spanning import Edge, maximum_branching, maximum_spanning_tree
from bayes_spark.learn.task import Found, Learner, Task
from bayes_spark.model.settled import Choices
from bayes_spark.stats.counts import Counts, mutual_information

#: Below any difference in information, which is rounded to 12 digits.
_NUDGE = 1e-13


def learn(task: Task) -> Plan[Found]:
    rules = tree_rules(task)
    pairs = yield from count_pairs(task, rules)
    if not em.is_wanted(task.options):
        tree = estimate_forest(task, choose_parents(task, pairs, rules), pairs)
        return pair_budget(task) + Found([tree])
    # Earlier partitions keep expected counts for these arcs alone.
    parents = task.choices.structure or tuple(choose_parents(task, pairs, rules))
    fitted = yield from em.fit_forest(task, parents, pairs)
    return pair_budget(task) + fitted + Found(choices=Choices(parents))


def tree_rules(task: Task) -> ArcRules:
    rules, root = arc_rules(task, max_parents=1), _root(task)
    if task.options.root is not None:
        if rules.parents(root):
            raise BayesError(
                f'--structure requires a parent of the --root, "{task.options.root}". Remove one.'
            )
        rules.forbidden[:, root] = True
    return rules


def choose_parents(
    task: Task, pairs: Counts, rules: ArcRules, among: slice = EVERY_CLASS
) -> list[int]:
    """The tree of greatest information given the class, less the arcs that lack support."""
    weights = {pair: mutual_information(pairs.observed(pair)[among]) for pair in pairs.families}
    if task.options.structure:
        parents = _within_rules(weights, rules)
    else:
        parents = maximum_spanning_tree(weights, [f.column for f in task.features], _root(task))
    return [
        parent
        if parent == NO_PARENT
        or rules.required[parent, child]
        or arc_is_supported(task, pairs, parent, child, among)
        else NO_PARENT
        for child, parent in enumerate(parents)
    ]


def _within_rules(weights: Mapping[Edge, float], rules: ArcRules) -> list[int]:
    """Rules have a direction, so the tree must be found as a directed one."""
    matrix = np.full(rules.required.shape, -np.inf)
    for (a, b), weight in weights.items():
        matrix[a, b] = matrix[b, a] = weight
    matrix[rules.forbidden] = -np.inf
    # Any arc beats none, and of equal trees the one with the earliest root wins.
    np.fill_diagonal(matrix, -1 - _NUDGE * np.arange(len(matrix)))
    has_parent = rules.required.any(axis=0)
    matrix[:, has_parent] = np.where(rules.required[:, has_parent], 0, -np.inf)
    return maximum_branching(matrix)


def _root(task: Task) -> int:
    if task.options.root is None:
        return 0
    names = [fold(feature.column) for feature in task.features]
    if fold(task.options.root) not in names:
        raise BayesError(
            f'--root names "{task.options.root}", which is not among the model\'s categorical or '
            "binned features. Choose another, or leave --root out."
        )
    return names.index(fold(task.options.root))


LEARNER = Learner(
    learn,
    needs_label=False,
    takes=("root", "structure", "em", "use_unlabelled", "pseudo_counts", "prior_model"),
)
