"""Plans a scan of Parquet or ORC files from their footers, which may differ from day to day."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Protocol

import pyarrow as pa

from bayes_spark.engine.runner import Gap
from bayes_spark.features.schema import Kind, fold, own_zone
from bayes_spark.features.zones import with_own_zone
from bayes_spark.formats.listing import Partitions
from bayes_spark.formats.scan import Format, NotDirect, Opened, Piece, Planned, Route, Scan, shown
from bayes_spark.formats.types import (
    holds,
    joined_fields,
    spark_lacks,
    table_type,
    type_for,
    within,
)

_THREADS = 16
_FIELD_ID = b"PARQUET:field_id"


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of a file. Spark knows more about the `annotated` ones than their Arrow type."""

    schema: pa.Schema
    doubts: Mapping[str, str]
    annotated: frozenset[str]


class Columnar(Format, Protocol):
    def describe(self, file: pa.NativeFile) -> tuple[Layout, tuple[int, ...]]:
        """The file's layout, and the bytes in each of its parts."""


class BadFooter(NotDirect):
    """Spark may yet read the file, as it does an encrypted one."""

    def __init__(self, uri: str, cause: str) -> None:
        super().__init__(uri, cause)
        self.uri, self.cause = uri, cause

    def __str__(self) -> str:
        return f"pyarrow cannot read {shown(self.uri)}"


#: Files by their layout.
Footers = dict[Layout, list[Piece]]
_Found = tuple[Layout, tuple[int, ...]] | NotDirect


def read_footers(format: Columnar, route: Route, pieces: Sequence[Piece]) -> Footers:
    whole = [replace(piece, parts=(1,)) for piece in pieces]
    if route.is_worth_tasks(pieces):
        shares: Iterable[dict[str, _Found]] = route.visit(whole, partial(_describe, format))
    else:
        with ThreadPoolExecutor(_THREADS) as pool:
            shares = list(pool.map(partial(_describe_here, format, route), whole))
    found = {uri: described for share in shares for uri, described in share.items()}
    footers: Footers = {}
    alike: dict[object, Layout] = {}
    first_alike: dict[Layout, Layout] = {}
    for piece in pieces:
        if isinstance(described := found[piece.uri], NotDirect):
            raise described
        layout, parts = described
        if layout not in first_alike:
            key = layout.schema.remove_metadata().serialize().to_pybytes(), *layout.doubts
            first_alike[layout] = alike.setdefault(key, layout)
        footers.setdefault(first_alike[layout], []).append(replace(piece, parts=parts))
    return footers


def _describe_here(format: Columnar, route: Route, piece: Piece) -> dict[str, _Found]:
    try:
        with route.open(piece) as file:
            return _describe(format, iter([(piece, file)]))
    except OSError as error:
        return {piece.uri: BadFooter(piece.uri, str(error))}


def _describe(format: Columnar, opened: Opened) -> dict[str, _Found]:
    """A refusal is returned, since Spark would retry a task that raised it."""
    found: dict[str, _Found] = {}
    for piece, file in opened:
        try:
            found[piece.uri] = format.describe(file)
        except (OSError, ValueError, pa.ArrowException) as error:
            found[piece.uri] = BadFooter(piece.uri, str(error))
        except NotDirect as reason:
            found[piece.uri] = reason
    return found


def _table_schema(
    chosen: Sequence[Layout], ends: Sequence[Layout], keys: pa.Schema, expected: Mapping[str, Kind]
) -> pa.Schema:
    """The columns of the table's first and last files and of those chosen, whose types count."""

    def union(layouts: Sequence[Layout]) -> list[pa.Field]:
        each = ([pa.field(f.name, table_type(f.type)) for f in one.schema] for one in layouts)
        return reduce(joined_fields, each, [])

    types = {fold(column.name): column.type for column in [*union([*chosen, *ends]), *keys]}
    kinds = {fold(name): kind for name, kind in expected.items()}
    fields = []
    for column in joined_fields(union([*ends, *chosen]), list(keys)):
        dtype, kind = types[fold(column.name)], kinds.get(fold(column.name))
        if pa.types.is_duration(dtype) and expected and kind in (None, "integer"):
            dtype = pa.int64()  # As Spark reads it.
        fields.append(column.with_type(type_for(kind) if pa.types.is_null(dtype) else dtype))
    # A table's instants are all in UTC, and the latest file may know their own zone.
    zones = {fold(f.name): own_zone(f) for one in [*ends, *chosen] for f in one.schema}
    fields = [with_own_zone(f, zones.get(fold(f.name), "")) for f in fields]
    return pa.schema(fields, next((one.schema.metadata for one in [*chosen, *ends]), None))


