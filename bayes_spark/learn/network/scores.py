"""Scores of a variable and its parents, and the counts behind them, fetched in batches."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from math import prod
from typing import TypeVar

import numpy as np

Scope = tuple[int, ...]  # variables, in increasing order
Result = TypeVar("Result")
# Yields scopes, and is sent the counts of the rows that are complete in each, one axis a variable.
Counting = Generator[list[Scope], Sequence[np.ndarray], Result]

MAX_SCOPE_CELLS = 2**18
_MAX_BATCH_CELLS = 2**23
_MAX_CACHED_CELLS = 2**24


def bic(counts: np.ndarray) -> float:
    """Log-likelihood less half of log(rows) for each parameter, for (parent states, states)."""
    from scipy.special import xlogy

    totals = counts.sum(axis=1)
    log_likelihood = xlogy(counts, counts).sum() - xlogy(totals, totals).sum()
    parameters = counts.size - len(counts)
    return float(log_likelihood - parameters * np.log(max(totals.sum(), 2)) / 2)


def bdeu(counts: np.ndarray) -> float:
    """Log marginal likelihood, with one prior row spread evenly over the table."""
    return _dirichlet(counts, 1 / counts.size)


def k2(counts: np.ndarray) -> float:
    """Log marginal likelihood, with one prior row in every cell."""
    return _dirichlet(counts, 1.0)


def _dirichlet(counts: np.ndarray, cell_prior: float) -> float:
    from scipy.special import gammaln

    row_prior = cell_prior * counts.shape[1]
    cells = gammaln(counts + cell_prior) - gammaln(cell_prior)
    rows = gammaln(counts.sum(axis=1) + row_prior) - gammaln(row_prior)
    return float(cells.sum() - rows.sum())


SCORES = {"bic": bic, "bdeu": bdeu, "k2": k2}


def scope_of(*groups: Iterable[int]) -> Scope:
    return tuple(sorted(set().union(*groups)))


class FamilyScorer:
    """Scores families from cached counts.

    With missing values, each scope is counted on different rows. Two scores can be compared only
    if they come from one scope, so every score names the scope that it is taken within.
    """

    def __init__(self, sizes: Sequence[int], score: Callable[[np.ndarray], float]) -> None:
        self.sizes, self._score = sizes, score
        self._counts: dict[Scope, np.ndarray] = {}  # least recently used first
        self.rows: dict[Scope, float] = {}  # that are complete in each scope which was counted
        self._scores: dict[tuple[Scope, int, frozenset[int]], float] = {}

    def cells(self, scope: Scope) -> int:
        """The size of its table while it is counted, with a place for missing values."""
        return prod(self.sizes[v] + 1 for v in scope)

    def score(self, child: int, parents: Collection[int], within: Scope) -> float:
        key = (within, child, frozenset(parents))
        if key not in self._scores:
            others = tuple(i for i, v in enumerate(within) if v != child and v not in parents)
            counts = self._counts[within].sum(axis=others, keepdims=True, dtype=np.float64)
            counts = np.moveaxis(counts, within.index(child), -1).reshape(-1, self.sizes[child])
            self._scores[key] = self._score(counts)
        return self._scores[key]

    def visit(self, scopes: Iterable[Scope], use: Callable[[Scope], None]) -> Counting[None]:
        """Call `use` on each scope while its counts are at hand, in as few passes as fit."""
        absent = []
        for scope in scopes:
            if scope in self._counts:
                self._counts[scope] = self._counts.pop(scope)
                use(scope)
            else:
                absent.append(scope)
        for batch in self._batches(absent):
            self._counts.update(zip(batch, (yield batch), strict=True))
            for scope in batch:
                self.rows[scope] = float(self._counts[scope].sum())
                use(scope)
            self._trim()

    def _batches(self, scopes: Sequence[Scope]) -> Iterator[list[Scope]]:
        batch: list[Scope] = []
        cells = 0
        for scope in scopes:
            if batch and cells + self.cells(scope) > _MAX_BATCH_CELLS:
                yield batch
                batch, cells = [], 0
            batch.append(scope)
            cells += self.cells(scope)
        if batch:
            yield batch

    def _trim(self) -> None:
        cells = sum(counts.size for counts in self._counts.values())
        while cells > _MAX_CACHED_CELLS:
            cells -= self._counts.pop(next(iter(self._counts))).size
