"""Reads Parquet row groups with pyarrow, as Spark would, and shares them out among tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSystem

from bayes_spark.features.batch import batch_rows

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
