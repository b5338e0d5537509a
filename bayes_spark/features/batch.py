"""A batch of rows under the model's column names, converted and encoded at most once."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Feature
from bayes_spark.features.schema import NUMBERS, Field, Kind, Schema
from bayes_spark.features.spellings import Spellings
from bayes_spark.features.values import conform, converts, misfit, numbers
from bayes_spark.limits import MAX_COLUMNS

BATCH_ROWS = 2**18
_BATCH_CELLS = 2**24
_CHUNK_CELLS = 2**17


@dataclass(frozen=True)
class Binding:
    """Where each wanted column is in one input, and the kind that it is read as.

    `spellings` are the values that a model knows, for the text columns that it governs.
    """

    fields: Mapping[str, Field]
    kinds: Mapping[str, Kind]
    spellings: Mapping[str, Spellings] = field(default_factory=dict)

    @classmethod
    def of(cls, schema: Schema, kinds: Mapping[str, Kind] | None = None) -> "Binding":
        """Find a model's columns in an input, or refuse, listing every one that does not fit."""
        if kinds is None:
            return cls(schema.fields, {name: f.kind for name, f in schema.fields.items()})
        if len(kinds) > MAX_COLUMNS:
            raise BayesError(
                f"There are {len(kinds):,} columns to read, and the limit is {MAX_COLUMNS:,}. "
                "Choose fewer with --features or --ignore."
            )
        fields, faults = {}, []
        for name, kind in kinds.items():
            found = schema.find(name)
            if found is None:
                faults.append(f'Column "{name}" is not in the input.')
            elif not converts(found.kind, kind):
                faults.append(f"{misfit(name, kind, found.kind)}.")
            else:
                fields[name] = found
        if faults:
            raise BayesError("\n".join([*faults, "Add or cast these columns, or train again."]))
        return cls(fields, kinds)

    def with_columns(self, schema: Schema, names: Iterable[str], named_by: str) -> "Binding":
        """Also bind columns that the model does not know, as the kinds that they are."""
        added = {n: schema.require(n, named_by) for n in names if n not in self.fields}
        kinds = {name: found.kind for name, found in added.items()}
        return replace(self, fields={**self.fields, **added}, kinds={**self.kinds, **kinds})

    def roots(self, names: Iterable[str] | None = None) -> list[str]:
        """The input's top-level columns that hold the named ones."""
        wanted = self.fields if names is None else names
        return list(dict.fromkeys(self.fields[name].path[0] for name in wanted))


class Batch:
    """Rows of an input. A batch taken from another shares its conversions and codes."""

    def __init__(self, records: pa.RecordBatch, binding: Binding) -> None:
        self.binding = binding
        self._records = records
        self._size = records.num_rows
        self._origin: tuple[Batch, Any] | None = None
        self._memo: dict[object, Any] = {}

    def __len__(self) -> int:
        return self._size

    def take(self, rows: np.ndarray | slice) -> "Batch":
        """Some of the rows, by index or by slice."""
        part = Batch(self._records, self.binding)
        part._size = len(range(self._size)[rows]) if isinstance(rows, slice) else len(rows)
        part._origin = self, rows
        return part

    def chunks(self, width: int) -> Iterator[tuple[slice, "Batch"]]:
        """Runs of rows so short that arrays with `width` numbers for each row stay in cache."""
        step = max(_CHUNK_CELLS // width, 2048)
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            yield rows, self.take(rows)

    def raw(self, name: str) -> pa.Array:
        """The column as the input has it."""
        return self.derive(("raw", name), lambda batch: batch._extract(name))

    def column(self, name: str) -> pa.Array:
        """The column in the type of its kind; strings may be a dictionary."""
        return self.derive(("column", name), lambda batch: batch._column(name))

    def numbers(self, name: str) -> np.ndarray:
        """The column as doubles, NaN where missing."""
        return self.derive(("numbers", name), lambda batch: batch._numbers(name))

    def codes(self, feature: Feature) -> np.ndarray:
        return self.derive(feature, feature.encode)

    def derive(self, key: object, compute: Callable[["Batch"], Any]) -> Any:
        """An Arrow or NumPy array with one entry per row, computed once for all related batches."""
        if key not in self._memo:
            if self._origin is None:
                self._memo[key] = compute(self)
            else:
                parent, rows = self._origin
                whole = parent.derive(key, compute)
                plain = isinstance(rows, slice) or isinstance(whole, np.ndarray)
                self._memo[key] = whole[rows] if plain else whole.take(rows)
        return self._memo[key]

    def _column(self, name: str) -> pa.Array:
        array = conform(self.raw(name), self.binding.kinds[name], name)
        spellings = self.binding.spellings.get(name)
        return spellings.respell(array) if spellings else array

    def _numbers(self, name: str) -> np.ndarray:
        array, kind = self.raw(name), self.binding.kinds[name]
        if array.type != pa.float64():
            # A column of whole numbers in training may hold fractions now.
            array = conform(array, "float" if kind in NUMBERS else kind, name)
        return numbers(array)

    def _extract(self, name: str) -> pa.Array:
        root, *within = self.binding.fields[name].path
        array = self._records.column(root)
        for part in within:
            array = pc.struct_field(array, [part])
        return array


def batch_rows(columns: int) -> int:
    """Rows per batch: enough to make Python's overhead small, fewer where the table is wide."""
    return max(1024, min(BATCH_ROWS, _BATCH_CELLS // max(columns, 1)))


def rebatch(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows in order: small batches joined, large ones split, empty ones dropped."""
    _reuse_freed_memory()
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        target = batch_rows(batch.num_columns)
        for start in range(0, batch.num_rows, target):
            piece = batch.slice(start, target)
            if held and (rows + len(piece) > target or not piece.schema.equals(held[0].schema)):
                yield from _joined(held)
                held, rows, size = [], 0, 0
            held.append(piece)
            rows, size = rows + len(piece), size + piece.nbytes
            if 2 * rows > target or size > 8 * _BATCH_CELLS:
                yield from _joined(held)
                held, rows, size = [], 0, 0
    yield from _joined(held)


@cache
def _reuse_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, and each batch's arrays then fault their
    pages in again. It stops for blocks up to the largest that it has seen freed, at most 32 MB."""
    np.empty(31 * 2**20, np.uint8)


def _joined(batches: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    if len(batches) < 2 or not batches[0].num_columns:
        return batches
    return pa.Table.from_batches(batches).combine_chunks().to_batches()
