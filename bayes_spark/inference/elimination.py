"""Exact inference by variable elimination, for many rows at once with any values missing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np

from bayes_spark.inference.cpts import Tables
from bayes_spark.inference.planning import Plan, barren, plan_rows

_LOG_TINY = -690.0  # a product above this is still a normal double
_CHUNK_ENTRIES = 3_000_000  # table entries in work at once


def log_joint(
    tables: Tables, codes: np.ndarray, targets: Sequence[int] = (), *, up_to_scale: bool = False
) -> np.ndarray:
    """log P(targets, evidence), as (*target states, rows), for codes shaped (variables, rows).

    Impossible evidence gives -inf throughout its row. With `up_to_scale`, each row may be off by
    a constant, which saves all work beyond the observed Markov blanket of the targets.
    """
    result = np.zeros((*(tables.sizes[v] for v in targets), codes.shape[1]))
    for rows, plan in plan_rows(tables, codes, targets, normalised=up_to_scale):
        shape = [tables.sizes[v] if v in plan.targets else 1 for v in targets]
        for chunk in _chunks(rows, plan):
            elimination = _Elimination(tables, plan, codes.take(chunk, axis=1))
            result[..., chunk] += elimination.log_result().reshape(*shape, -1)
    return result


def posterior(
    tables: Tables, codes: np.ndarray, targets: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """P(targets | evidence) as (*target states, rows), and whether each row is possible.

    An impossible row holds zeros.
    """
    log_scores = log_joint(tables, codes, targets, up_to_scale=True)
    flat = log_scores.reshape(prod(log_scores.shape[:-1]), -1)
    log_total = _log_sum(flat, (0,))
    possible = np.isfinite(log_total)
    return np.exp(log_scores - np.where(possible, log_total, 0.0)), possible


def expected_counts(tables: Tables, codes: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """EM's expectation step: counts shaped like each table.

    An impossible row counts for nothing. Nor does a row count for a variable when that and all
    its descendants are missing: it would only echo the present table and slow convergence.
    """
    counts = [np.zeros(table.shape) for table in tables.probabilities]
    weights = weights * np.isfinite(log_joint(tables, codes, up_to_scale=True))
    informative = ~barren(tables, codes == 0)
    for rows, plan in plan_rows(tables, codes, (), normalised=False):
        for chunk in _chunks(rows, plan):
            elimination = _Elimination(tables, plan, codes.take(chunk, axis=1))
            for factor, belief in elimination.family_beliefs():
                mass = belief * (weights[chunk] * informative[factor, chunk])
                cells = np.broadcast_to(elimination.cells(factor), mass.shape)
                total = np.bincount(cells.ravel(), mass.ravel(), counts[factor].size)
                counts[factor] += total.reshape(counts[factor].shape)
    return counts


def _chunks(rows: np.ndarray, plan: Plan) -> Iterator[np.ndarray]:
    step = max(1, _CHUNK_ENTRIES // (plan.cost + len(plan.factors)))
    return (rows[start : start + step] for start in range(0, len(rows), step))


def _log_sum(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    peak = values.max(axis=axes, keepdims=True)
    peak[np.isneginf(peak)] = 0.0
    with np.errstate(divide="ignore"):
        return np.log(np.exp(values - peak).sum(axis=axes)) + peak.squeeze(axes)


@dataclass(frozen=True, eq=False)
class _Factor:
    """Values over `scope`, in elimination order, then over rows (length 1 if all rows agree)."""

    scope: tuple[int, ...]
    values: np.ndarray
    table_of: int | None = None

    def over(self, scope: Sequence[int]) -> np.ndarray:
        """The values, shaped to broadcast over a wider scope."""
        sizes = dict(zip(self.scope, self.values.shape, strict=False))
        return self.values.reshape(*(sizes.get(v, 1) for v in scope), -1)


class _Elimination:
    """One plan at work on one chunk of rows.

    It multiplies plain probabilities if even the product of the smallest entries cannot
    underflow, and otherwise adds logs, which is several times slower.
    """

    def __init__(self, tables: Tables, plan: Plan, codes: np.ndarray) -> None:
        self.tables, self.plan, self.codes = tables, plan, codes
        self.in_logs = sum(tables.log_smallest[f] for f in plan.factors) < _LOG_TINY
        order = [clique[0] for clique in plan.cliques] + list(plan.targets)
        self.rank = {variable: position for position, variable in enumerate(order)}
        # A factor waits in the bucket of its first variable. The last bucket is the result.
        self.buckets: list[list[_Factor]] = [[] for _ in range(len(plan.cliques) + 1)]
        self.messages: list[_Factor] = []
        for variable in plan.partial:
            self._add(self._indicator(variable))
        for factor in plan.factors:
            self._add(self._table(factor))
        for clique, bucket in zip(plan.cliques, self.buckets, strict=False):
            self.messages.append(self._sum_out(self._ordered(clique), bucket))
            self._add(self.messages[-1])

    def log_result(self) -> np.ndarray:
        """(*target states, rows)"""
        values = self._product(self.plan.targets, self.buckets[-1])
        with np.errstate(divide="ignore"):
            return values if self.in_logs else np.log(values)

    def family_beliefs(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each table's variable, and the posterior of its family's missing members.

        This walks the buckets backwards: a clique's posterior is its first variable given the
        others, times the posterior of those, which the bucket that took its message knows.
        """
        beliefs = {f: np.ones(1) for f in self.buckets[-1]}
        for position in reversed(range(len(self.messages))):
            message, bucket = self.messages[position], self.buckets[position]
            scope = self._ordered(self.plan.cliques[position])
            belief = self._ratio(self._product(scope, bucket), message) * beliefs.pop(message)
            for factor in bucket:
                others = tuple(i for i, v in enumerate(scope) if v not in factor.scope)
                beliefs[factor] = belief.sum(axis=others)
        return ((f.table_of, belief) for f, belief in beliefs.items() if f.table_of is not None)

    def cells(self, factor: int) -> np.ndarray:
        """Positions in the flattened table, as (*states of its missing members, rows)."""
        shape = self.tables.probabilities[factor].shape
        return self._look_up(factor, np.arange(prod(shape)).reshape(shape)).values

    def _ordered(self, variables: Sequence[int]) -> tuple[int, ...]:
        return tuple(sorted((v for v in variables if v in self.rank), key=self.rank.__getitem__))

    def _add(self, factor: _Factor) -> None:
        last = len(self.buckets) - 1
        self.buckets[min(self.rank[factor.scope[0]], last) if factor.scope else last].append(factor)

    def _indicator(self, variable: int) -> _Factor:
        codes = self.codes[variable]
        states = np.arange(1, self.tables.sizes[variable] + 1, dtype=codes.dtype)
        allowed = (codes == states[:, None]) | (codes == 0)
        values = np.where(allowed, 0.0, -np.inf) if self.in_logs else allowed.astype(np.float64)
        return _Factor((variable,), values)

    def _table(self, factor: int) -> _Factor:
        tables = self.tables.log_probabilities if self.in_logs else self.tables.probabilities
        return self._look_up(factor, tables[factor])

    def _look_up(self, factor: int, table: np.ndarray) -> _Factor:
        """The slice of a table that each row's observed values select."""
        family, sizes = self.tables.families[factor], self.tables.sizes
        scope = self._ordered(family)
        observed = [v for v in family if v not in scope]
        table = table.transpose([family.index(v) for v in (*scope, *observed)])
        table = table.reshape(*(sizes[v] for v in scope), -1)
        if table.shape[-1] > 1:
            index = np.zeros(self.codes.shape[1], np.intp)
            for variable in observed:
                if sizes[variable] > 1:
                    index = index * sizes[variable] + self.codes[variable] - 1
            table = table.take(index, axis=-1)
        return _Factor(scope, table, factor)

    def _product(self, scope: Sequence[int], factors: Sequence[_Factor]) -> np.ndarray:
        smallest_first = sorted((factor.over(scope) for factor in factors), key=np.size)
        return reduce(np.add if self.in_logs else np.multiply, smallest_first)

    def _sum_out(self, scope: tuple[int, ...], factors: Sequence[_Factor]) -> _Factor:
        if self.in_logs:
            return _Factor(scope[1:], _log_sum(self._product(scope, factors), (0,)))
        *others, widest = sorted(factors, key=lambda factor: prod(factor.values.shape[:-1]))
        if not others:
            return _Factor(scope[1:], widest.values.sum(axis=0))
        # einsum sums as it multiplies, so the whole clique is never held in memory.
        values = np.einsum("i...,i...->...", self._product(scope, others), widest.over(scope))
        return _Factor(scope[1:], values)

    def _ratio(self, product: np.ndarray, total: _Factor) -> np.ndarray:
        """product / total as plain probabilities, and 0 where both are 0."""
        if self.in_logs:
            return np.exp(product - np.where(np.isneginf(total.values), 0.0, total.values))
        return product / np.where(total.values > 0, total.values, 1.0)
