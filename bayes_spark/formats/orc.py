"""Reads ORC stripes with pyarrow, as Spark would."""

import re
from collections.abc import Iterator

import pyarrow as pa

from bayes_spark.formats.parquet import calendar_doubts
from bayes_spark.formats.scan import Declined, Layout, Piece
from bayes_spark.formats.types import within

#: Types that Spark notes beside a column which is stored as another.
_DISGUISED = re.compile(rb"interval|timestamp_ntz|char\(")
#: About how much larger a stripe is in memory.
_INFLATION = 4


class Orc:
    def describe(self, file: pa.NativeFile) -> tuple[Layout, tuple[int, ...]] | Declined:
        from pyarrow import orc

        opened = orc.ORCFile(file)
        schema = opened.schema
        if all(re.fullmatch(r"_col\d+", name) for name in schema.names):
            return Declined("its ORC files do not name their columns")
        doubts = calendar_doubts(schema)
        for field in schema:
            noted = (field.metadata or {}).get(b"spark.sql.catalyst.type", b"")
            is_padded = any(map(pa.types.is_fixed_size_binary, within(field.type)))
            if _DISGUISED.search(noted) or is_padded or "." in field.name:
                doubts[field.name] = (
                    f'only Spark reads the ORC column "{field.name}" as it is meant'
                )
        stripes = opened.nstripes if opened.nrows else 0
        size = _INFLATION * file.size() // max(stripes, 1)
        return Layout(schema.remove_metadata(), doubts, frozenset(doubts)), (size,) * stripes

    def read(
        self, piece: Piece, file: pa.NativeFile, wanted: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        from pyarrow import orc

        names = {piece.columns[name]: name for name in wanted.names if name in piece.columns}
        opened = orc.ORCFile(file)
        for stripe in piece.chosen_parts:
            batch = opened.read_stripe(stripe, list(names) or opened.schema.names[:1])
            yield pa.record_batch(
                batch.columns, names=[names.get(n, "") for n in batch.schema.names]
            )
