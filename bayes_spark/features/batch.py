"""A batch of rows under the model's column names, converted and encoded at most once."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.notation import at_width, combined, read_as
from bayes_spark.features.schema import (
    NUMBERS,
    Column,
    Field,
    Kind,
    Notation,
    Schema,
    fold,
    holds_instants,
    kind_of,
    source_of,
    value_type,
)
from bayes_spark.features.spellings import Spellings
from bayes_spark.features.values import (
    TYPES,
    as_dictionary,
    conform,
    converts,
    is_unsigned_64,
    misfit,
    numbers,
    plain,
)
from bayes_spark.features.zones import UTC, instants_of
from bayes_spark.limits import MAX_COLUMNS

BATCH_ROWS = 2**18
_BATCH_CELLS = 2**24
_CHUNK_CELLS = 2**17
_AS_IT_STANDS = Notation()


@dataclass(frozen=True)
class Binding:
    """Where each wanted column is in one input, and the kind that it is read as.

    `spellings` are the values that a model knows, for the columns that it governs.
    """

    fields: Mapping[str, Field]
    kinds: Mapping[str, Kind]
    spellings: Mapping[str, Spellings] = field(default_factory=dict)
    notations: Mapping[str, Notation] = field(default_factory=dict)
    #: The session's time zone.
    zone: str = UTC

    @classmethod
    def of(
        cls,
        schema: Schema,
        kinds: Mapping[str, Kind] | None = None,
        columns: Iterable[Column] = (),
        known: Mapping[str, pa.Array] | None = None,
    ) -> "Binding":
        """Find a model's columns in an input, or refuse, listing every one that does not fit.

        `columns` say how each was written in training, and `known` holds their values there.
        """
        if kinds is None:
            return cls(
                schema.fields, {n: f.kind for n, f in schema.fields.items()}, zone=schema.zone
            )
        if len(kinds) > MAX_COLUMNS:
            raise BayesError(
                f"There are {len(kinds):,} columns to read, and the limit is {MAX_COLUMNS:,}. "
                "Choose fewer with --features or --ignore."
            )
        stored, known = {column.name: column for column in columns}, known or {}
        kinds, fields, spellings, notations, faults = dict(kinds), {}, {}, {}, []
        for name in kinds:
            column = stored.get(name)
            notation = combined(
                column.notation if column else None, schema.notation(name), known.get(name)
            )
            if column and (notation.source or notation.presence):
                kinds[name] = column.kind
            if name in known and (kinds[name] == "string" or known[name].type == pa.float64()):
                spellings[name] = Spellings(known[name])
            found = schema.find(name)
            if found is None or (fold(found.name) != fold(name) and found.name in stored):
                faults.append(f'Column "{name}" is not in the input.')
            elif why := _misfit(
                name, found, kinds[name], spellings.get(name), notation, bool(column)
            ):
                faults.append(f"{why}.")
            else:
                fields[name], notations[name] = found, at_width(notation, found.type)
        if faults:
            # Only its values can show that text does not fit, so it may be the next fault.
            texts = [n for n, f in fields.items() if f.kind == "string" != kinds[n]]
            faults += [
                f"{misfit(n, kinds[n], 'string')}." for n in texts if not notations[n].source
            ]
            raise BayesError("\n".join([*faults, "Add or cast these columns, or train again."]))
        return cls(fields, kinds, spellings, notations, schema.zone)

    def reading(self, columns: Iterable[Column]) -> "Binding":
        """The same input, with these columns read as training has found them to be."""
        kinds = {column.name: column.kind for column in columns}
        notations = {column.name: column.notation or _AS_IT_STANDS for column in columns}
        return replace(
            self, kinds={**self.kinds, **kinds}, notations={**self.notations, **notations}
        )

    def with_columns(self, schema: Schema, names: Iterable[str], named_by: str) -> "Binding":
        """Also bind columns that the model does not know, as the kinds that they are."""
        added = {n: schema.require(n, named_by) for n in names if n not in self.fields}
        kinds = {name: found.kind for name, found in added.items()}
        return replace(self, fields={**self.fields, **added}, kinds={**self.kinds, **kinds})

    def notation(self, name: str) -> Notation:
        notation, found = self.notations.get(name, _AS_IT_STANDS), self.fields[name]
        if notation.zone or not holds_instants(found.type):
            return notation
        return replace(notation, zone=found.zone or self.zone)

    def roots(self, names: Iterable[str] | None = None) -> list[str]:
        """The input's top-level columns that hold the named ones."""
        wanted = self.fields if names is None else names
        return list(dict.fromkeys(self.fields[name].path[0] for name in wanted))


