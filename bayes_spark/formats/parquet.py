"""Reads Parquet row groups with pyarrow, as Spark would."""

import json
import zlib
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bayes_spark.features.batch import batch_rows
from bayes_spark.formats.scan import Layout, Piece
from bayes_spark.formats.types import INSTANT, within

#: Strings that take less room than this are stored as a dictionary, and are read as one.
_DICTIONARY_BYTES_PER_ROW = 4
#: Joining the dictionaries of shorter batches costs more than they save.
_FEWEST_DICTIONARY_ROWS = 4096
_SMALL_FILE_BYTES = 2**20
_LEGACY_KEYS = (b"org.apache.spark.legacyDateTime", b"org.apache.spark.legacyINT96")
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"


class Parquet:
    def __init__(self) -> None:
        self._last: tuple[pq.ParquetSchema, object, Layout] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Parquet, ()

    def describe(self, file: pa.NativeFile) -> tuple[Layout, tuple[int, ...]]:
        footer = _opened(file).metadata
        # `footer.schema` would tie the two in a cycle, and thousands would await the collector.
        schema, notes = pq.ParquetSchema(footer), footer.metadata or {}
        # Most files are laid out as the one before.
        if not (last := self._last) or notes != last[1] or not schema.equals(last[0]):
            self._last = last = schema, notes, _layout(schema, notes)
        groups = map(footer.row_group, range(footer.num_row_groups))
        return last[2], tuple(max(g.total_byte_size, 1) if g.num_rows else 0 for g in groups)

    def read(
        self, piece: Piece, file: pa.NativeFile, wanted: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        names = {piece.columns[name]: name for name in wanted.names if name in piece.columns}
        groups, is_small = piece.chosen_parts, piece.size <= _SMALL_FILE_BYTES
        source = pa.BufferReader(file.read_buffer()) if is_small else file
        reader = _opened(source)
        footer = reader.metadata
        repetitive = _repetitive(footer.row_group(groups[0]), names, wanted)
        is_remote = not is_small and piece.uri.startswith("s3")
        if repetitive or is_remote:
            reader = _opened(
                source, metadata=footer, read_dictionary=repetitive, pre_buffer=is_remote
            )
        leaves = [at for at, path in enumerate(reader.column_paths) if path[0] in names]
        starts = [0, *accumulate(footer.row_group(g).num_rows for g in range(groups[-1] + 1))]
        bits = None if piece.mask is None else pa.py_buffer(_bits(piece.mask, starts[-1]))
        is_renamed = any(own != name for own, name in names.items())
        for group in groups:
            size, start = _batch_size(footer.row_group(group), len(wanted)), starts[group]
            if bits is not None and not _rows(bits, start, starts[group + 1] - start).true_count:
                continue
            for batch in reader.iter_batches(size, [group], leaves, use_threads=False):
                if bits is not None:
                    batch, start = batch.filter(_rows(bits, start, len(batch))), start + len(batch)
                if is_renamed:
                    batch = pa.record_batch(batch.columns, [names[n] for n in batch.schema.names])
                yield batch


def _opened(file: pa.NativeFile, **options: Any) -> pq.ParquetReader:
    """`ParquetFile` would add to the cost of each small file, and take a dot for nesting."""
    reader = pq.ParquetReader()
    reader.open(file, coerce_int96_timestamp_unit="us", page_checksum_verification=True, **options)
    return reader


def mask_of(words: np.ndarray, bits: np.ndarray, *, leaves_out: bool = False) -> bytes:
    """Chooses the rows, or `leaves_out` the rows, whose bits are set in these words of 64 rows.

    It has a bit for each row, and is compressed. Its last byte stands for all later rows too.
    """
    dense = np.zeros(int(words.max(initial=0)) + 2, "<i8")
    np.bitwise_or.at(dense, words, bits)
    return zlib.compress((~dense if leaves_out else dense).tobytes(), 1)


def _bits(mask: bytes, rows: int) -> bytes:
    bits = zlib.decompress(mask)
    return bits.ljust(-(-rows // 8), bits[-1:])


def _rows(bits: pa.Buffer, start: int, rows: int) -> pa.BooleanArray:
    return pa.Array.from_buffers(pa.bool_(), rows, [None, bits], offset=start)


def _repetitive(group: pq.RowGroupMetaData, names: dict[str, str], wanted: pa.Schema) -> list[str]:
    if group.num_rows < _FEWEST_DICTIONARY_ROWS:
        return []
    strings = {own for own, name in names.items() if wanted.field(name).type == pa.string()}
    return [
        chunk.path_in_schema
        for chunk in map(group.column, range(group.num_columns))
        if chunk.path_in_schema in strings
        and chunk.has_dictionary_page
        and chunk.total_uncompressed_size < _DICTIONARY_BYTES_PER_ROW * chunk.num_values
    ]


def _batch_size(group: pq.RowGroupMetaData, columns: int) -> int:
    """Equal batches, of fewer rows where rows are long."""
    count = max(-(-group.num_rows // batch_rows(columns)), -(-group.total_byte_size // 2**26), 1)
    return max(-(-group.num_rows // count), 1)


def _layout(schema: pq.ParquetSchema, notes: dict[bytes, bytes]) -> Layout:
    leaves = map(schema.column, range(len(schema)))
    old_times = {leaf.path for leaf in leaves if leaf.physical_type == "INT96"}
    fields = [_with_instants(field, field.name, old_times) for field in schema.to_arrow_schema()]
    doubts, annotated = {}, set()
    is_old_spark = notes.get(b"org.apache.spark.version", b"9") < b"3.1"
    if is_old_spark or any(key in notes for key in _LEGACY_KEYS):
        doubts = calendar_doubts(pa.schema(fields))
    for column in json.loads(notes.get(_SPARK_SCHEMA, b'{"fields": []}'))["fields"]:
        name, spelled = column["name"], json.dumps(column["type"])
        if '"type": "interval' in json.dumps(column) or '"variant"' in spelled:
            doubts[name] = f'"{name}" has a type that only Spark knows'
        if column.get("metadata") or '"udt"' in spelled:
            annotated.add(name)
    kept = {key: notes[key] for key in (b"pandas",) if key in notes}
    return Layout(pa.schema(fields, kept), doubts, frozenset(annotated))


def calendar_doubts(schema: pa.Schema) -> dict[str, str]:
    return {
        field.name: f'"{field.name}" may be in the legacy calendar'
        for field in schema
        if any(pa.types.is_date(t) or pa.types.is_timestamp(t) for t in within(field.type))
    }


def _with_instants(field: pa.Field, path: str, old_times: set[str]) -> pa.Field:
    """pyarrow shows INT96 as nanoseconds of no zone, and Spark as an instant."""
    dtype = field.type
    if path in old_times:
        return field.with_type(INSTANT)
    if pa.types.is_struct(dtype):
        children = [_with_instants(f, f"{path}.{f.name}", old_times) for f in dtype]
        return field.with_type(pa.struct(children))
    if pa.types.is_list(dtype):
        inner = _with_instants(dtype.value_field, f"{path}.list.element", old_times)
        return field.with_type(pa.list_(inner))
    return field
