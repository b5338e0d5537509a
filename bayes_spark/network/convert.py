"""A naive Bayes, TAN or network model as one joint distribution."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Categories
from bayes_spark.features.frames import as_column
from bayes_spark.inference.tree import NO_PARENT
from bayes_spark.model.blocks.network import (
    Hidden,
    NetworkBlock,
    Node,
    label_feature,
    state_names,
    tables_of,
)
from bayes_spark.model.blocks.tree import Branch, TreeBlock
from bayes_spark.model.model import Model
from bayes_spark.network.columns import code_in
from bayes_spark.network.network import Network, Synthetic, network_from, synthetic_from
from bayes_spark.network.variables import Variable, find_name


def to_network(model: Model) -> Network:
    """The network that gives the model's posteriors. Any label is one of its variables."""
    nodes = nodes_of(model)
    return network_from(
        Variable(node.name, node.states, tuple(nodes[p].name for p in node.parents), node.table)
        for node in nodes
    )


def nodes_of(model: Model) -> tuple[Node, ...]:
    if len(model.blocks) == 1 and isinstance(model.blocks[0], NetworkBlock):
        return _under_prior(model.blocks[0], model.log_prior)
    trees = [block for block in model.blocks if type(block) is TreeBlock]
    columns = [column for tree in trees for column in tree.columns]
    if len(trees) < len(model.blocks) or len(set(columns)) < len(columns):
        raise BayesError(
            f"This {model.options.classifier} model is not one network of discrete variables: it "
            "has weighted, averaged, backed-off, Gaussian or text parts. Train naive, tan or "
            "network on categorical and binned columns."
        )
    nodes = [] if model.options.label is None else [_label_node(model)]
    label = (0,) if nodes else ()
    for tree in trees:
        positions: list[int] = []
        for branch in tree.branches:
            parent = () if branch.parent == NO_PARENT else (positions[branch.parent],)
            positions.append(len(nodes))
            nodes += _branch_nodes(branch, label, parent, len(nodes))
    if not nodes:
        raise BayesError("This model has no label and reads no column. Train on columns that vary.")
    return tuple(nodes)


def values_of(node: Node) -> pa.Array:
    """Each state as a value of its column, or as its name where it stands for many values."""
    return node.feature.values if isinstance(node.feature, Categories) else pa.array(node.states)


def synthetic_of(source: Model | Network, seed: int) -> Synthetic:
    if isinstance(source, Network):
        return synthetic_from(source, seed)
    nodes = nodes_of(source)
    read = [(v, node) for v, node in enumerate(nodes) if not isinstance(node.feature, Hidden)]
    return Synthetic(tables_of(nodes), {node.name: (v, values_of(node)) for v, node in read}, seed)


def states_for(model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    """Each value as the state that scoring gives it. Any other, such as a bin's name, stays."""
    by_name = {node.name: node for node in nodes_of(model)}
    kinds = {column.name: column.kind for column in model.columns}
    zones = {column.name: column.notation.zone for column in model.columns if column.notation}
    states = dict(given)
    for written, value in given.items():
        name = find_name(written, by_name)
        if name is not None and name in kinds:
            node, zone = by_name[name], zones.get(name, "")
            if code := code_in(node.feature, kinds[name], as_column(name, value), zone):
                states[written] = node.states[code - 1]
    return states


def _label_node(model: Model) -> Node:
    label = next(column for column in model.columns if column.role == "label")
    feature = label_feature(label, model.classes)
    return Node(feature, tuple(model.class_names), (), np.exp(model.log_prior))


def _branch_nodes(
    branch: Branch, label: tuple[int, ...], parent: tuple[int, ...], position: int
) -> list[Node]:
    """A feature's node or, where values share a group, one for the group and one for the value.

    `label` and `parent` each hold that node's position, or are empty.
    """
    feature, groups, parents = branch.feature, branch.feature.grouped, (*label, *parent)
    classes = slice(None) if label else 0
    table = branch.table[classes, slice(None) if parent else 0]
    if branch.detail is None:
        return [Node(groups, state_names(groups), parents, table)]
    in_group = feature.translate(groups)[1:] == np.arange(1, groups.size + 1)[:, None]
    by_value = (branch.detail[:, None] * in_group)[classes]
    return [
        Node(Hidden(f"{feature.column} (group)", groups.size), state_names(groups), parents, table),
        Node(feature, state_names(feature), (*label, position), by_value),
    ]


def _under_prior(block: NetworkBlock, log_prior: np.ndarray) -> tuple[Node, ...]:
    if block.label is None or np.allclose(log_prior, block.log_base, rtol=0, atol=1e-12):
        return block.nodes
    label = block.nodes[block.label]
    if label.parents:
        raise BayesError(
            f'The model has its own --priors, which no table can hold since "{label.name}" has '
            "parents. Train without --priors, and give them when scoring."
        )
    table, states = np.zeros_like(label.table), list(block.class_states)
    table[states] = label.table[states] * np.exp(log_prior - block.log_base)
    reweighted = replace(label, table=table / table.sum())
    return tuple(reweighted if node is label else node for node in block.nodes)
