"""What every part of a model offers."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from bayes_spark.features.batch import Batch


class Block(Protocol):
    """A frozen `@stored` dataclass that gives log terms, and deals with its own missing values."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads."""

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        """(parent, child) between columns."""

    @property
    def is_density(self) -> bool:
        """Whether its terms add up to a true log P(observed values | class)."""

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        """Named log terms, each (classes, rows), finite or minus infinity, and never NaN.

        The name is that of the column which the term is evidence from, and may repeat. A term
        that belongs to no one column has a name of its own, in parentheses.
        """
