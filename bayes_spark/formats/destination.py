"""What every destination of scores does, the rows that it is given, and what it asks of engines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import pyarrow as pa

from bayes_spark.engine.runner import Input
from bayes_spark.formats.file_writer import FileWriter
from bayes_spark.scoring.scorer import TaskResult
from bayes_spark.storage.files import Folder
from bayes_spark.storage.log import Entry

Batches = Iterator[pa.RecordBatch]
#: One task's rows in and out. What else it finds goes into its result.
Make = Callable[[Batches, TaskResult], Batches]
Step = Callable[[pa.RecordBatch], pa.RecordBatch]

#: In rows that are read back, the name of each one's file. With it, equal rows may come once.
FILE = "_bayes_spark_file"


@dataclass(frozen=True)
class Request:
    """What the options ask of a destination. Unless it `may_replace` old scores, it refuses."""

    format: str | None
    partition: Mapping[str, Any]
    may_replace: bool


class Destination(Protocol):
    """A run opens one before its input, stages its rows, and then publishes or discards them."""

    def needs_spark(self, columns: pa.Schema) -> str:
        """Why only Spark can write such columns here, if that is so."""

    def versions(self) -> list[str]:
        """The versions of the model that gave the scores which the run would replace."""

    def stage(self, rows: "Outgoing") -> list[TaskResult]:
        """Refuse the rows, or compute them once where no reader sees them.

        Returns what each task with rows saw. A task that was retried counts once.
        """

    def publish(self, summaries: dict[str, Any]) -> None:
        """Replace the old rows, and store each summary under its partition's name."""

    def discard(self) -> None:
        """Remove what was staged, unless it has been published."""


class Engine(Protocol):
    """A `layout` has the files' `format`, `partition_columns`, `columns` and any `int96`."""

    @property
    def zone(self) -> str:
        """That of a time which is given without an offset."""

    def open_folder(self, uri: str) -> Folder: ...

    def types(self, schema: pa.Schema) -> dict[str, str]:
        """Each column's type in Spark's SQL, once it is written."""

    def write(self, rows: "Outgoing", uri: str, layout: Entry) -> list[TaskResult]: ...

    def read(self, uri: str, files: Sequence[str], layout: Entry, wanted: pa.Schema) -> Input:
        """Folders' keys and CSV's fields come as text, so that writing them changes no value."""


def _unchanged(batches: Batches, task: TaskResult) -> Batches:
    return batches


@dataclass(frozen=True)
class Outgoing:
    """The rows that tasks will `make` from these `columns` of the `source`.

    Strings may come as dictionaries. `classes` are the keys of any `probabilities`.
    """

    engine: Engine
    source: Input
    columns: Sequence[str]
    schema: pa.Schema
    make: Make = _unchanged
    classes: Sequence[str] = ()

    def then(self, step: Step) -> "Outgoing":
        schema = step(pa.RecordBatch.from_pylist([], self.schema)).schema
        return replace(self, schema=schema, make=partial(_then, self.make, step))

    def typed(self) -> "Outgoing":
        """With exactly the columns and types of `schema`."""
        return replace(self, make=partial(_then, self.make, partial(_typed, self.schema)))

    def written_by(self, writer: FileWriter) -> list[TaskResult]:
        tasks = self.source.gather(self.columns, partial(_write, self.make, writer))
        return [task for task in tasks if task.files]


def _then(make: Make, step: Step, batches: Batches, task: TaskResult) -> Batches:
    return filter(len, map(step, make(batches, task)))


def _typed(schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    # Even a cast to its own type refuses a null struct that has required fields, as a vector does.
    columns = ((batch.column(field.name), field.type) for field in schema)
    arrays = [own if own.type == wanted else own.cast(wanted) for own, wanted in columns]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _write(make: Make, writer: FileWriter, number: int, batches: Batches) -> TaskResult:
    task = TaskResult(number)
    task.files = writer.write(make(batches, task))
    return task
