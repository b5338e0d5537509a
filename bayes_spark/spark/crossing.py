"""How a DataFrame's columns cross from the JVM to Python.

Spark pays for each field of each row, and most for strings. So a row's strings cross as two
fields: their bytes end to end, and a list of their lengths, in which a null stays null.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.types import StringType

from bayes_spark.lake.sql import quoted

#: Fewer strings gain nothing.
_FEWEST_JOINED = 6


@dataclass(frozen=True)
class Crossing:
    plain: tuple[str, ...]
    joined: tuple[str, ...]

    @classmethod
    def of(cls, frame: DataFrame, columns: Sequence[str]) -> "Crossing":
        strings = {field.name for field in frame.schema if field.dataType == StringType()}
        strings &= set(columns)
        if len(strings) < _FEWEST_JOINED:
            return cls(tuple(columns), ())
        return cls(tuple(name for name in columns if name not in strings), tuple(sorted(strings)))

    def send(self, frame: DataFrame) -> DataFrame:
        """Under plain names, since `mapInArrow` parses dots."""
        fields = [quoted(name) for name in self.plain]
        if names := [quoted(name) for name in self.joined]:
            lengths = ", ".join(f"octet_length({name})" for name in names)
            fields += [f"concat_ws('', {', '.join(names)})", f"array({lengths})"]
        return frame.selectExpr(*(f"{field} AS c{i}" for i, field in enumerate(fields or ["0"])))

    def receive(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = batch.columns
        if self.joined:
            columns[-2:] = _split(columns[-2], columns[-1].flatten(), len(self.joined))
        return pa.RecordBatch.from_arrays(columns, [*self.plain, *self.joined] or [""])


def _split(joined: pa.Array, lengths: pa.Array, width: int) -> list[pa.Array]:
    if not len(joined):
        return [joined] * width
    offset_type = np.int64 if pa.types.is_large_string(joined.type) else np.int32
    _, starts, data = joined.buffers()
    start = np.frombuffer(starts, offset_type, 1, joined.offset * offset_type().itemsize)
    offsets = np.cumsum(np.append(start, lengths.fill_null(0).to_numpy()), dtype=offset_type)
    buffers = [lengths.is_valid().buffers()[1], pa.py_buffer(offsets), data]
    strings = pa.Array.from_buffers(joined.type, len(lengths), buffers)
    places = np.arange(0, len(strings), width)
    return [pc.take(strings, places + i, boundscheck=False) for i in range(width)]
