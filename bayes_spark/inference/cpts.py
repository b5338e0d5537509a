"""A discrete Bayesian network as arrays, with no names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_spark.inference.graph import topological_order


@dataclass(frozen=True, eq=False)
class Tables:
    """One conditional probability table for each variable.

    `probabilities[v]` has an axis for each of `parents[v]`, then one for `v` that sums to 1.
    Rows of data are codes, shaped (variables, rows): 0 is missing and the states are 1 to k.
    """

    parents: tuple[tuple[int, ...], ...]
    probabilities: tuple[np.ndarray, ...]

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of states of each variable."""
        return tuple(table.shape[-1] for table in self.probabilities)

    @cached_property
    def families(self) -> tuple[tuple[int, ...], ...]:
        """The variables along the axes of each table."""
        return tuple((*parents, child) for child, parents in enumerate(self.parents))

    @cached_property
    def order(self) -> list[int]:
        return topological_order(self.parents)

    @cached_property
    def log_probabilities(self) -> tuple[np.ndarray, ...]:
        with np.errstate(divide="ignore"):
            return tuple(np.log(table) for table in self.probabilities)

    @cached_property
    def log_smallest(self) -> tuple[float, ...]:
        """The log of each table's smallest entry above zero."""
        return tuple(float(np.log(table[table > 0].min())) for table in self.probabilities)

    @cached_property
    def with_zeros(self) -> frozenset[int]:
        """The variables whose tables rule something out."""
        return frozenset(v for v, table in enumerate(self.probabilities) if not table.all())
