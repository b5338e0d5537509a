"""Plans a scan of Parquet or ORC files from their footers, which may differ from day to day."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Protocol

import pyarrow as pa

from bayes_spark.engine.runner import Gap
from bayes_spark.features.schema import fold
from bayes_spark.formats.scan import (
    Declined,
    Format,
    Layout,
    Opened,
    Piece,
    Route,
    Scan,
    unreadable,
)
from bayes_spark.formats.types import holds, spark_lacks, table_type, within
from bayes_spark.storage.files import shown

_THREADS = 16
_FIELD_ID = b"PARQUET:field_id"

_Described = tuple[Layout, tuple[int, ...]] | Declined
#: Files by their layout.
Footers = dict[Layout, list[Piece]]


class Columnar(Format, Protocol):
    def describe(self, file: pa.NativeFile) -> _Described:
        """The file's layout, and the bytes in each of its parts."""


def read_footers(format: Columnar, route: Route, pieces: Sequence[Piece]) -> Footers | Declined:
    def in_task(opened: Opened) -> dict[str, _Described]:
        return {piece.uri: _describe(format, piece, file) for piece, file in opened}

    def on_driver(piece: Piece) -> _Described:
        try:
            file = route.open(piece)
        except Exception as error:
            return _unread(piece, error)
        with file:
            return _describe(format, piece, file)

    if route.is_worth_tasks(pieces):
        shares = route.visit([replace(piece, parts=(1,)) for piece in pieces], in_task)
        by_uri = {uri: described for share in shares for uri, described in share.items()}
        found = [by_uri[piece.uri] for piece in pieces]
    else:
        with ThreadPoolExecutor(_THREADS) as pool:
            found = list(pool.map(on_driver, pieces))
    footers: Footers = {}
    alike: dict[object, Layout] = {}
    for piece, described in zip(pieces, found, strict=True):
        if isinstance(described, Declined):
            return described
        layout = alike.setdefault(described[0].key, described[0])
        footers.setdefault(layout, []).append(replace(piece, parts=described[1]))
    return footers


def _describe(format: Columnar, piece: Piece, file: pa.NativeFile) -> _Described:
    try:
        return format.describe(file)
    except Exception as error:
        return _unread(piece, error)


def _unread(piece: Piece, error: Exception) -> Declined:
    """Spark may yet read the file: it may be encrypted, or need other credentials."""
    damage = None if "encrypt" in str(error).lower() else unreadable(piece.uri, str(error))
    return Declined(f"pyarrow cannot read {shown(piece.uri)}", damage)


def plan_scan(
    format: Columnar,
    footers: Footers,
    schema: pa.Schema,
    stored_as: Mapping[str, str | int] | None = None,
    defaults: Collection[str] = (),
) -> Scan:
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
    pieces.sort(key=lambda piece: piece.uri)
    return Scan(schema, pieces, format, gaps, doubts, frozenset(converted))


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
