"""Derived columns on Spark. A row of each shuffle is a letter, which holds part of a batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, groupby
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from bayes_spark.engine.runner import Input
from bayes_spark.formats.local_history import Post
from bayes_spark.history.exchange import Exchange, Letter, Tellers
from bayes_spark.spark.runner import SparkInput
from bayes_spark.spark.tasks import Work, in_tasks, pack, task_number, unpack

_LETTERS = "address long, late boolean, content binary"
_ARROW = pa.schema({"address": pa.int64(), "late": pa.bool_(), "content": pa.binary()})
#: Addresses fall on tasks at random, and several for each even that out.
_RANGES_A_TASK = 4
_BYTES_AT_ONCE = 2**22

#: A letter with its content packed.
Sealed = tuple[int, bool, bytes]


@dataclass
class DerivedInput(SparkInput):
    """The rows of `main`, in chunks of no fixed order, with the derived columns."""

    main: SparkInput
    exchange: Exchange
    tellers: Tellers

    @property
    def tasks(self) -> int:
        ranges = self.exchange.ranges // len(self.exchange.joins)
        return max(self.main.tasks, ranges // _RANGES_A_TASK)

    def _read(self, columns: Sequence[str]) -> list[str]:
        own = [name for name in columns if name not in self.exchange.recipe.derived]
        return list(dict.fromkeys([*own, *self.exchange.binding.roots()]))

    def select(self, columns: Sequence[str]) -> "DerivedInput":
        return replace(self, main=self.main.select(self._read(columns)))

    def head(self, rows: int) -> "DerivedInput":
        return replace(self, main=self.main.head(rows))  # type: ignore[arg-type]

    def map(self, columns: Sequence[str], work: Work, result: StructType | str) -> DataFrame:
        asked = self.main.map(self._read(columns), partial(_write, self.exchange.ask), _LETTERS)
        answers = _answered(self.spark, asked, self.exchange, self.tellers)
        finish = partial(_finish, self.exchange, work)
        return in_tasks(_delivered(answers, self.tasks), finish, result)


def answer_on_spark(spark: SparkSession, post: Post, exchange: Exchange, tellers: Tellers) -> None:
    """For main rows that are in this process: only their keys and times go to Spark."""
    ranges = [address for address in post.addresses if address < 0]
    asked = _frame(spark, _sealed(chain.from_iterable(map(post.collect, ranges))))
    answers = _answered(spark, asked, exchange, tellers).toLocalIterator(prefetchPartitions=True)
    post.send(_opened(answers))


def _answered(
    spark: SparkSession, asked: DataFrame, exchange: Exchange, tellers: Tellers
) -> DataFrame:
    def told(table: Input, teller: Any) -> DataFrame:
        table = table.select(roots := teller.binding.roots())
        if isinstance(table, SparkInput):
            return table.map(roots, partial(_write, teller), _LETTERS)
        parts = table.gather(roots, lambda *task: list(_sealed(teller(*task))))
        return _frame(spark, chain.from_iterable(parts))

    letters = reduce(DataFrame.union, (told(*pair) for pair in tellers), asked)
    tasks = -(-exchange.ranges // _RANGES_A_TASK)
    return in_tasks(_delivered(letters, tasks), partial(_answer, exchange), _LETTERS)


def _frame(spark: SparkSession, letters: Iterable[Sealed]) -> DataFrame:
    return spark.createDataFrame(list(letters), _LETTERS)


def _delivered(letters: DataFrame, tasks: int) -> DataFrame:
    return letters.repartition(tasks, "address").sortWithinPartitions("address", "late")


def _sealed(letters: Iterable[Letter]) -> Iterator[Sealed]:
    return ((address, late, pack(content)) for address, late, content in letters)


def _opened(letters: Iterable[Any]) -> Iterator[Letter]:
    return (Letter(address, late, unpack(content)) for address, late, content in letters)


def _as_batches(letters: Iterable[Sealed]) -> Iterator[pa.RecordBatch]:
    held: list[dict[str, Any]] = []
    size = 0
    for letter in letters:
        if size > _BYTES_AT_ONCE:
            yield pa.RecordBatch.from_pylist(held, _ARROW)
            held, size = [], 0
        held.append(dict(zip(_ARROW.names, letter, strict=True)))
        size += len(letter[2])
    yield pa.RecordBatch.from_pylist(held, _ARROW)


def _from_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[Sealed]:
    return (tuple(letter.values()) for batch in batches for letter in batch.to_pylist())


def _write(write: Callable[..., Iterable[Letter]], batches: Any) -> Iterator[pa.RecordBatch]:
    return _as_batches(_sealed(write(task_number(), batches)))


def _answer(exchange: Exchange, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The main rows pass through unopened, so that their input is read just once."""
    for is_range, letters in groupby(_from_batches(batches), lambda letter: letter[0] < 0):
        sent = iter(letters)
        yield from _as_batches(_sealed(exchange.answer(_opened(sent))) if is_range else sent)


def _finish(exchange: Exchange, work: Work, batches: Any) -> Iterator[pa.RecordBatch]:
    return work(exchange.finish(_opened(_from_batches(batches))))
