"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt, 1997)."""

from collections.abc import Sequence

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import fold
from bayes_spark.inference.tree import NO_PARENT
from bayes_spark.learn.pairs import pair_request
from bayes_spark.learn.spanning import direct, maximum_spanning_forest
from bayes_spark.learn.tables import estimate_forest, group_tables
from bayes_spark.learn.task import Kept, Learner, Task
from bayes_spark.model.block import Block
from bayes_spark.stats.counts import Counts
from bayes_spark.stats.information import mutual_information
from bayes_spark.stats.plan import Plan, ask


def learn(task: Task) -> Plan[Sequence[Block]]:
    root = _root(task)
    pairs = (yield from ask(Kept("pairs", pair_request(task)))).for_classes(task.classes)
    weights = {pair: mutual_information(pairs.observed(pair)) for pair in pairs.families}
    edges = maximum_spanning_forest(weights, [feature.column for feature in task.features])
    parents = direct(edges, len(task.features), root)
    parents = [p if _supported(task, pairs, p, i) else NO_PARENT for i, p in enumerate(parents)]
    return [estimate_forest(task, parents, pairs)]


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


def _supported(task: Task, pairs: Counts, parent: int, child: int) -> bool:
    if parent == NO_PARENT:
        return False
    # Judge by the pair's own rows: the child's other rows may be distributed differently.
    counts = pairs.observed((parent, child))
    alone = task.smoothing.conditional(counts.sum(1), group_tables(task, task.features[child])[0])
    return task.smoothing.supports(counts, alone[:, None, :], len(task.features))


LEARNER = Learner(learn, needs_label=False)
