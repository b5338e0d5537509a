"""How often each symbol of a sequence column follows each other, in each class."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import Classes, align, union
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.tokens import Tokenizer

Symbols = tuple[str, ...]


def align_axis(array: np.ndarray, axis: int, had: Sequence[Any], wanted: Sequence[Any]) -> Any:
    return np.moveaxis(align(np.moveaxis(array, axis, 0), had, wanted), 0, axis)


def contexts(codes: np.ndarray, rows: np.ndarray, symbols: int) -> np.ndarray:
    """The code before each one: 0 for an unknown symbol, and `symbols` + 1 for the start."""
    return np.where(np.diff(rows, prepend=-1) > 0, symbols + 1, np.roll(codes, 1))


@dataclass(frozen=True)
class Transitions:
    """`counts` is (classes, the symbols and then the start, the symbol that follows)."""

    classes: Classes
    symbols: Symbols
    counts: np.ndarray

    def merge(self, other: "Transitions") -> "Transitions":
        classes = union(self.classes, other.classes)
        symbols = tuple(sorted({*self.symbols, *other.symbols}))
        counts = self.table(classes, symbols) + other.table(classes, symbols)
        return Transitions(classes, symbols, counts)

    def table(self, classes: Classes, symbols: Symbols) -> np.ndarray:
        counts = align_axis(self.counts, 1, (*self.symbols, None), (*symbols, None))
        return align(align_axis(counts, 2, self.symbols, symbols), self.classes, classes)


@dataclass(frozen=True)
class CountTransitions(Request[Transitions]):
    tokenizer: Tokenizer
    symbols: Symbols

    @property
    def columns(self) -> Iterable[str]:
        return (self.tokenizer.column,)

    def measure(self, rows: Rows) -> Transitions:
        size, alphabet = len(self.symbols), pa.array(self.symbols, pa.string())
        counts = np.zeros((len(rows.classes), size + 2, size + 1))
        for span, tokens in self.tokenizer.pieces(rows.batch):
            codes = tokens.lookup(alphabet)
            labels, before = rows.labels[span].take(tokens.rows), contexts(codes, tokens.rows, size)
            cells = (labels * (size + 2) + before) * (size + 1) + codes
            weights = None if rows.weights is None else rows.weights[span].take(tokens.rows)
            counts += np.bincount(cells, weights, counts.size).reshape(counts.shape)
        found = Transitions(rows.classes, self.symbols, counts[:, 1:, 1:])
        # Only the symbols of these rows stay, so that a stored partition owes nothing to others.
        occurs = found.counts.any(axis=(0, 1)) | found.counts[:, :-1].any(axis=(0, 2))
        used = tuple(self.symbols[i] for i in np.flatnonzero(occurs))
        return Transitions(rows.classes, used, found.table(rows.classes, used))
