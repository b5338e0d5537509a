"""Reads a text or sequence column as tokens: words, symbols, or the positions of a vector."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch
from bayes_spark.features.schema import kind_of
from bayes_spark.features.values import distinct, valid_text
from bayes_spark.features.words import split_words, utf8

#: About how many tokens are held at once, which bounds a task's memory.
PIECE_TOKENS = 2**21
_BYTES_PER_WORD = 4
_TOKEN_KINDS = ("string", "integer", "boolean", "null")


@dataclass(frozen=True)
class Tokens:
    """Each occurrence's row, and its index into `values`, where one past the last is a null.

    A vector also gives the `counts` of its occurrences, and its `size`.
    """

    values: pa.Array
    codes: np.ndarray
    rows: np.ndarray
    counts: np.ndarray | None = None
    size: int | None = None

    def lookup(self, vocabulary: pa.Array) -> np.ndarray:
        """Each occurrence's place in the vocabulary, from 1; 0 where it has none."""
        found = pc.index_in(self.values.cast(vocabulary.type), value_set=vocabulary)
        return np.append(found.fill_null(-1).to_numpy() + 1, 0).take(self.codes)


@dataclass(frozen=True)
class Tokenizer:
    """A string gives words, or `characters`. With `once`, a token counts once in a row."""

    column: str
    characters: bool = False
    pairs: bool = False
    once: bool = False

    def pieces(self, batch: Batch, most: int = PIECE_TOKENS) -> Iterator[tuple[slice, Tokens]]:
        """Runs of rows with about `most` tokens, each numbered from 0. There is at least one."""
        array = batch.column(self.column)
        weight = np.cumsum(self._sizes(array)) * (1 + self.pairs)
        starts = np.flatnonzero(np.diff(weight // most)) + 1
        for start, stop in pairwise([0, *starts, len(array)]):
            tokens = self._read(array[start:stop], batch.binding.kinds[self.column])
            tokens = _with_pairs(tokens) if self.pairs else tokens
            yield slice(start, stop), _once(tokens) if self.once else tokens

    def is_null(self, batch: Batch) -> np.ndarray:
        return batch.column(self.column).is_null().to_numpy(zero_copy_only=False)

    def _sizes(self, array: pa.Array) -> np.ndarray:
        kind = kind_of(array.type)
        if kind == "null":
            return np.zeros(len(array), np.int64)
        if pa.types.is_dictionary(array.type):
            values, indices = distinct(array)
            return np.append(self._sizes(values), 0).take(indices)
        if kind == "string":
            sizes = pc.binary_length(array).fill_null(0).to_numpy()
            return sizes if self.characters else sizes // _BYTES_PER_WORD
        return _lengths(pc.struct_field(array, "values") if kind == "vector" else array)

    def _read(self, array: pa.Array, kind: str) -> Tokens:
        if array.null_count == len(array):
            values = pa.array([], pa.int64() if kind == "vector" else pa.string())
            return Tokens(values, np.zeros(0, np.intp), np.zeros(0, np.intp))
        if kind == "vector":
            return _of_vectors(array, self.column)
        if kind == "list":
            return _of_lists(array, self.column)
        return _of_characters(array) if self.characters else Tokens(*split_words(array))


def same_size(column: str, *sizes: int | None) -> int | None:
    """The one size that a column's vectors have, if any is known."""
    known = sorted({int(size) for size in sizes if size is not None})
    if len(known) > 1:
        raise BayesError(
            f'Column "{column}" has vectors of size {known[0]:,} and of size {known[-1]:,}; '
            "a model reads one size. Make them all with the same vectorizer."
        )
    return known[0] if known else None


def _lengths(lists: pa.Array) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def _rows(lengths: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(lengths)), lengths)


def _of_lists(lists: pa.Array, column: str) -> Tokens:
    items = lists.flatten()
    if kind_of(items.type) not in _TOKEN_KINDS:
        raise BayesError(
            f'Column "{column}" is an array of {items.type}; expected strings or whole numbers. '
            "Cast its items, or make counts a vector with pyspark.ml.functions.array_to_vector."
        )
    if pa.types.is_dictionary(items.type) or pa.types.is_null(items.type):
        items = items.cast(pa.string())
    values, codes = distinct(valid_text(items) if kind_of(items.type) == "string" else items)
    return Tokens(values.cast(pa.string()), codes, _rows(_lengths(lists)))


def _of_characters(texts: pa.Array) -> Tokens:
    points = np.frombuffer(utf8(texts)[1].decode().encode("utf-32-le"), "<u4")
    occurs = np.bincount(points) > 0
    values = pa.array(map(chr, np.flatnonzero(occurs)), pa.string())
    lengths = pc.utf8_length(texts.cast(pa.string())).fill_null(0).to_numpy()
    return Tokens(values, (np.cumsum(occurs) - 1).take(points), _rows(lengths))


def _of_vectors(vectors: pa.Array, column: str) -> Tokens:
    form, sizes, indices, cells = vectors.flatten()
    lengths, counts = _lengths(cells), cells.flatten().to_numpy(zero_copy_only=False)
    if len(bad := counts[~(np.isfinite(counts) & (counts >= 0))]):
        raise BayesError(
            f'Column "{column}" holds the count {bad[0]:g}; a count is a finite number, 0 or more. '
            "Mend those rows, or rescale the vectors."
        )
    is_sparse, rows = pc.equal(form, 0), _rows(lengths)
    sizes = pc.if_else(is_sparse, sizes, pa.array(lengths))
    size = same_size(column, *pc.min_max(sizes).as_py().values())
    positions = np.arange(len(rows)) - (np.cumsum(lengths) - lengths).take(rows)
    in_sparse = is_sparse.fill_null(False).to_numpy(zero_copy_only=False).take(rows)
    positions[in_sparse] = indices.filter(is_sparse).flatten().to_numpy()
    if not counts.all():
        positions, rows, counts = (array[counts > 0] for array in (positions, rows, counts))
    return Tokens(*distinct(pa.array(positions, pa.int64())), rows, counts, size)


def _with_pairs(tokens: Tokens) -> Tokens:
    size, codes, rows = len(tokens.values), tokens.codes.astype(np.int64), tokens.rows
    first = np.flatnonzero((rows[1:] == rows[:-1]) & (np.maximum(codes[1:], codes[:-1]) < size))
    keys, pair_codes = distinct(pa.array(codes[first] * size + codes[first + 1]))
    halves = map(tokens.values.take, np.divmod(keys.to_numpy(), max(size, 1)))
    pairs = pc.binary_join_element_wise(*halves, " ")
    # A token of an array may hold a space, and so be equal to a pair.
    values, places = distinct(pa.concat_arrays([tokens.values, pa.nulls(1, pairs.type), pairs]))
    codes = places.take(np.append(codes, pair_codes + size + 1))
    return Tokens(values, codes, np.append(rows, rows[first]))


def _once(tokens: Tokens) -> Tokens:
    width = len(tokens.values) + 1
    keys = np.sort(tokens.rows * width + tokens.codes)
    rows, codes = np.divmod(keys[np.diff(keys, prepend=-1) > 0], width)
    return replace(tokens, codes=codes, rows=rows, counts=None)
