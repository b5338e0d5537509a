"""The block of naive Bayes and TAN: each feature has the class and at most one other parent."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.features.encoding import Feature
from bayes_spark.inference.tree import NO_PARENT, TreeNode, log_terms, orphan_terms
from bayes_spark.model.table_sum import Summand, TableSum


@dataclass(frozen=True)
class Branch:
    """One feature's tables.

    `table` is P(group | parent's group, class): (classes, parent's groups or 1, groups).
    `detail` is P(value | its group, class), (classes, values), where values share a group.
    """

    feature: Feature
    parent: int
    table: np.ndarray
    detail: np.ndarray | None = None

    @cached_property
    def log_detail(self) -> np.ndarray:
        """(classes, codes), with 0 at code 0."""
        assert self.detail is not None
        with np.errstate(divide="ignore"):
            return np.pad(np.log(self.detail), ((0, 0), (1, 0)))


@dataclass(frozen=True)
class TreeBlock:
    """The branches of a forest in preorder; a parent is an index into them."""

    branches: tuple[Branch, ...]

    is_density = True

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(branch.feature.column for branch in self.branches)

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        columns = self.columns
        return tuple(
            (columns[branch.parent], branch.feature.column)
            for branch in self.branches
            if branch.parent != NO_PARENT
        )

    @cached_property
    def nodes(self) -> list[TreeNode]:
        return [TreeNode(branch.parent, branch.table) for branch in self.branches]

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        codes = [batch.codes(branch.feature.grouped) for branch in self.branches]
        for branch, term in zip(self.branches, log_terms(self.nodes, codes), strict=True):
            if branch.detail is not None:
                term += branch.log_detail.take(batch.codes(branch.feature), axis=1)
            yield branch.feature.column, term

    def total(self, batch: Batch) -> np.ndarray:
        features = [branch.feature for branch in self.branches]
        codes = [batch.codes(f) for f in (*(f.grouped for f in features), *features)]
        total = self._sum(codes, len(batch))
        for rows, logs in orphan_terms(self.nodes, codes) if self.arcs else ():
            total[:, rows] += logs
        return total

    @cached_property
    def _sum(self) -> TableSum:
        """Over the codes of every branch's groups, and after them those of every one's values."""
        tables: list[Summand] = []
        for i, (branch, node) in enumerate(zip(self.branches, self.nodes, strict=True)):
            logs = node.log_lookup
            if branch.parent == NO_PARENT:
                tables.append(((i,), logs))
            else:
                shape = len(logs), -1, node.padded.shape[2]
                tables.append(((branch.parent, i), logs.reshape(shape)))
            if branch.detail is not None:
                tables.append(((len(self.branches) + i,), branch.log_detail))
        return TableSum(tables)


@dataclass(frozen=True)
class MultinetBlock:
    """Each tree has the tables of one class, over the same columns."""

    trees: tuple[TreeBlock, ...]

    is_density = True

    @property
    def columns(self) -> tuple[str, ...]:
        return self.trees[0].columns

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        return tuple(dict.fromkeys(arc for tree in self.trees for arc in tree.arcs))

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        by_class = [dict(tree.terms(batch)) for tree in self.trees]
        for column in self.columns:
            yield column, np.concatenate([terms[column] for terms in by_class])