def plan_scan(
    format: Columnar,
    footers: Footers,
    schema: pa.Schema,
    stored_as: Mapping[str, str | int] | None = None,
    defaults: Collection[str] = (),
) -> Planned:
    """`stored_as` is each column's name or id in the files, where a table format maps them.

    The columns in `defaults` are not null in a file that lacks them.
    """
    pieces: list[Piece] = []
    doubts: dict[str, str] = {}
    lacking: dict[str, list[Piece]] = {}
    converted = set()
    for layout, files in footers.items():
        columns, where, keys = {}, shown(files[0].uri), set(map(fold, files[0].partition))
        by_key = _by_name_and_id(layout.schema)
        for name, wanted in zip(schema.names, map(table_type, schema.types), strict=True):
            if fold(name) in keys:
                continue
            key = (stored_as or {}).get(name, name)
            found = by_key.get(fold(key) if isinstance(key, str) else key, [])
            if isinstance(key, int) and not any(isinstance(other, int) for other in by_key):
                doubts[name] = f"{where} has no ids for its columns"
            elif stored_as and any(map(pa.types.is_struct, within(wanted))):
                doubts[name] = f'the fields within "{name}" may have been renamed'
            elif not found and name in defaults:
                doubts[name] = f'{where} lacks "{name}", which has a default'
            else:
                for leaf in _absent(name, wanted, table_type(found[0].type) if found else None):
                    lacking.setdefault(leaf, []).extend(files)
                if found and (doubt := _doubt(name, wanted, found, layout, where)):
                    doubts[name] = doubt
                elif found:
                    columns[name], stored = found[0].name, found[0].type
                    if spark_lacks(stored) or not holds(wanted, table_type(stored), exactly=True):
                        converted.add(name)
        if any(map(pa.types.is_union, within(pa.struct(layout.schema)))):
            converted.update(columns)  # Spark reads no column of such a file.
        pieces += [replace(piece, columns=columns) for piece in files]
    gaps = {name: Gap(len(own), len(pieces), shown(own[0].uri)) for name, own in lacking.items()}
    scan = Scan(schema, sorted(pieces, key=lambda piece: piece.uri), format, doubts)
    return Planned(scan, gaps, frozenset(converted))


def _doubt(
    name: str, wanted: pa.DataType, found: Sequence[pa.Field], layout: Layout, where: str
) -> str | None:
    own = table_type(found[0].type)
    if len(found) > 1:
        return f'{where} has several columns named "{name}"'
    if not holds(wanted, own) and not (pa.types.is_duration(own) and wanted == pa.int64()):
        return f'"{name}" is {own} in {where}, and {wanted} in another file'
    return layout.doubts.get(found[0].name)


def _by_name_and_id(schema: pa.Schema) -> dict[str | int, list[pa.Field]]:
    found: dict[str | int, list[pa.Field]] = {}
    for column in schema:
        found.setdefault(fold(column.name), []).append(column)
        if (number := int((column.metadata or {}).get(_FIELD_ID, -1))) >= 0:
            found.setdefault(number, []).append(column)
    return found


def _absent(name: str, wanted: pa.DataType, found: pa.DataType | None) -> Iterator[str]:
    """The column, and the fields within it, as far as a file lacks them."""
    if found is None:
        yield name
    if pa.types.is_struct(wanted) and (found is None or pa.types.is_struct(found)):
        own = {fold(child.name): child.type for child in found or ()}
        for child in wanted:
            yield from _absent(f"{name}.{child.name}", child.type, own.get(fold(child.name)))


def read_folder(
    format: Columnar, route: Route, parts: Partitions, expected: Mapping[str, Kind]
) -> tuple[pa.Schema, Footers, Footers]:
    """A folder's schema, and the footers of its chosen files and of its first and last."""
    chosen = read_footers(format, route, parts.filled())
    ends: Footers = {}
    for end in parts.ends:
        try:
            ends |= read_footers(format, route, [end])
        except NotDirect:  # A bad day blocks no other.
            if not (chosen or ends) and end is parts.ends[-1]:
                raise
    return _table_schema(list(chosen), list(ends), parts.keys, expected), chosen, ends
