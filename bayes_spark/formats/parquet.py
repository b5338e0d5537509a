"""Reads Parquet row groups with pyarrow, as Spark would, and shares them out among tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSystem

from bayes_spark.features.batch import batch_rows
from bayes_spark.features.schema import kind_of

#: Strings that take less room than this are stored as a dictionary, and are read as one.
_DICTIONARY_BYTES_PER_ROW = 4


@dataclass(frozen=True)
class Piece:
    """Some row groups of a file, and the values of its partition columns."""

    path: str
    row_groups: tuple[int, ...]
    partition: dict[str, Any]


def read_piece(files: FileSystem, piece: Piece, wanted: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Batches with the wanted names and types, though strings may be dictionaries."""
    stored = [name for name in wanted.names if name not in piece.partition]
    with files.open_input_file(piece.path) as file:
        footer = pq.read_metadata(file)
        parquet = pq.ParquetFile(
            file,
            metadata=footer,
            read_dictionary=_repetitive(footer, piece.row_groups[0], wanted),
            coerce_int96_timestamp_unit="us",
            pre_buffer=files.type_name != "local",
        )
        for group in piece.row_groups:
            size = _batch_size(footer.row_group(group), len(wanted))
            for batch in parquet.iter_batches(size, [group], stored, use_threads=False):
                arrays = [_column(batch, field, piece.partition) for field in wanted]
                yield pa.RecordBatch.from_arrays(arrays, wanted.names) if arrays else batch


def _repetitive(footer: pq.FileMetaData, group: int, wanted: pa.Schema) -> list[str]:
    strings = {field.name for field in wanted if field.type == pa.string()}
    chunks = map(footer.row_group(group).column, range(footer.num_columns))
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.path_in_schema in strings
        and chunk.has_dictionary_page
        and chunk.total_uncompressed_size < _DICTIONARY_BYTES_PER_ROW * chunk.num_values
    ]


def _batch_size(group: pq.RowGroupMetaData, columns: int) -> int:
    """Equal batches, of fewer rows where rows are long."""
    count = max(-(-group.num_rows // batch_rows(columns)), -(-group.total_byte_size // 2**26), 1)
    return max(-(-group.num_rows // count), 1)


def _column(batch: pa.RecordBatch, field: pa.Field, partition: dict[str, Any]) -> pa.Array:
    if field.name in partition:
        one = pa.array([partition[field.name]], field.type)
        return one.take(np.zeros(batch.num_rows, np.int32))
    array = batch.column(field.name)
    stays = pa.types.is_dictionary(array.type) and field.type == pa.string()
    return array if stays or array.type == field.type else array.cast(field.type)


def share_out(groups: Sequence[tuple[Piece, int]], tasks: int) -> list[list[Piece]]:
    """Row groups, each with its size, in at most `tasks` runs of about equal size."""
    sizes = np.array([size for _, size in groups], np.float64)
    middles = (np.cumsum(sizes) - sizes / 2) / max(sizes.sum(), 1)
    shares: dict[int, list[Piece]] = {}
    for (piece, _), middle in zip(groups, middles, strict=True):
        share = shares.setdefault(int(middle * tasks), [])
        if share and share[-1].path == piece.path:
            piece = Piece(piece.path, share.pop().row_groups + piece.row_groups, piece.partition)
        share.append(piece)
    return list(shares.values())


_LEGACY_KEYS = (b"org.apache.spark.legacyDateTime", b"org.apache.spark.legacyINT96")


@dataclass
class FooterCheck:
    """Most files are laid out as the one before, and so need no check of their own."""

    wanted: pa.Schema
    rebases_dates: bool
    _passed: tuple[pq.ParquetSchema, dict[bytes, bytes]] | None = None

    def disagreement(self, footer: pq.FileMetaData) -> str | None:
        """How the two might differ on the wanted columns, if they might."""
        # `footer.schema` would tie the two in a cycle, and thousands would await the collector.
        schema, notes = pq.ParquetSchema(footer), footer.metadata or {}
        if (passed := self._passed) and notes == passed[1] and schema.equals(passed[0]):
            return None
        problem = self._check(schema.to_arrow_schema(), notes)
        if problem is None:
            self._passed = schema, notes
        return problem

    def _check(self, schema: pa.Schema, notes: dict[bytes, bytes]) -> str | None:
        by_name: dict[str, list[pa.Field]] = {}
        for field in schema:
            by_name.setdefault(field.name.lower(), []).append(field)
        is_old_spark = notes.get(b"org.apache.spark.version", b"9") < b"3.1"
        is_legacy = self.rebases_dates or is_old_spark or any(key in notes for key in _LEGACY_KEYS)
        for field in self.wanted:
            found = by_name.get(field.name.lower(), [])
            if [f.name for f in found] != [field.name]:
                return f'a file lacks "{field.name}", or spells it otherwise'
            if not _reads_alike(found[0].type, field.type):
                return f'a file stores "{field.name}" as {found[0].type}'
            if is_legacy and any(word in str(field.type) for word in ("date32", "timestamp")):
                return f'"{field.name}" may be in the legacy calendar'
        return None


def _reads_alike(found: pa.DataType, wanted: pa.DataType) -> bool:
    if pa.types.is_dictionary(found):
        found = found.value_type
    kind = kind_of(wanted)
    if kind_of(found) != kind:
        return False
    if pa.types.is_struct(found) and pa.types.is_struct(wanted):
        same_names = [f.name for f in found] == [f.name for f in wanted]
        children = zip(found, wanted, strict=False)
        return same_names and all(_reads_alike(a.type, b.type) for a, b in children)
    if kind == "list":
        return _reads_alike(found.value_type, wanted.value_type)
    return kind in ("string", "timestamp") or found == wanted
