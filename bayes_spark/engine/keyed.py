"""A statistic for each partition, fold or group, in one pass."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Request, S
from bayes_spark.engine.rows import Rows
from bayes_spark.features.values import distinct, occupied


class Key(Protocol):
    """A hashable rule that puts each row in one part."""

    @property
    def columns(self) -> Iterable[str]: ...

    def assign(self, rows: Rows) -> tuple[list[Any], np.ndarray]:
        """Keys, and each row's index into them."""


@dataclass(frozen=True)
class ByColumns:
    """The key is the tuple of these columns' values."""

    columns: tuple[str, ...]

    def assign(self, rows: Rows) -> tuple[list[Any], np.ndarray]:
        return by_values(map(rows.batch.key, self.columns), len(rows))


def by_values(columns: Iterable[pa.Array], rows: int) -> tuple[list[Any], np.ndarray]:
    """The tuples of values that occur, and each row's index into them."""
    keys: list[Any] = [()]
    parts = np.zeros(rows, np.intp)
    for column in columns:
        found, indices = distinct(column)
        values = [*found.to_pylist(), None]
        used, places = occupied(parts * len(values) + indices, len(keys) * len(values))
        parts = places.astype(np.intp)
        keys = [(*keys[cell // len(values)], values[cell % len(values)]) for cell in used]
    return keys, parts


@dataclass(frozen=True)
class ByKey(Generic[S]):
    """One statistic for each key that has rows."""

    parts: dict[Any, S]

    def merge(self, other: "ByKey[S]") -> "ByKey[S]":
        parts = dict(self.parts)
        for key, part in other.parts.items():
            parts[key] = parts[key].merge(part) if key in parts else part
        return ByKey(parts)


@dataclass(frozen=True)
class Keyed(Request[ByKey[S]]):
    request: Request[S]
    key: Key

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return (*self.request.columns, *self.key.columns)

    def measure(self, rows: Rows) -> ByKey[S]:
        parts = split(rows, self.key)
        return ByKey({key: self.request.answer(part) for key, part in parts.items()})


def split(rows: Rows, key: Key) -> dict[Any, Rows]:
    """The rows of each key that has any."""
    if key in rows.splits:
        return rows.splits[key]
    parts = members(*assignment(rows, key))
    if len(parts) == 1:
        return dict.fromkeys(parts, rows)
    rows.splits[key] = {name: rows.take(indices) for name, indices in parts.items()}
    return rows.splits[key]


def assignment(rows: Rows, key: Key) -> tuple[list[Any], np.ndarray]:
    """`key.assign(rows)`, worked out once for all the requests of a pass."""
    memo: Any = rows.splits.setdefault(assignment, {})
    if key not in memo:
        memo[key] = key.assign(rows)
    return memo[key]


def members(keys: list[Any], parts: np.ndarray) -> dict[Any, np.ndarray]:
    """The ascending indices of the rows of each key that has any."""
    if len(keys) == 1 and len(parts):
        return {keys[0]: np.arange(len(parts))}
    sizes = np.bincount(parts, minlength=len(keys))
    order = np.argsort(parts.astype(np.min_scalar_type(len(keys))), kind="stable")
    indices = np.split(order, np.cumsum(sizes)[:-1])
    return {keys[i]: indices[i] for i in np.flatnonzero(sizes)}
