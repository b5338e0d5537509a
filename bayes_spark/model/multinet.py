"""A tree of its own for each class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayes_spark.codec import stored
from bayes_spark.features.batch import Batch
from bayes_spark.model.tree import TreeBlock


@stored("multinet")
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
