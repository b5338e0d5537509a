"""Runs a plan on rows that are first selected, weighed anew or read otherwise."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from bayes_spark.engine.keyed import Key, assignment
from bayes_spark.engine.plan import Plan, Request, S, T, ask, through
from bayes_spark.engine.rows import Rows


class Transform(Protocol):
    """A hashable change to rows. It is made once for all the requests of a pass."""

    @property
    def columns(self) -> Iterable[str]: ...

    def apply(self, rows: Rows) -> Rows: ...


@dataclass(frozen=True)
class Transformed(Request[S]):
    request: Request[S]
    transform: Transform

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return (*self.request.columns, *self.transform.columns)

    def measure(self, rows: Rows) -> S:
        made = rows.splits.setdefault(Transformed, {})
        if self.transform not in made:
            made[self.transform] = self.transform.apply(rows)
        return self.request.answer(made[self.transform])


def under(transform: Transform | None, plan: Plan[T]) -> Plan[T]:
    """The plan, with every request made of the transformed rows."""
    if transform is None:
        return plan
    return through(plan, lambda request: ask(Transformed(request, transform)))


@dataclass(frozen=True)
class Parts:
    """The rows that a key puts in these parts."""

    key: Key
    parts: Collection[Any]

    @property
    def columns(self) -> Iterable[str]:
        return self.key.columns

    def has(self, rows: Rows) -> np.ndarray:
        keys, indices = assignment(rows, self.key)
        return np.array([key in self.parts for key in keys], bool)[indices]

    def apply(self, rows: Rows) -> Rows:
        return rows.take(np.flatnonzero(self.has(rows)))
