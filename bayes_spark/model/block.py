"""What every part of a model offers."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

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


@dataclass(frozen=True)
class Listing:
    """A column's words, symbols or transitions. Both arrays are (classes, values).

    `log_terms` is what one occurrence adds to each class, and `counts` how often training saw it.
    """

    column: str
    values: pa.Array
    log_terms: np.ndarray
    counts: np.ndarray


@runtime_checkable
class Worded(Protocol):
    """A block whose column holds many things at once, and which can say which of them mattered."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    def words(
        self, column: str, batch: Batch, favoured: np.ndarray, against: np.ndarray
    ) -> pa.Array:
        """For each row, a short string of what most favours one class over another.

        `favoured` and `against` are class indices, (rows,). A missing value gives null.
        """

    def listings(self) -> Iterator[Listing]:
        """What the report draws."""


def finite_log(probabilities: np.ndarray) -> np.ndarray:
    """The log, but about -708 for 0: for terms that are subtracted, which must not give NaN."""
    return np.log(np.maximum(probabilities, np.finfo(np.float64).tiny))


def parts(value: Any) -> Iterator[Any]:
    """Every dataclass within `value`: blocks, the blocks that they wrap, and their features."""
    if isinstance(value, tuple | list):
        for item in value:
            yield from parts(item)
    elif is_dataclass(value):
        yield value
        yield from parts([getattr(value, field.name) for field in fields(value)])
