"""The block of a general Bayesian network, in which the label is one variable among others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.codec import TRANSIENT
from bayes_spark.engine.classes import Classes
from bayes_spark.features.batch import Batch
from bayes_spark.features.encoding import Categories, Feature, Groups, code_type
from bayes_spark.features.schema import Column
from bayes_spark.features.values import TYPES
from bayes_spark.inference.cpts import Tables
from bayes_spark.inference.elimination import log_joint
from bayes_spark.inference.marginal import marginal
from bayes_spark.model.block import finite_log

REST = "(rest of the network)"


@dataclass(frozen=True)
class Hidden:
    """The feature of a variable that has no column, and so is missing in every row."""

    column: str
    size: int

    missing_code = 0

    @property
    def grouped(self) -> Feature:
        return self

    def encode(self, batch: Batch) -> np.ndarray:
        return np.zeros(len(batch), code_type(self.size))

    def states(self) -> list[str]:
        return [str(code) for code in range(1, self.size + 1)]

    def translate(self, target: Feature) -> np.ndarray:
        return np.arange(self.size + 1)


@dataclass(frozen=True)
class Node:
    """`table` is (*parent states, states), and `states` name the feature's codes.

    `detail` is P(value | its state), (values,), where the feature's values share a group.
    """

    feature: Feature
    states: tuple[str, ...]
    parents: tuple[int, ...]
    table: np.ndarray
    detail: np.ndarray | None = None

    @property
    def name(self) -> str:
        return self.feature.column


def tables_of(nodes: Sequence[Node]) -> Tables:
    return Tables(tuple(node.parents for node in nodes), tuple(node.table for node in nodes))


def label_feature(label: Column, classes: Classes) -> Categories:
    """The label as a variable, whose states are the classes."""
    return Categories(label.name, pa.array(classes, TYPES[label.kind]), len(classes))


def state_names(feature: Feature) -> tuple[str, ...]:
    """A feature's states, told apart where a value reads like "missing" or "other values"."""
    names: dict[str, None] = {}
    for name in feature.states():
        while name in names:
            name = f"({name})"
        names[name] = None
    return tuple(names)


@dataclass(frozen=True)
class NetworkBlock:
    """The terms add up to log P(class, observed values) less `log_base`, the network's own prior.

    `label` is the label's node, if there is one, and `class_states` each class's state in it.
    With `blanket_only`, they leave out whatever cannot change the posterior.
    """

    nodes: tuple[Node, ...]
    label: int | None
    class_states: tuple[int, ...]
    log_base: np.ndarray
    blanket_only: bool = field(default=False, metadata=TRANSIENT)

    @property
    def is_density(self) -> bool:
        return not self.blanket_only

    @cached_property
    def tables(self) -> Tables:
        return tables_of(self.nodes)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.nodes[v].name for v in self._observable)

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        return tuple(
            (self.nodes[parent].name, node.name)
            for child, node in enumerate(self.nodes)
            for parent in node.parents
            if self.label not in (parent, child)
        )

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        """A term for each parent and child of the label, in the rows where it can be looked up.

        The last term holds what goes through missing values, and what all classes share.
        """
        codes = np.zeros((len(self.nodes), len(batch)), code_type(max(self.tables.sizes)))
        for variable in self._observable:
            codes[variable] = batch.codes(self.nodes[variable].feature)
        if self.label is None:
            yield REST, log_joint(self.tables, codes)[None] + self._log_detail(batch)
            return
        joint = log_joint(self.tables, codes, [self.label], up_to_scale=self.blanket_only)
        rest = joint[list(self.class_states)] - self.log_base[:, None]
        if not self.blanket_only:
            rest += self._log_detail(batch)
        for name, variables, log_table in self._direct_evidence:
            term = log_table[(slice(None), *codes[variables])]
            rest -= term
            yield name, term
        yield REST, rest

    def _log_detail(self, batch: Batch) -> np.ndarray:
        """(rows,): log P(values | their states), which is the same in every class."""
        total = np.zeros(len(batch))
        for node in self.nodes:
            if node.detail is not None and isinstance(node.feature, Groups):
                by_code = np.pad(np.log(node.detail), (1, 0))
                total += by_code.take(batch.codes(node.feature.categories))
        return total

    @cached_property
    def _observable(self) -> list[int]:
        seen = (v for v, node in enumerate(self.nodes) if not isinstance(node.feature, Hidden))
        return [v for v in seen if v != self.label]

    @cached_property
    def _direct_evidence(self) -> list[tuple[str, list[int], np.ndarray]]:
        """A column, the variables that its term reads, and the term: (classes, *their codes)."""
        found = []
        for variables, log_table in (*self._from_parents(), *self._from_children()):
            if set(variables) <= set(self._observable):
                by_class = log_table[list(self.class_states)]
                padded = np.pad(by_class, [(0, 0), *[(1, 0)] * len(variables)])
                found.append((self.nodes[variables[-1]].name, variables, padded))
        return found

    def _from_parents(self) -> Iterator[tuple[list[int], np.ndarray]]:
        """What each parent adds to log P(label | the parents before it)."""
        assert self.label is not None
        parents = list(self.nodes[self.label].parents)
        joint = marginal(self.tables, [self.label, *parents])
        for last in reversed(range(len(parents))):
            before = joint.sum(axis=-1)
            yield parents[: last + 1], _log_given(joint) - _log_given(before)[..., None]
            joint = before

    def _from_children(self) -> Iterator[tuple[list[int], np.ndarray]]:
        for node, family in zip(self.nodes, self.tables.families, strict=True):
            if self.label in node.parents:
                table = np.moveaxis(node.table, family.index(self.label), 0)
                yield [v for v in family if v != self.label], finite_log(table)


def _log_given(joint: np.ndarray) -> np.ndarray:
    return finite_log(joint) - finite_log(joint.sum(axis=0))


def through_blanket(model: Any) -> Any:
    """The `Model` with the same posteriors with less work, where nobody will ask for a density."""
    blocks = (
        replace(b, blanket_only=True) if isinstance(b, NetworkBlock) else b for b in model.blocks
    )
    return replace(model, blocks=tuple(blocks))
