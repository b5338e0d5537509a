"""Brings each key's rows together, and the answers back to the main rows, in two shuffles.

What moves is a letter: the part of one batch that is meant for one place. The first shuffle takes
a table's moments and the main rows' questions to a range of keys and times. The second takes the
answers to the chunk of main rows that asked. A range holds its moments, and one question at a time.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bayes_spark.engine.runner import Input
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch, Binding, batch_rows
from bayes_spark.features.recipe import Link, Recipe
from bayes_spark.features.values import TYPES
from bayes_spark.history.keys import horizons, key_hashes, plain_table, renamed, times_of
from bayes_spark.history.moments import Cuts, Moments, RunningSums, in_order
from bayes_spark.history.statistics import finished, sums_for

#: A range's address is negative, and a chunk's is its task's number and then its own.
TASK_BITS = 24
_RANGE_BITS = 24


class Letter(NamedTuple):
    """An address is given the letters that are not `late` before those that are."""

    address: int
    late: bool
    content: Any


@dataclass(frozen=True)
class Join:
    """One link, and how its work is cut into ranges."""

    link: Link
    cuts: Cuts

    @cached_property
    def wanted(self) -> list[tuple[Any, float | None]]:
        return list(dict.fromkeys(s for derived in self.link.derived for s in sums_for(derived)))

    @cached_property
    def tallies(self) -> list[Any]:
        return list(dict.fromkeys(tally for tally, _ in self.wanted))

    def facts(self, batch: Batch, after: float, until: float) -> Iterator[tuple[int, Any]]:
        """For each range, what it needs of these rows of the source."""
        link = self.link
        keys, is_given = key_hashes(batch, renamed(link.key, link.on))
        times = times_of(batch, link.source.clock)
        rows = np.flatnonzero(is_given & (times > after) & (times < until))
        keys, times = keys[rows], times[rows]
        if link.lends:
            table = plain_table(batch, (column.name for column in link.columns))
            for number, own in _by_range(self.cuts.range_of(keys, times * 0), np.arange(len(rows))):
                yield number, (keys[own], times[own], table.take(rows[own]))
            return
        tallies = np.empty((len(self.tallies), len(rows)), np.int64)
        for place, tally in enumerate(self.tallies):
            tallies[place] = tally.of(batch)[rows]
        yield from self.cuts.deal(Moments.of(keys, times, tallies))

    def asking(self, batch: Batch, clock: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each main row's key, and the time before which it may see. That is NaN with no key."""
        source = self.link.source
        keys, is_given = key_hashes(batch, self.link.key)
        times = horizons(batch, clock, source) - self.link.lag if source.clock else 1.0
        return keys, np.where(is_given, times, np.nan)

    def questions(self, keys: np.ndarray, times: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """The rows that ask each range: those with a window that starts or ends in it."""
        rows = np.flatnonzero(~np.isnan(times))
        rows = rows[in_order(keys[rows], times[rows])]
        last = self.cuts.range_of(keys[rows], times[rows] * (not self.link.lends))
        asked, ranges = [rows], [last]
        if last.any():  # Only the key of a range's first cut reaches into the ranges before.
            is_split = (last > 0) & (self.cuts.keys.take(last - 1) == keys[rows])
            rows, last = rows[is_split], last[is_split]
        for window in sorted({d.window for d in self.link.derived} - {np.inf}):
            earlier = self.cuts.range_of(keys[rows], times[rows] - window)
            asked.append(rows[earlier != last])
            ranges.append(earlier[earlier != last])
            last = earlier
        return _by_range(np.concatenate(ranges), np.concatenate(asked))

    def answerer(self, number: int, facts: Sequence[Any]) -> Any:
        if self.link.lends:
            return _Lender(self.link, facts)
        running = RunningSums(Moments.joined(facts), self.cuts, number)
        wanted = [(self.tallies.index(tally), window) for tally, window in self.wanted]

        def answer(keys: np.ndarray, times: np.ndarray) -> Any:
            sums, ages = running.sums(keys, times, wanted)
            return [_narrow(part) for part in sums], ages

        return answer

    def columns(self, batch: Batch, clock: Any, answers: Sequence[Any]) -> list[pa.Array]:
        """The derived columns of the main rows, from each range's rows and its answer."""
        asked = np.concatenate([np.zeros(0, int), *(rows for rows, _ in answers)])
        places = np.full(len(batch), -1)
        places[asked] = np.arange(len(asked))
        if self.link.lends:
            parts = {
                d: [c for _, t in answers for c in t[d.column].chunks] for d in self.link.derived
            }
            lent = (pa.chunked_array(own, TYPES[d.kind]) for d, own in parts.items())
            return [c.combine_chunks().take(pa.array(places, mask=places < 0)) for c in lent]
        others = np.flatnonzero(places.take(asked) != np.arange(len(asked)))

        def total(parts: Iterable[np.ndarray], dtype: type) -> np.ndarray:
            """A row of a key that is split has had answers from other ranges too."""
            joined = np.concatenate([*parts, np.zeros(1, np.int8)])
            found: np.ndarray = joined.take(places).astype(dtype, copy=False)
            np.add.at(found, asked[others], joined[others])
            return found

        sums = {
            wanted: total((own[0][place] for _, own in answers), np.int64)
            for place, wanted in enumerate(self.wanted)
        }
        ages = total((own[1] for _, own in answers), float) + self.asking(batch, clock)[1] * 0
        return [finished(d, [sums[s] for s in sums_for(d)], ages, batch) for d in self.link.derived]


class _Lender:
    def __init__(self, link: Link, facts: Sequence[Any]) -> None:
        keys, times, tables = zip(*facts, strict=True)
        order = np.argsort(np.concatenate(keys))
        self._keys, self._times = np.concatenate(keys)[order], np.concatenate(times)[order]
        self._rows = pa.concat_tables(tables).take(order)
        if (self._keys[1:] == self._keys[:-1]).any():
            raise BayesError(
                f'The related table "{link.source.name}" lends its columns, so it needs one row '
                f'for each "{link.on}", and some have several. Remove the repeats, or train again.'
            )

    def __call__(self, keys: np.ndarray, times: np.ndarray) -> pa.Table:
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        is_found = (self._keys[places] == keys) & (self._times[places] < times)
        return self._rows.take(pa.array(places, mask=~is_found))


def _by_range(ranges: np.ndarray, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = np.argsort(ranges, kind="stable")
    for part in np.split(order, np.flatnonzero(np.diff(ranges[order])) + 1) if len(order) else ():
        yield int(ranges[part[0]]), rows[part]


def _narrow(sums: np.ndarray) -> np.ndarray:
    most = max(int(sums.max()), -int(sums.min()))
    return sums.astype(np.min_scalar_type(-most - 1), copy=False)


@dataclass(frozen=True)
class Exchange:
    """The steps that tasks run. `binding` reads the main rows."""

    recipe: Recipe
    joins: tuple[Join, ...]
    binding: Binding

    @property
    def fields(self) -> list[pa.Field]:
        return [pa.field(name, TYPES[d.kind]) for name, d in self.recipe.derived.items()]

    @property
    def ranges(self) -> int:
        return sum(len(join.cuts.keys) + 1 for join in self.joins)

    def ask(self, task: int, batches: Iterable[pa.RecordBatch]) -> Iterator[Letter]:
        """The main rows themselves go to their own chunk's address."""
        step = batch_rows(sum(len(join.wanted) + 1 for join in self.joins))
        starts = ((b, start) for b in batches for start in range(0, len(b), step))
        for chunk, (whole, start) in enumerate(starts, task << TASK_BITS):
            records = (
                whole if len(whole) <= step else whole.take(np.arange(len(whole))[start:][:step])
            )
            yield Letter(chunk, False, records)
            batch = Batch(records, self.binding)
            for index, join in enumerate(self.joins):
                keys, times = join.asking(batch, self.recipe.clock)
                for number, rows in join.questions(keys, times):
                    question = chunk, rows.astype(np.int32), keys[rows], times[rows]
                    yield Letter(_address(index, number), True, question)

    def answer(self, letters: Iterable[Letter]) -> Iterator[Letter]:
        """For the letters to ranges, in order."""
        for address, own in groupby(letters, lambda letter: letter.address):
            index, number = divmod(-address - 1, 1 << _RANGE_BITS)
            facts, answerer = [], None
            for letter in own:
                if not letter.late:
                    facts.append(letter.content)
                elif facts or answerer:
                    answerer, facts = answerer or self.joins[index].answerer(number, facts), []
                    chunk, rows, keys, times = letter.content
                    yield Letter(chunk, True, (index, rows, answerer(keys, times)))

    def finish(self, letters: Iterable[Letter]) -> Iterator[pa.RecordBatch]:
        """For the letters to chunks, in order: the main rows with the derived columns."""
        for _, own in groupby(letters, lambda letter: letter.address):
            records, answers = next(own).content, defaultdict(list)
            for index, *answer in (letter.content for letter in own):
                answers[index].append(answer)
            batch, arrays = Batch(records, self.binding), records.columns
            for index, join in enumerate(self.joins):
                arrays += join.columns(batch, self.recipe.clock, answers[index])
            yield pa.RecordBatch.from_arrays(arrays, [*records.schema.names, *self.recipe.derived])


@dataclass(frozen=True)
class Teller:
    """Reads a source for these joins, by index. Only rows between `after` and `until` count."""

    joins: dict[int, Join]
    binding: Binding
    after: float
    until: float

    def __call__(self, task: int, batches: Iterable[pa.RecordBatch]) -> Iterator[Letter]:
        for records in batches:
            batch = Batch(records, self.binding)
            for index, join in self.joins.items():
                for number, facts in join.facts(batch, self.after, self.until):
                    yield Letter(_address(index, number), False, facts)


#: Each source, and what reads it.
Tellers = Sequence[tuple[Input, Teller]]


def _address(index: int, number: int) -> int:
    return -1 - (index << _RANGE_BITS | number)
