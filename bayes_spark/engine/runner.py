"""Runs a plan: each round of requests is fused into one pass over a source of batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from bayes_spark.engine.plan import Plan, Request, answering, done
from bayes_spark.engine.rows import Rows
from bayes_spark.features.batch import Batch, Binding, rebatch
from bayes_spark.features.schema import Schema

T = TypeVar("T")
Results = list[Any]


@dataclass(frozen=True)
class Target:
    """How an input's records become rows."""

    binding: Binding
    label: str | None
    weight: str | None

    def rows(self, records: pa.RecordBatch) -> Rows:
        return Rows.of(Batch(records, self.binding), self.label, self.weight)


@dataclass(frozen=True)
class Pass:
    """The map and the reduce of one pass. None is the result of no batches."""

    requests: tuple[Request[Any], ...]
    target: Target

    @property
    def roots(self) -> list[str]:
        names = [name for request in self.requests for name in request.columns]
        names += [name for name in (self.target.label, self.target.weight) if name]
        return self.target.binding.roots(names)

    def measure(self, batches: Iterable[pa.RecordBatch]) -> Results | None:
        return self.merge(map(self._answers, batches))

    def _answers(self, records: pa.RecordBatch) -> Iterator[Any]:
        rows = self.target.rows(records)
        return (request.answer(rows) for request in self.requests)

    @staticmethod
    def merge(partials: Iterable[Iterable[Any]]) -> Results | None:
        """One statistic at a time, so that many requests hold little but their totals."""
        totals = None
        for part in partials:
            if totals is None:
                totals = list(part)
            else:
                for i, statistic in enumerate(part):
                    totals[i] = totals[i].merge(statistic)
        return totals


class Source(Protocol):
    """An input that gives the same rows on every pass."""

    @property
    def schema(self) -> Schema: ...

    def run(self, one_pass: Pass) -> Results | None: ...


@dataclass(frozen=True)
class MemorySource:
    """The in-process source: a loop over an Arrow table."""

    table: pa.Table
    schema: Schema

    def run(self, one_pass: Pass) -> Results | None:
        return one_pass.measure(rebatch(self.table.select(one_pass.roots).to_batches()))


def run(plan: Plan[T], source: Source, target: Target) -> T:
    try:
        next(answering(plan, lambda requests: done(_measure(requests, source, target))))
    except StopIteration as stop:
        return stop.value
    raise AssertionError("every request has been answered")


def _measure(requests: Sequence[Request[Any]], source: Source, target: Target) -> Results:
    if not requests:
        return []
    one_pass = Pass(tuple(requests), target)
    results = source.run(one_pass)
    return results or one_pass.measure([pa.RecordBatch.from_pylist([], source.schema.arrow)]) or []