def _misfit(
    name: str,
    found: Field,
    kind: Kind,
    known: Spellings | None,
    notation: Notation,
    is_trained: bool,
) -> str:
    """Why the field cannot be read as this kind, if its type alone shows that."""
    source = source_of(found.type)
    if is_trained and source in ("duration", "time") and source != notation.source:
        return misfit(name, notation.source or kind, source)  # its unit could be any
    may_be_empty = found.kind == "float" and kind in TYPES
    if converts(found.kind, kind) or may_be_empty or notation.presence:
        return ""
    if kind == "string" and is_unsigned_64(found.type):
        return ""
    return (
        ""
        if kind == "string" and known and known.spell(found.kind)
        else misfit(name, kind, found.kind)
    )


class Encoder(Protocol):
    """What a batch needs of a feature."""

    @property
    def column(self) -> str: ...

    @property
    def size(self) -> int: ...

    def encode(self, batch: "Batch") -> np.ndarray:
        """Unsigned codes, (rows,). Call `batch.codes(feature)`, which remembers them."""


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

    def reading(self, columns: tuple[Column, ...]) -> "Batch":
        """The same rows under `Binding.reading`."""
        if columns not in self._memo:
            if self._origin is None:
                self._memo[columns] = Batch(self._records, self.binding.reading(columns))
            else:
                parent, rows = self._origin
                self._memo[columns] = parent.reading(columns).take(rows)
        return self._memo[columns]

    def chunks(self, width: int) -> Iterator[tuple[slice, "Batch"]]:
        """Runs of rows so short that arrays with `width` numbers for each row stay in cache."""
        step = max(_CHUNK_CELLS // width, 2048)
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            yield rows, self.take(rows)

    def raw(self, name: str) -> pa.Array:
        """The column with the values that the input has."""
        return self.derive(("raw", name), lambda batch: batch._extract(name))

    def column(self, name: str) -> pa.Array:
        """The column in the type of its kind; strings may be a dictionary."""
        return self.derive(("column", name), lambda batch: batch._column(name))

    def numbers(self, name: str) -> np.ndarray:
        """The column as doubles, NaN where missing: see `values.numbers`."""
        return self.derive(("numbers", name), lambda batch: batch._numbers(name))

    def instants(self, name: str) -> pa.Array:
        """A column of timestamps in UTC, where `column` has what its clocks showed."""
        return self.derive(("instants", name), lambda batch: batch._instants(name))

    def key(self, name: str) -> pa.Array:
        """The column as it names a partition. Clocks that go back show one hour for two."""
        is_zoned = self.binding.notations.get(name, _AS_IT_STANDS).zone
        is_time = self.binding.kinds[name] == "timestamp"
        return self.instants(name) if is_zoned and is_time else self.column(name)

    def codes(self, feature: Encoder) -> np.ndarray:
        found = self.binding.fields.get(feature.column)
        if found and found.absent:
            return np.zeros(len(self), np.min_scalar_type(feature.size))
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
        array, kind = self.raw(name), self.binding.kinds[name]
        notation = self.binding.notation(name)
        spellings, found = self.binding.spellings.get(name), kind_of(array.type)
        if kind == "string" and is_unsigned_64(array.type):
            array = array.cast(value_type(array.type)).cast(pa.string())
        elif spellings and kind == "string" != found and spellings.spell(found):
            array = spellings.as_text(conform(array, found, name))
        array = read_as(as_dictionary(array) if kind == "string" else array, kind, name, notation)
        return spellings.respell(array) if spellings else array

    def _numbers(self, name: str) -> np.ndarray:
        array, kind = self.raw(name), self.binding.kinds[name]
        notation = self.binding.notation(name)
        if array.type != pa.float64() or notation.null_values or kind not in NUMBERS:
            # A column of whole numbers in training may hold fractions now.
            array = read_as(array, "float" if kind in NUMBERS else kind, name, notation)
        return numbers(array)

    def _instants(self, name: str) -> pa.Array:
        array, notation = self.raw(name), self.binding.notations.get(name, _AS_IT_STANDS)
        in_utc = read_as(array, "timestamp", name, replace(notation, zone=UTC))
        if notation.zone in ("", UTC) or holds_instants(array.type):
            return in_utc
        elsewhere = read_as(array, "timestamp", name, replace(notation, zone="+01:00"))
        names_no_zone = pc.equal(in_utc, elsewhere)
        return pc.if_else(names_no_zone, instants_of(in_utc, notation.zone), in_utc)

    def _extract(self, name: str) -> pa.Array:
        root, *within = self.binding.fields[name].path
        array = self._records.column(root)
        for part in within:
            array = pc.struct_field(plain(array), [part])
        return plain(array)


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
