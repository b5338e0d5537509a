"""Derived columns on the local engine, whose shuffles go through a temporary folder."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from threading import Lock

import pyarrow as pa

from bayes_spark.engine.runner import Input, MemoryInput
from bayes_spark.formats.local import LocalInput, on_threads
from bayes_spark.history.exchange import TASK_BITS, Exchange, Letter, Tellers


class Post:
    """Letters by address, on disk. Its folder must be one that only this user can write."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, Lock()
        self._counts: dict[int, dict[bool, int]] = defaultdict(lambda: {False: 0, True: 0})

    @property
    def addresses(self) -> list[int]:
        return sorted(self._counts)

    def send(self, letters: Iterable[Letter]) -> None:
        for address, late, content in letters:
            with self._lock, (self._folder / f"{address}-{late}").open("ab") as file:
                pickle.dump(content, file, pickle.HIGHEST_PROTOCOL)
                self._counts[address][late] += 1

    def collect(self, address: int) -> Iterator[Letter]:
        """An address's letters, which are then gone."""
        for late, letters in self._counts.pop(address).items():
            if letters:
                with (path := self._folder / f"{address}-{late}").open("rb") as file:
                    yield from (Letter(address, late, pickle.load(file)) for _ in range(letters))
                path.unlink()

    def send_from(
        self, table: Input, columns: Sequence[str], write: Callable[..., Iterable[Letter]]
    ) -> None:
        list(table.select(columns).gather(columns, lambda *task: self.send(write(*task))))


def answer_locally(post: Post, exchange: Exchange, tellers: Tellers) -> None:
    for table, teller in tellers:
        post.send_from(table, teller.binding.roots(), teller)
    ranges = [address for address in post.addresses if address < 0]
    list(on_threads(lambda address: post.send(exchange.answer(post.collect(address))), ranges))


def with_answers(main: Input, exchange: Exchange, post: Post, folder: Path) -> Input:
    """The main rows in their own order, with the derived columns. The caller mends the schema."""
    names = list(exchange.recipe.derived)

    def finish(chunk: int) -> None:
        for records in exchange.finish(post.collect(chunk)):
            with pa.ipc.new_stream(
                str(folder / f"{chunk}.arrows"), pa.schema(exchange.fields)
            ) as to:
                to.write_batch(records.select(names))

    def derived(task: int) -> Iterator[pa.RecordBatch]:
        for chunk in count(task << TASK_BITS):
            if not (path := folder / f"{chunk}.arrows").exists():
                return
            yield from pa.ipc.open_stream(path.read_bytes())

    list(on_threads(finish, post.addresses))
    if isinstance(main, MemoryInput):
        added = pa.Table.from_batches(derived(0), pa.schema(exchange.fields))
        schema = pa.schema([*main.table.schema, *added.schema], main.table.schema.metadata)
        return replace(main, table=pa.table([*main.table.columns, *added.columns], schema=schema))
    assert isinstance(main, LocalInput)
    own = main

    def share(task: int, wanted: pa.Schema) -> Iterator[pa.RecordBatch]:
        chunks, held = derived(task), pa.RecordBatch.from_pylist([])
        read = [name for name in wanted.names if name not in names] or exchange.binding.roots()
        for rows in own.batches(task, read):
            while len(rows):
                held = held if len(held) else next(chunks)
                size = min(len(rows), len(held))
                arrays = [(held if name in names else rows)[name][:size] for name in wanted.names]
                yield pa.RecordBatch.from_arrays(arrays, wanted.names) if arrays else rows[:size]
                rows, held = rows[size:], held[size:]

    return replace(own, shares=[partial(share, t) for t in range(own.tasks)], comparisons=())
