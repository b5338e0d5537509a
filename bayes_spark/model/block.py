"""What every part of a model offers."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.batch import Batch


class Block(Protocol):
    """A frozen dataclass, tagged in `codec`, that gives log terms for missing values too.

    One that has a quicker way to their sum, (classes, rows), offers it as `total(batch)`.
    """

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


_SHOWN = 3


def strongest(
    names: pa.Array, codes: np.ndarray, rows: np.ndarray, evidence: np.ndarray, totals: np.ndarray
) -> pa.Array:
    """For each row, the names that push furthest in the direction of its total, with commas.

    Each occurrence has an index into `names`, a row and its evidence; `totals` is (rows,).
    """
    keys, places = np.unique(rows * len(names) + codes, return_inverse=True)
    rows, codes = np.divmod(keys, max(len(names), 1))
    push = np.bincount(places, evidence, len(keys)) * np.where(totals < 0, -1, 1).take(rows)
    order = np.lexsort((-push, rows))
    order = order[push[order] > 0]
    rows, codes = rows[order], codes[order]
    shown = np.arange(len(rows)) - np.searchsorted(rows, rows) < _SHOWN
    offsets = np.searchsorted(rows[shown], np.arange(len(totals) + 1)).astype(np.int32)
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, names.take(codes[shown])), ", ")
    return pc.if_else(np.diff(offsets) > 0, joined, "(nothing telling)")
