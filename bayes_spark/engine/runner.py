"""Runs a plan: each round of requests is fused into one pass over an input."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Plan, Request, answering, done
from bayes_spark.engine.rows import Rows
from bayes_spark.features.batch import Batch, Binding, rebatch
from bayes_spark.features.schema import Schema

T = TypeVar("T")
Results = list[Any]
#: What a task does, given its number and its share of an input's rows, of which there may be none.
Work: TypeAlias = Callable[[int, Iterator[pa.RecordBatch]], T]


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


class Gap(NamedTuple):
    """How many of an input's files lack a column, and the first that does."""

    lacking: int
    files: int
    example: str
    #: Whether the format leaves out a column that is null in every row.
    may_be_null: bool = False


@dataclass
class Input(ABC):
    """A table to read: the files of a scan plan or, failing that, a stream of Arrow batches.

    `origin` says where the rows came from, for a model or a summary to record. `locations` are the
    places read, which must not be written over. `scope` is the `partition` option, with each
    value as Spark casts it to text. A column of `schema` that the source lacks is read as null.
    """

    _: KW_ONLY
    schema: Schema
    origin: dict[str, Any] = field(default_factory=dict)
    locations: tuple[str, ...] = ()
    scope: dict[str, str | None] = field(default_factory=dict)
    gaps: dict[str, Gap] = field(default_factory=dict)
    #: The columns of `schema` that this run derives from other rows.
    derived: tuple[str, ...] = ()

    engine: ClassVar[str] = "local"

    @property
    def tasks(self) -> int:
        """How many tasks read the selected input, or a high guess."""
        return 1

    def select(self, columns: Sequence[str]) -> "Input":
        """The input, ready to give these top-level columns by the best route that they allow."""
        return self

    @abstractmethod
    def gather(self, columns: Sequence[str], work: Work[T]) -> Iterable[T]:
        """Each task's result, in order. The batches have at least these columns."""

    @abstractmethod
    def head(self, rows: int) -> "Input":
        """The input without its rows beyond this many."""

    def pinned(self, columns: Sequence[str]) -> AbstractContextManager["Input"]:
        """The input, made cheap to read again and the same each time."""
        return nullcontext(self)

    def measure(self, one_pass: Pass) -> Results | None:
        partials = self.gather(one_pass.roots, lambda _, batches: one_pass.measure(batches))
        return Pass.merge(filter(None, partials))

    def run(self, plan: Plan[T], target: Target, *, pins: bool = True) -> T:
        """Run a plan on the columns that the target binds. Every pass sees the same rows.

        A plan of one pass need not have them pinned.
        """
        columns = target.binding.roots()
        self.origin["passes"] = 0

        def answer(requests: Sequence[Request[Any]]) -> Plan[Results]:
            if not requests:
                return done([])
            self.origin["passes"] += 1
            one_pass = Pass(tuple(requests), target)
            results = rows.measure(one_pass)
            if results is None:
                results = one_pass.measure([pa.RecordBatch.from_pylist([], self.schema.arrow)])
            return done(results or [])

        selected = self.select(columns)
        with selected.pinned(columns) if pins else nullcontext(selected) as rows:
            try:
                next(answering(plan, answer))
            except StopIteration as stop:
                return stop.value
        raise AssertionError("every request has been answered")


@dataclass
class MemoryInput(Input):
    """`rows` are the positions that the table's rows have in the caller's."""

    table: pa.Table
    rows: np.ndarray | slice = field(default_factory=lambda: slice(None))

    def gather(self, columns: Sequence[str], work: Work[T]) -> Iterable[T]:
        return [work(0, rebatch(self.table.select(columns).to_batches()))]

    def head(self, rows: int) -> "MemoryInput":
        return replace(self, table=self.table.slice(0, rows))
