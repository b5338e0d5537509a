"""How a DataFrame's columns cross from the JVM to Python.

Spark pays for each field of each row, and most for strings. So a row's numbers of one type cross
as one list, and its strings as two fields: a list of their lengths, in which a null stays null,
and their bytes end to end.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.types import DoubleType, FloatType, IntegerType, LongType, StringType

from bayes_spark.spark.sql import quoted

_NUMBERS = (DoubleType(), FloatType(), LongType(), IntegerType())
#: Fewer columns of a type gain nothing.
_FEWEST_JOINED = 6

Names = tuple[str, ...]


@dataclass(frozen=True)
class Packing:
    plain: Names
    strings: Names
    numbers: tuple[Names, ...] = ()

    @classmethod
    def of(cls, frame: DataFrame, columns: Sequence[str]) -> "Packing":
        types = {field.name: field.dataType for field in frame.schema}
        alike = [tuple(c for c in columns if types[c] == t) for t in (StringType(), *_NUMBERS)]
        strings, *numbers = (names if len(names) >= _FEWEST_JOINED else () for names in alike)
        joined = set(strings).union(*numbers)
        plain = tuple(name for name in columns if name not in joined)
        return cls(plain, strings, tuple(filter(None, numbers)))

    def send(self, frame: DataFrame) -> DataFrame:
        """Under plain names, since `mapInArrow` parses dots."""
        fields = [quoted(name) for name in self.plain]
        fields += [f"array({', '.join(map(quoted, names))})" for names in self.numbers]
        if strings := [quoted(name) for name in self.strings]:
            lengths = ", ".join(f"octet_length({name})" for name in strings)
            fields += [f"concat_ws('', {', '.join(strings)})", f"array({lengths})"]
        return frame.selectExpr(*(f"{field} AS c{i}" for i, field in enumerate(fields or ["0"])))

    def receive(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        fields = iter(batch.columns)
        columns = {name: next(fields) for name in self.plain}
        for names in self.numbers:
            columns |= _dealt(next(fields).flatten(), names)
        if self.strings:
            columns |= _dealt(_split(next(fields), next(fields).flatten()), self.strings)
        return pa.RecordBatch.from_pydict(columns or {"": next(fields)})


def _dealt(values: pa.Array, names: Names) -> dict[str, pa.Array]:
    """The columns of values that are in order of row."""
    places = np.arange(0, len(values), len(names))
    return {name: pc.take(values, places + i, boundscheck=False) for i, name in enumerate(names)}


def _split(joined: pa.Array, lengths: pa.Array) -> pa.Array:
    if not len(joined):
        return joined
    offset_type = np.int64 if pa.types.is_large_string(joined.type) else np.int32
    _, starts, data = joined.buffers()
    start = np.frombuffer(starts, offset_type, 1, joined.offset * offset_type().itemsize)
    offsets = np.cumsum(np.append(start, lengths.fill_null(0).to_numpy()), dtype=offset_type)
    buffers = [lengths.is_valid().buffers()[1], pa.py_buffer(offsets), data]
    return pa.Array.from_buffers(joined.type, len(lengths), buffers)
