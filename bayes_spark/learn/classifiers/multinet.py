"""One Chow-Liu tree for each class (Chow and Liu, 1968; Friedman et al., 1997)."""

from bayes_spark.engine.plan import Plan
from bayes_spark.learn.classifiers.tan import choose_parents, tree_rules
from bayes_spark.learn.estimate.forest import estimate_forest
from bayes_spark.learn.estimate.pairs import count_pairs, pair_budget
from bayes_spark.learn.task import Found, Learner, Task
from bayes_spark.model.blocks.tree import MultinetBlock


def learn(task: Task) -> Plan[Found]:
    rules = tree_rules(task)
    pairs = yield from count_pairs(task, rules)
    each_class = [slice(c, c + 1) for c in range(len(task.classes))]
    trees = [
        estimate_forest(task, choose_parents(task, pairs, rules, c), pairs, c) for c in each_class
    ]
    return pair_budget(task) + Found([MultinetBlock(tuple(trees))])


LEARNER = Learner(
    learn, needs_label=False, takes=("root", "structure", "pseudo_counts", "prior_model")
)
