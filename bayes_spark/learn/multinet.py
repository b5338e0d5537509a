"""One Chow-Liu tree for each class (Chow and Liu, 1968; Friedman et al., 1997)."""

from collections.abc import Sequence

from bayes_spark.learn.pairs import count_pairs
from bayes_spark.learn.tables import estimate_forest
from bayes_spark.learn.tan import choose_parents, tree_rules
from bayes_spark.learn.task import Learner, Task
from bayes_spark.model.block import Block
from bayes_spark.model.multinet import MultinetBlock
from bayes_spark.stats.plan import Plan


def learn(task: Task) -> Plan[Sequence[Block]]:
    rules = tree_rules(task)
    pairs = yield from count_pairs(task, rules)
    each_class = [slice(c, c + 1) for c in range(len(task.classes))]
    trees = [
        estimate_forest(task, choose_parents(task, pairs, rules, c), pairs, c) for c in each_class
    ]
    return [MultinetBlock(tuple(trees))]


LEARNER = Learner(
    learn, needs_label=False, takes=("root", "structure", "pseudo_counts", "prior_model")
)
