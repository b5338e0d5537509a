"""The scan plan: which parts of which files hold a table's rows. Either engine reads it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby
from math import ceil
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from pyarrow.fs import FileSystem

from bayes_spark.engine.runner import Gap
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import rebatch
from bayes_spark.features.schema import Notation
from bayes_spark.formats.types import conformed
from bayes_spark.storage.arrow_files import arrow_path
from bayes_spark.storage.files import shown

T = TypeVar("T")

_BYTES_PER_TASK = 2**28


@dataclass(frozen=True)
class Declined:
    """Why a route might not give the rows that Spark would. The planner then takes the next."""

    reason: str
    #: What to tell the user, if the cause is a damaged file and Spark is not there to try it.
    damage: BayesError | None = None


@dataclass(frozen=True)
class Piece:
    """A file, or some neighbouring parts of it: row groups, stripes or runs of lines."""

    uri: str
    size: int
    #: The values of the partition columns.
    partition: Mapping[str, Any] = field(default_factory=dict)
    #: The file's name for each of the table's columns that it has.
    columns: Mapping[str, str] = field(default_factory=dict)
    #: The bytes in each part that can be read alone, and 0 for a part with no rows to read.
    parts: tuple[int, ...] = ()
    #: The parts to read. None is all.
    span: range | None = None
    #: Which rows are to be read: see `mask_of`. None is all.
    mask: bytes | None = None

    @property
    def chosen_parts(self) -> list[int]:
        return [part for part in self.span or range(len(self.parts)) if self.parts[part]]


#: Pieces, each with its file, which is open until the next is taken.
Opened: TypeAlias = Iterator[tuple[Piece, Any]]


class Format(Protocol):
    def read(self, piece: Piece, file: Any, wanted: pa.Schema) -> Iterator[pa.RecordBatch]:
        """The piece's rows, with the wanted columns that the file has, under the table's names."""


class Route(Protocol):
    """How tasks come by the files' bytes."""

    def open(self, piece: Piece) -> pa.NativeFile:
        """The file, on the driver."""

    def visit(self, pieces: Sequence[Piece], work: Callable[[Opened], T]) -> Iterable[T]:
        """What `work` makes of each task's share of the pieces."""

    def is_worth_tasks(self, pieces: Sequence[Piece]) -> bool:
        """Whether tasks would read these files' footers sooner than the driver."""


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of a file. Spark knows more about the `annotated` ones than their Arrow type."""

    schema: pa.Schema
    doubts: Mapping[str, str]
    annotated: frozenset[str]

    @cached_property
    def key(self) -> object:
        """Equal for files that are read alike. Schemas compare without their fields' ids."""
        return self.schema.remove_metadata().serialize().to_pybytes(), *self.doubts


@dataclass(frozen=True)
class Scan:
    schema: pa.Schema
    pieces: Sequence[Piece]
    format: Format
    gaps: dict[str, Gap]
    #: By column, why pyarrow might not give it the values that Spark would.
    doubts: Mapping[str, str] = field(default_factory=dict)
    #: The columns that pyarrow can read from every file, and Spark may not.
    converted: frozenset[str] = frozenset()
    #: A file of each layout, where the files have footers.
    layouts: Mapping[Layout, str] = field(default_factory=dict)
    #: How the columns are written, where the files hold text.
    notations: Mapping[str, Notation] = field(default_factory=dict)
    #: What a model or a summary is to record of the planning.
    origin: Mapping[str, Any] = field(default_factory=dict)

    def doubting(self, doubts: Mapping[str, str]) -> "Scan":
        return replace(self, doubts={**doubts, **self.doubts})

    def reader(self, wanted: pa.Schema) -> Callable[[Opened], Iterator[pa.RecordBatch]]:
        """Gives batches of these names and types, though strings may be dictionaries."""
        return partial(_read, self.format, wanted)


def _read(format: Format, wanted: pa.Schema, opened: Opened) -> Iterator[pa.RecordBatch]:
    def stored(alike: Opened) -> Iterator[pa.RecordBatch]:
        for piece, file in alike:
            with naming(piece):
                yield from format.read(piece, file, wanted)

    fields = list(zip(wanted.names, wanted.types, strict=True))
    # Small files of one partition are joined first, and then converted once.
    by_partition = groupby(opened, lambda pair: pair[0].partition)
    return rebatch(
        conformed(batch, fields, partition)
        for partition, alike in by_partition
        for batch in rebatch(stored(alike))
    )


@contextmanager
def naming(piece: Piece) -> Iterator[None]:
    """A file that is damaged or gone is the user's to mend. A failing network is not."""
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        if isinstance(error, MemoryError) or "AWS Error" in str(error):
            raise
        raise unreadable(piece.uri, str(error)) from None


def unreadable(uri: str, cause: str) -> BayesError:
    said = " ".join(cause.split()).rstrip(".")
    return BayesError(f"{shown(uri)} cannot be read: {said}. Write or copy it again.")


def open_each(storage: FileSystem, pieces: Iterable[Piece]) -> Opened:
    for piece in pieces:
        with naming(piece):
            file = storage.open_input_file(arrow_path(piece.uri))
        with file:
            check_size(piece, file.size())
            yield piece, file


def check_size(piece: Piece, size: int) -> None:
    if size != piece.size:
        raise BayesError(f"{shown(piece.uri)} changed while it was being read. Run this again.")


def share_out(pieces: Sequence[Piece], cores: int) -> list[list[Piece]]:
    """The pieces in order, cut into runs of about equal size that fill whole waves of tasks."""
    parts = [(piece, part) for piece in pieces for part in piece.chosen_parts]
    sizes = np.array([piece.parts[part] for piece, part in parts], np.float64)
    tasks = max(ceil(sizes.sum() / _BYTES_PER_TASK / cores), 1) * cores
    middles = (np.cumsum(sizes) - sizes / 2) / max(sizes.sum(), 1)
    shares: dict[int, list[Piece]] = {}
    for (piece, part), middle in zip(parts, middles, strict=True):
        share = shares.setdefault(int(middle * tasks), [])
        if len(piece.parts) > 1:
            span = share.pop().span if share and share[-1].uri == piece.uri else None
            piece = replace(piece, span=range(span.start if span else part, part + 1))
        share.append(piece)
    return list(shares.values()) or [[]]
