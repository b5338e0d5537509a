"""The block of a text column: each word that occurs adds its log weight to each class."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.batch import Batch
from bayes_spark.features.tokens import Tokenizer, Tokens, same_size
from bayes_spark.model.block import Listing, strongest
from bayes_spark.options.training import EventModel


@dataclass(frozen=True)
class TextBlock:
    """A text's term is `log_empty`, (classes,), plus `log_weights`, (classes, words), per word.

    `vocabulary` is strings, or every position of a vector. `counts`, (classes, words), and
    `documents`, (classes,), are the training weights that the tables come from.
    """

    tokenizer: Tokenizer
    event_model: EventModel
    vocabulary: pa.Array
    log_weights: np.ndarray
    log_empty: np.ndarray
    counts: np.ndarray
    documents: np.ndarray

    arcs = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.tokenizer.column,)

    @property
    def is_density(self) -> bool:
        return self.event_model != "complement" and not self.tokenizer.pairs

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        term = np.outer(self.log_empty, ~self.tokenizer.is_null(batch))
        for span, tokens, codes in self._occurrences(batch):
            for total, by_code in zip(term[:, span], self._by_code, strict=True):
                each = by_code.take(codes)
                if tokens.counts is not None:
                    each *= tokens.counts
                total += np.bincount(tokens.rows, each, len(total))
        yield self.tokenizer.column, term

    def words(
        self, column: str, batch: Batch, favoured: np.ndarray, against: np.ndarray
    ) -> pa.Array:
        names, parts = pa.concat_arrays([pa.array([""]), self._names]), []
        empty = self.log_empty[favoured] - self.log_empty[against]
        for span, tokens, codes in self._occurrences(batch):
            up, down = (
                self._by_code[c[span].take(tokens.rows), codes] for c in (favoured, against)
            )
            evidence = (up - down) * (1 if tokens.counts is None else tokens.counts)
            totals = empty[span] + np.bincount(tokens.rows, evidence, span.stop - span.start)
            parts.append(strongest(names, codes, tokens.rows, evidence, totals))
        return pc.if_else(self.tokenizer.is_null(batch), None, pa.concat_arrays(parts))

    def listings(self) -> Iterator[Listing]:
        yield Listing(self.tokenizer.column, self._names, self.log_weights, self.counts)

    def _occurrences(self, batch: Batch) -> Iterator[tuple[slice, Tokens, np.ndarray]]:
        """Runs of rows, their tokens, and each token's index into `_by_code`."""
        for span, tokens in self.tokenizer.pieces(batch):
            if tokens.size is not None:
                same_size(self.tokenizer.column, tokens.size, len(self.vocabulary))
            yield span, tokens, tokens.lookup(self.vocabulary)

    @cached_property
    def _by_code(self) -> np.ndarray:
        """`log_weights` after a column of zeros, for the words that the model does not know."""
        return np.pad(self.log_weights, ((0, 0), (1, 0)))

    @cached_property
    def _names(self) -> pa.Array:
        if pa.types.is_string(self.vocabulary.type):
            return self.vocabulary
        return pc.binary_join_element_wise("#", self.vocabulary.cast(pa.string()), "")
