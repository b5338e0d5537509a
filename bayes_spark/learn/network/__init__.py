"""A general Bayesian network, on a structure that is given or learned, with or without a label."""

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Plan
from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Categories, Feature, Groups
from bayes_spark.inference.marginal import marginal
from bayes_spark.learn.network.given import given_variables, prepare
from bayes_spark.learn.network.parameters import Outline, fit_tables
from bayes_spark.learn.network.structure import learn_parents
from bayes_spark.learn.smoothing import normalised
from bayes_spark.learn.task import Found, Learner, Task, told
from bayes_spark.model.block import finite_log
from bayes_spark.model.blocks.network import (
    NetworkBlock,
    Node,
    label_feature,
    state_names,
    tables_of,
)
from bayes_spark.model.settled import Choices


def learn(task: Task) -> Plan[Found]:
    if task.options.network:
        outlines, found = given_variables(task)
    else:
        labels = [label_feature(c, task.classes) for c in task.columns if c.role == "label"]
        features = [*labels, *(feature.grouped for feature in task.features)]
        structure = task.choices.structure or (yield from learn_parents(task, features))
        families, found = zip(features, structure, strict=True), Found(choices=Choices(structure))
        outlines = [Outline(f, state_names(f), parents) for f, parents in families]
    if not outlines:
        raise BayesError("No column has two categories or bins, so there is no network to learn.")
    tables, fitting = yield from fit_tables(task, outlines)
    nodes = tuple(
        Node(
            outline.feature, outline.states, outline.parents, table, _detail(task, outline.feature)
        )
        for outline, table in zip(outlines, tables, strict=True)
    )
    block = _block(task, nodes)
    linked = {v for child, node in enumerate(nodes) for p in node.parents for v in (p, child)}
    if task.options.label and block.label not in linked:
        found += told("finding", "No arc touches the label: every row gets the same probabilities.")
    return found + fitting + Found([block])


def _detail(task: Task, feature: Feature) -> np.ndarray | None:
    if not isinstance(feature, Groups):
        return None
    own, shared = np.split(task.margin(feature.categories).sum(axis=0), [feature.size - 1])
    return np.concatenate([np.ones_like(own), task.smoothing.prior(shared)])


def _block(task: Task, nodes: tuple[Node, ...]) -> NetworkBlock:
    if task.options.label is None:
        return NetworkBlock(nodes, None, (), np.zeros(1))
    label = [node.name for node in nodes].index(task.options.label)
    feature = nodes[label].feature
    assert isinstance(feature, Categories)
    states = feature.lookup(pa.array(task.classes, feature.values.type)) - 1
    # Not the data's base rate, from which fixed tables may be far.
    prior = normalised(marginal(tables_of(nodes), [label])[states])
    return NetworkBlock(nodes, label, tuple(states.tolist()), finite_log(prior))


LEARNER = Learner(
    learn,
    needs_label=False,
    prepare=prepare,
    takes=("max_parents", "structure", "order", "structure_score", "fixed", "hidden", "em"),
)
