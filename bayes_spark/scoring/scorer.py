"""Turns a batch of input rows into a batch of scores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.schema import Schema, fold
from bayes_spark.model.model import Model, bind

_TERM_CELLS = 2**20


@dataclass
class TaskResult:
    """What one task has scored so far, and the files that it wrote."""

    number: int = 0
    counts: Any = None
    flagged: int = 0
    flagged_copies: int = 0
    files: Sequence[str] = ()


@dataclass(frozen=True)
class Scored:
    """A batch, and what the model makes of it. Both arrays are (classes, rows)."""

    model: Model
    batch: Batch
    task: TaskResult = field(default_factory=TaskResult)

    @cached_property
    def log_joint(self) -> np.ndarray:
        return self.model.log_joint(self.batch)

    @cached_property
    def posterior(self) -> np.ndarray:
        return self.model.posterior(self.log_joint)

    def parts(self) -> Iterator[tuple[slice, list[tuple[str, np.ndarray]], "Scored"]]:
        """Short runs of rows, each with its terms."""
        step = max(_TERM_CELLS // (len(self.model.classes) * (len(self.model.features) + 1)), 16)
        for start in range(0, len(self.batch), step):
            rows = slice(start, start + step)
            part = Scored(self.model, self.batch.take(rows))
            vars(part)["log_joint"] = self.log_joint[:, rows]
            yield rows, list(self.model.terms(part.batch)), part


class Output(Protocol):
    """Some of the score columns."""

    @property
    def fields(self) -> Sequence[pa.Field]: ...

    @property
    def columns(self) -> Iterable[str]:
        """Input columns that it reads, beside the model's."""

    def arrays(self, scored: Scored) -> Sequence[pa.Array]: ...


@dataclass(frozen=True)
class Prediction:
    labels: pa.Array
    names: tuple[str, ...]

    columns = ()

    @property
    def fields(self) -> Sequence[pa.Field]:
        return [
            pa.field("prediction", self.labels.type),
            pa.field("confidence", pa.float64()),
            pa.field("probabilities", pa.map_(pa.string(), pa.float64())),
        ]

    def arrays(self, scored: Scored) -> Sequence[pa.Array]:
        posterior, classes = scored.posterior, len(self.names)
        offsets, keys = _map_keys(self.names, len(scored.batch))
        probabilities = pa.MapArray.from_arrays(offsets, keys, pa.array(posterior.T.ravel()))
        # As `argmax`, which is slow along so short an axis.
        confidence, places = posterior.max(axis=0), np.arange(classes, 0, -1, dtype=np.int16)
        first = classes - ((posterior == confidence) * places[:, None]).max(axis=0)
        return [self.labels.take(first), pa.array(confidence), probabilities]


@lru_cache(maxsize=1)
def _map_keys(names: tuple[str, ...], rows: int) -> tuple[pa.Array, pa.Array]:
    """The offsets and keys of maps by class. Most batches are as long as the one before."""
    offsets = pa.array(np.arange(rows + 1, dtype=np.int32) * len(names))
    return offsets, pa.array(names).take(np.tile(np.arange(len(names), dtype=np.int32), rows))


@dataclass(frozen=True)
class Version:
    fields = (pa.field("model_version", pa.string()),)
    columns = ()

    def arrays(self, scored: Scored) -> Sequence[pa.Array]:
        first = np.zeros(len(scored.batch), np.int32)
        return [pa.DictionaryArray.from_arrays(first, [scored.model.version])]


@dataclass(frozen=True)
class Scorer:
    """Everything that a task needs to score: the model, the kept columns and the outputs.

    `count` gives a statistic of each batch, for the guards and the summary.
    """

    model: Model
    binding: Binding
    kept: pa.Schema
    outputs: tuple[Output, ...]
    count: Callable[[Scored], Any] | None = None

    @classmethod
    def of(
        cls,
        model: Model,
        schema: Schema,
        outputs: Sequence[Output],
        keep_columns: Sequence[str] | None,
        always_kept: Sequence[str] = (),
    ) -> "Scorer":
        binding = bind(model, schema)
        binding = binding.with_columns(schema, always_kept, "--partition")
        for output in outputs:
            binding = binding.with_columns(schema, output.columns, "An option")
        names = schema.arrow.names if keep_columns is None else [*keep_columns, *always_kept]
        kept = list(dict.fromkeys(_top_level(name, schema) for name in names))
        written = {fold(f.name) for output in outputs for f in output.fields}
        if clashes := [name for name in kept if fold(name) in written]:
            raise BayesError(
                f'The input has a column "{clashes[0]}", and so do the scores. '
                "Leave it out by naming the columns to keep with --keep-columns."
            )
        return cls(model, binding, pa.schema(map(schema.arrow.field, kept)), tuple(outputs))

    @property
    def roots(self) -> list[str]:
        return list(dict.fromkeys([*self.kept.names, *self.binding.roots()]))

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([*self.kept, *(f for output in self.outputs for f in output.fields)])

    def scored(
        self, batches: Iterable[pa.RecordBatch], task: TaskResult
    ) -> Iterator[tuple[pa.RecordBatch, Scored]]:
        # Fewer rows at once where classes are many, to bound the memory.
        step = max(2**21 // len(self.model.classes), 1024)
        for records in batches:
            for start in range(0, records.num_rows, step):
                part = records.slice(start, step)
                yield part, Scored(self.model, Batch(part, self.binding), task)

    def scores(
        self, batches: Iterable[pa.RecordBatch], task: TaskResult
    ) -> Iterator[pa.RecordBatch]:
        """Strings may be dictionaries. Once these have been read, the task has their counts."""
        for records, scored in self.scored(batches, task):
            arrays = [records.column(name) for name in self.kept.names]
            arrays += [array for output in self.outputs for array in output.arrays(scored)]
            if self.count:
                counts = self.count(scored)
                task.counts = counts if task.counts is None else task.counts.merge(counts)
            yield pa.RecordBatch.from_arrays(arrays, self.schema.names)


def _top_level(name: str, schema: Schema) -> str:
    if schema.arrow.get_field_index(name) >= 0:
        return name
    for candidate in schema.arrow.names:
        if fold(candidate) == fold(name):
            return candidate
    raise BayesError(
        f'--keep-columns names "{name}", which is not a top-level column of the input. '
        + suggest(name, schema.arrow.names)
    )
