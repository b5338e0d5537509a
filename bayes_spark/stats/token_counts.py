"""How often each token of a text or sequence column occurs in each class, in bounded memory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import Classes, align, union
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.tokens import PIECE_TOKENS, Tokenizer, Tokens, same_size
from bayes_spark.stats.profile import align_column
from bayes_spark.stats.value_counts import ValueCounts

#: Classes times tokens in one piece, each of which may be a new value.
_PIECE_CELLS = 2**25


@dataclass(frozen=True)
class TokenCounts:
    """`documents`, (classes,), weighs the rows that are not null, and `total` every token,
    held in `tokens` or not. `size` is that of the column's vectors."""

    column: str
    classes: Classes
    tokens: ValueCounts
    documents: np.ndarray
    total: float
    size: int | None = None

    def merge(self, other: "TokenCounts") -> "TokenCounts":
        classes = union(self.classes, other.classes)
        a, b = self.for_classes(classes), other.for_classes(classes)
        return replace(
            a,
            tokens=a.tokens.merge(b.tokens),
            documents=a.documents + b.documents,
            total=a.total + b.total,
            size=same_size(self.column, a.size, b.size),
        )

    def for_classes(self, classes: Classes) -> "TokenCounts":
        tokens = align_column(self.tokens, self.classes, classes)
        documents = align(self.documents, self.classes, classes)
        return replace(self, classes=classes, tokens=tokens, documents=documents)

    def only(self, values: pa.Array) -> "TokenCounts":
        """Only these tokens, sorted. A summary stays one."""
        kept = self.tokens.restricted(values)
        return replace(self, tokens=replace(kept, limit=self.tokens.limit, slack=self.tokens.slack))


@dataclass(frozen=True)
class TokenProfile:
    """Each column's counts, in order of token, so that equal rows give an equal statistic."""

    columns: Mapping[str, TokenCounts]

    @classmethod
    def of(cls, columns: Iterable[TokenCounts]) -> "TokenProfile":
        return cls({counts.column: counts.only(counts.tokens.values) for counts in columns})

    @property
    def is_exact(self) -> bool:
        return not any(counts.tokens.slack for counts in self.columns.values())

    def merge(self, other: "TokenProfile") -> "TokenProfile":
        return self.of(counts.merge(other.columns[name]) for name, counts in self.columns.items())


@dataclass(frozen=True)
class CountTokens(Request[TokenProfile]):
    """At most `limit` tokens of a column are held; a vector is bounded by its own size."""

    tokenizers: tuple[Tokenizer, ...]
    limit: int

    @property
    def columns(self) -> Iterable[str]:
        return [tokenizer.column for tokenizer in self.tokenizers]

    def measure(self, rows: Rows) -> TokenProfile:
        return TokenProfile.of(count_tokens(rows, t, self.limit) for t in self.tokenizers)


@dataclass(frozen=True, eq=False)
class RecountTokens(Request[TokenProfile]):
    """Exact counts of the `wanted` tokens of some columns, and the others as `first` has them."""

    first: CountTokens
    wanted: Mapping[str, pa.Array]

    @property
    def columns(self) -> Iterable[str]:
        return self.first.columns

    def measure(self, rows: Rows) -> TokenProfile:
        return TokenProfile.of(
            count_tokens(rows, tokenizer, self.first.limit, self.wanted.get(tokenizer.column))
            for tokenizer in self.first.tokenizers
        )

    def adopt(self, statistic: TokenProfile) -> TokenProfile:
        narrowed = {name: statistic.columns[name].only(v) for name, v in self.wanted.items()}
        return TokenProfile({**statistic.columns, **narrowed})


def count_tokens(
    rows: Rows, tokenizer: Tokenizer, limit: int | None, wanted: pa.Array | None = None
) -> TokenCounts:
    name, classes = tokenizer.column, len(rows.classes)
    present = rows.count(tokenizer.is_null(rows.batch), 2)[:, 0]
    limit = None if rows.batch.binding.kinds[name] == "vector" else limit

    def count(piece: tuple[slice, Tokens]) -> TokenCounts:
        span, tokens = piece
        values, codes, weights = tokens.values, tokens.codes + 1, tokens.counts
        if wanted is not None:
            values, codes = wanted, tokens.lookup(wanted)
        if rows.weights is not None:
            weights = rows.weights[span].take(tokens.rows) * (1 if weights is None else weights)
        width = len(values) + 2
        cells = (rows.labels[span] * width).take(tokens.rows) + codes
        table = np.bincount(cells, weights, classes * width).astype(float).reshape(classes, width)
        found = ValueCounts(values, table[:, 1:-1], np.zeros(classes), 0, limit)
        found = found.select(found.totals > 0).bounded()
        return TokenCounts(name, rows.classes, found, present, float(table.sum()), tokens.size)

    most = min(PIECE_TOKENS, _PIECE_CELLS // max(classes, 1))
    total = reduce(TokenCounts.merge, map(count, tokenizer.pieces(rows.batch, most)))
    return replace(total, documents=present)
