"""Requests for statistics, and plans: generators that yield requests and receive results.

Each yield costs one pass over the data, however many requests it holds.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import fields
from functools import reduce
from typing import Any, ClassVar, Generic, Protocol, TypeAlias, TypeVar

from bayes_spark.engine.rows import Rows


class Statistic(Protocol):
    def merge(self, other: Any) -> Any:
        """The statistic of both sets of rows. Associative and commutative; changes neither."""


S = TypeVar("S", bound=Statistic)
T = TypeVar("T")


class Additive:
    """A dataclass that merges field by field.

    A statistic merges, a tuple merges item by item, None stays None, and anything else adds.
    """

    def merge(self: T, other: T) -> T:
        own: Any = self
        return type(own)(*(_sum(getattr(own, f.name), getattr(other, f.name)) for f in fields(own)))


def _sum(one: Any, other: Any) -> Any:
    if one is None or other is None:
        return None
    if isinstance(one, tuple):
        return tuple(map(_sum, one, other))
    return one.merge(other) if hasattr(one, "merge") else one + other


class Request(ABC, Generic[S]):
    """How to measure a statistic on a batch. Equal requests in one pass are measured once."""

    sees_unlabelled: ClassVar[bool] = False

    @property
    @abstractmethod
    def columns(self) -> Iterable[str]:
        """The columns to read, beside the label and the weight."""

    @abstractmethod
    def measure(self, rows: Rows) -> S:
        """The statistic of these rows, of which there may be none."""

    def adopt(self, statistic: S) -> S:
        """An earlier version's statistic, made fit to merge with this request's."""
        return statistic

    def answer(self, rows: Rows) -> S:
        return self.measure(rows if self.sees_unlabelled else rows.labelled)


Plan: TypeAlias = Generator[Sequence[Request[Any]], Sequence[Any], T]


def merged(statistics: Iterable[S]) -> S:
    return reduce(lambda total, part: total.merge(part), statistics)


def ask(request: Request[S]) -> Plan[S]:
    (result,) = yield [request]
    return result


def done(value: T) -> Plan[T]:
    """A plan that needs no pass."""
    yield from ()
    return value


def together(plans: Iterable[Plan[T]]) -> Plan[list[T]]:
    """Run plans side by side, so that they share their passes."""
    running = dict(enumerate(plans))
    answers: dict[int, Any] = dict.fromkeys(running)
    results: dict[int, T] = {}
    while True:
        asked = {}
        for i, plan in running.items():
            try:
                asked[i] = plan.send(answers[i])
            except StopIteration as stop:
                results[i] = stop.value
        if not asked:
            return [results[i] for i in sorted(results)]
        running = {i: running[i] for i in asked}
        replies = iter((yield [request for wanted in asked.values() for request in wanted]))
        answers = {i: [next(replies) for _ in wanted] for i, wanted in asked.items()}


def answering(plan: Plan[T], answer: Callable[[list[Any]], Plan[Sequence[Any]]]) -> Plan[T]:
    """Run a plan with each round's distinct requests answered by the plan that `answer` makes."""
    answers: Any = None
    while True:
        try:
            requests = plan.send(answers)
        except StopIteration as stop:
            return stop.value
        distinct = list(dict.fromkeys(requests))
        results = dict(zip(distinct, (yield from answer(distinct)), strict=True))
        answers = [results[request] for request in requests]


def through(plan: Plan[T], resolve: Callable[[Request[Any]], Plan[Any]]) -> Plan[T]:
    """Run a plan with each of its requests answered by the plan that `resolve` makes of it."""
    return answering(plan, lambda requests: together(map(resolve, requests)))
