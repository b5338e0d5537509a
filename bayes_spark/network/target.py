"""Makes a classifier for any one variable of a network, so that `score` can give its posterior."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.explanations import model as public
from bayes_spark.features.schema import Column, Kind, Schema, fold, kind_of
from bayes_spark.inference.marginal import marginal
from bayes_spark.inference.planning import check_budget
from bayes_spark.inference.sampling import forward_sample
from bayes_spark.model.blocks.network import Hidden, NetworkBlock, Node, tables_of
from bayes_spark.model.model import Margin, Model
from bayes_spark.model.notices import notices_of
from bayes_spark.model.priors import positive_class
from bayes_spark.network.columns import categories_for
from bayes_spark.network.convert import nodes_of, values_of
from bayes_spark.network.network import Network
from bayes_spark.network.variables import position_of
from bayes_spark.options.training import Training

_REFERENCE_ROWS = 20_000


def for_target(source: Model | Network, target: str, schema: Schema) -> Model:
    """A model of `target` given the input's other columns. Variables that it lacks are missing."""
    if isinstance(source, Model):
        nodes, kinds = nodes_of(source), {column.name: column.kind for column in source.columns}
    else:
        nodes, kinds = _read_from(source, target, schema)
    label = position_of(target, [node.name for node in nodes], "--target")
    absent = [
        node.name
        for v, node in enumerate(nodes)
        if v != label and not (node.name in kinds and schema.find(node.name))
    ]
    if len(absent) == len(nodes) - 1:
        raise BayesError(
            f"The input has none of the network's other variables ({', '.join(absent[:8])}). "
            "Name its columns after them."
        )
    nodes = tuple(_hidden(node) if node.name in absent else node for node in nodes)
    check_budget(tables_of(nodes), [node.name not in absent for node in nodes], [label])
    notices = [f"The input lacks {', '.join(absent)}: summed out as missing."] if absent else []
    options = Training(classifier="network", label=nodes[label].name)
    if isinstance(source, Model):
        options = replace(options, smoothing=source.options.smoothing, fixed=source.options.fixed)
        margins = source.margins
    else:
        options, margins = replace(options, fixed=tuple(source.variables)), _sampled_margins(nodes)
    return _classifier(options, nodes, label, kinds, margins, notices)


def _read_from(
    network: Network, target: str, schema: Schema
) -> tuple[tuple[Node, ...], dict[str, Kind]]:
    """The network's nodes with each state as a value of its column, and those columns' kinds."""
    nodes, kinds = [], {}
    for v, name in enumerate(network.variables):
        field, states = schema.find(name), network[name].states
        unread = field is None or field.kind == "null" or fold(name) == fold(target)
        kinds[name] = "string" if unread or field is None else field.kind
        feature = categories_for(name, kinds[name], states)
        nodes.append(
            Node(feature, states, network.tables.parents[v], network.tables.probabilities[v])
        )
    return tuple(nodes), kinds


def _hidden(node: Node) -> Node:
    return replace(node, feature=Hidden(node.name, len(node.states)))


def _sampled_margins(nodes: Sequence[Node]) -> tuple[Margin, ...]:
    """A network file has no training rows, so drift is measured from rows that it generates."""
    codes = forward_sample(tables_of(nodes), range(_REFERENCE_ROWS), seed=0)
    return tuple(
        Margin(node.feature, np.bincount(column, minlength=len(node.states) + 1)[None] * 1.0, 0.0)
        for node, column in zip(nodes, codes, strict=True)
    )


def _classifier(
    options: Training,
    nodes: tuple[Node, ...],
    label: int,
    kinds: dict[str, Kind],
    margins: Sequence[Margin],
    notices: Sequence[str],
) -> Model:
    target, values = nodes[label].name, values_of(nodes[label])
    if values.null_count:  # missing is a state of its own, and a class cannot be null
        values = pa.array(nodes[label].states)
    states = sorted(range(len(values)), key=values.to_pylist().__getitem__)
    prior = marginal(tables_of(nodes), [label])[states]
    with np.errstate(divide="ignore"):
        log_prior = np.log(prior)
    block = NetworkBlock(nodes, label, tuple(states), np.where(prior > 0, log_prior, 0.0))
    columns = [Column(name, kinds[name], "categorical") for name in block.columns]
    classes = tuple(values.take(states).to_pylist())
    positive = positive_class(None, classes, prior)
    return public.Model(
        options=options,
        columns=(Column(target, kind_of(values.type), "label"), *columns),
        classes=classes,
        labels=values.take(states),
        class_counts=prior,
        rows=0,
        unlabelled=0,
        log_prior=log_prior,
        blocks=(block,),
        margins=tuple(margin for margin in margins if margin.feature.column in block.columns),
        positive=None if positive is None else classes[positive],
        noted=notices_of("column", notices),
        history=(),
    ).sealed()
