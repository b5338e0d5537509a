"""The blocks of a sequence column: for each class, a Markov chain or a hidden Markov model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.batch import Batch
from bayes_spark.features.tokens import Tokenizer
from bayes_spark.inference.markov import MarkovTables, Steps, log_likelihoods
from bayes_spark.model.block import Listing, finite_log, strongest
from bayes_spark.stats.transitions import contexts


@dataclass(frozen=True)
class ChainBlock:
    """`table` is P(symbol | context, class): (classes, contexts, symbols), as is `counts`.

    The contexts are an unknown symbol, each of `symbols`, and the start.
    """

    tokenizer: Tokenizer
    symbols: pa.Array
    table: np.ndarray
    counts: np.ndarray

    arcs = ()
    is_density = True

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.tokenizer.column,)

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        term = np.zeros((len(self.table), len(batch)))
        for span, rows, cells in self._moves(batch):
            for total, by_cell in zip(term[:, span], self._by_cell, strict=True):
                total += np.bincount(rows, by_cell.take(cells), len(total))
        yield self.tokenizer.column, term

    def words(
        self, column: str, batch: Batch, favoured: np.ndarray, against: np.ndarray
    ) -> pa.Array:
        parts = []
        for span, rows, cells in self._moves(batch):
            up, down = (self._finite[c[span].take(rows), cells] for c in (favoured, against))
            totals = np.bincount(rows, up - down, span.stop - span.start)
            used, codes = np.unique(cells, return_inverse=True)
            parts.append(strongest(self._names(used), codes, rows, up - down, totals))
        return pc.if_else(self.tokenizer.is_null(batch), None, pa.concat_arrays(parts))

    def listings(self) -> Iterator[Listing]:
        counts = _flat(self.counts)
        seen = np.flatnonzero(counts.any(axis=0))
        column = self.tokenizer.column
        yield Listing(column, self._names(seen), self._finite[:, seen], counts[:, seen])

    def _moves(self, batch: Batch) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Runs of rows, and for each of their symbols its row and its index into `_by_cell`."""
        size = len(self.symbols)
        for span, tokens in self.tokenizer.pieces(batch):
            codes = tokens.lookup(self.symbols)
            yield span, tokens.rows, contexts(codes, tokens.rows, size) * (size + 1) + codes

    @cached_property
    def _by_cell(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return _flat(np.log(self.table))

    @cached_property
    def _finite(self) -> np.ndarray:
        return _flat(finite_log(self.table))

    def _names(self, cells: np.ndarray) -> pa.Array:
        names = pa.concat_arrays([pa.array(["?"]), self.symbols, pa.array(["(start)"])])
        before, after = np.divmod(cells, len(self.symbols) + 1)
        return pc.binary_join_element_wise(names.take(before), names.take(after), " → ")


def _flat(table: np.ndarray) -> np.ndarray:
    """(classes, cells), with a zero in each context for the symbol that is unknown."""
    return np.pad(table, ((0, 0), (0, 0), (1, 0))).reshape(len(table), -1)


@dataclass(frozen=True)
class HiddenMarkovBlock:
    """One of `models` for each class, emitting `symbols`."""

    tokenizer: Tokenizer
    symbols: pa.Array
    models: MarkovTables

    arcs = ()
    is_density = True

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.tokenizer.column,)

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        term = np.zeros((len(self.models.start), len(batch)))
        for span, tokens in self.tokenizer.pieces(batch, self.models.symbols_at_once):
            steps = Steps.of(tokens.lookup(self.symbols), tokens.rows)
            term[:, span] = log_likelihoods(self.models, steps, span.stop - span.start)
        yield self.tokenizer.column, term
