"""A table's Arrow types are those that Spark would give it, whatever its files store."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.schema import Kind, fold, kind_of
from bayes_spark.features.values import plain

is_ = pa.types

INSTANT = pa.timestamp("us", "UTC")
_RENAMED = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}
#: A type, and those that hold all of its values.
_WIDER = {
    pa.int8(): (pa.int16(), pa.int32(), pa.int64(), pa.float64()),
    pa.int16(): (pa.int32(), pa.int64(), pa.float64()),
    pa.int32(): (pa.int64(), pa.float64()),
    pa.float32(): (pa.float64(),),
}
_OF_KIND = {
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "decimal": pa.float64(),
    "date": pa.date32(),
    "timestamp": INSTANT,
    "list": pa.list_(pa.string()),
}


def type_for(kind: Kind | None) -> pa.DataType:
    """The type of a column that holds no value."""
    return _OF_KIND.get(kind or "", pa.string())


def table_type(stored: pa.DataType) -> pa.DataType:
    if is_.is_dictionary(stored):
        return table_type(stored.value_type)
    if isinstance(stored, pa.BaseExtensionType):
        return table_type(stored.storage_type)
    if is_.is_struct(stored):
        return pa.struct([(child.name, table_type(child.type)) for child in stored])
    if is_.is_map(stored):
        return pa.map_(table_type(stored.key_type), table_type(stored.item_type))
    if stored.num_fields == 1 and not is_.is_union(stored):
        return pa.list_(table_type(stored.field(0).type))
    if is_.is_timestamp(stored):
        return INSTANT if stored.tz else pa.timestamp("us")
    if is_.is_duration(stored):
        return pa.duration("us")
    if is_.is_decimal(stored) and stored.precision <= 38:
        return pa.decimal128(stored.precision, stored.scale)
    if "binary" in str(stored):
        return pa.binary()
    return pa.string() if kind_of(stored) == "string" else _RENAMED.get(stored, stored)


def joined(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    """The type for a column that has both of these. Where none holds both, the first."""
    if is_.is_struct(one) and is_.is_struct(other):
        return pa.struct(joined_fields(list(one), list(other)))
    if is_.is_list(one) and is_.is_list(other):
        return pa.list_(joined(one.value_type, other.value_type))
    return other if is_.is_null(one) or other in _WIDER.get(one, ()) else one


def joined_fields(old: Sequence[pa.Field], new: Sequence[pa.Field]) -> list[pa.Field]:
    """A field that both have keeps its old name and place."""
    added = {fold(field.name): field for field in new}
    kept = [f.with_type(joined(f.type, added.pop(fold(f.name), f).type)) for f in old]
    return [*kept, *added.values()]


def holds(wanted: pa.DataType, found: pa.DataType, *, exactly: bool = False) -> bool:
    """Whether one table type can be read as another: `exactly` if by every version of Spark."""
    if is_.is_struct(wanted) and is_.is_struct(found):
        own = {fold(child.name): child.type for child in found}
        pairs = [(child.type, own[n]) for child in wanted if (n := fold(child.name)) in own]
        whole = len(own) == found.num_fields and len(pairs) > 0
        return whole and all(holds(*pair, exactly=exactly) for pair in pairs)
    if wanted == found or exactly:
        return wanted == found
    if is_.is_list(wanted) and is_.is_list(found):
        return not is_.is_nested(found.value_type) and holds(wanted.value_type, found.value_type)
    both_times = is_.is_timestamp(wanted) and is_.is_timestamp(found)
    return both_times or is_.is_null(found) or wanted in _WIDER.get(found, ())


def within(dtype: pa.DataType) -> Iterator[pa.DataType]:
    """The type, and every type that is nested in it."""
    yield dtype
    for index in range(dtype.num_fields):
        yield from within(dtype.field(index).type)


def spark_lacks(stored: pa.DataType) -> bool:
    """Whether Spark refuses a Parquet column of this type, or takes it for another."""
    odd = (is_.is_null, is_.is_time, is_.is_duration, is_.is_float16, is_.is_decimal256)
    return any(
        any(test(part) for test in odd) or (is_.is_timestamp(part) and part.unit == "ns")
        for part in within(stored)
    )


def conformed(
    batch: pa.RecordBatch, wanted: Sequence[tuple[str, pa.DataType]], constants: Mapping[str, Any]
) -> pa.RecordBatch:
    """The wanted columns in the wanted types. One that the batch lacks is null."""
    found, arrays = dict(zip(batch.schema.names, batch.columns, strict=True)), []
    for name, dtype in wanted:
        if name in constants:
            arrays.append(pa.array([constants[name]], dtype).take(np.zeros(len(batch), np.int32)))
        else:
            arrays.append(_as_type(found.get(name), dtype, len(batch)))
    return pa.RecordBatch.from_arrays(arrays, [name for name, _ in wanted]) if arrays else batch


def _as_type(array: pa.Array | None, dtype: pa.DataType, rows: int) -> pa.Array:
    if array is None:
        return pa.nulls(rows, dtype)
    stored = array.type
    if stored == dtype or (is_.is_dictionary(stored) and stored.value_type == dtype == pa.string()):
        return array
    if is_.is_null(stored):
        return pa.nulls(rows, dtype)
    if is_.is_struct(stored) and is_.is_struct(dtype):
        own = {fold(child.name): array.field(i) for i, child in enumerate(stored)}
        children = [_as_type(own.get(fold(child.name)), child.type, rows) for child in dtype]
        return pa.StructArray.from_arrays(children, fields=list(dtype), mask=array.is_null())
    if is_.is_dictionary(stored) and not is_.is_dictionary(dtype):  # Arrow cannot take from views.
        return _as_type(array.dictionary, dtype, len(array.dictionary)).take(array.indices)
    if "list_view<" in str(stored):  # Arrow's cast gives a broken array.
        return pa.array(array.to_pylist(), dtype)
    if is_.is_float16(stored):  # Old releases of pyarrow cannot cast it.
        array = plain(array)
    # The types have been checked. Only nanoseconds are lost, and bytes that are not UTF-8 pass.
    return array.cast(dtype, safe=False)


def compacted(batch: pa.RecordBatch) -> bytes:
    """The batch as a compressed Arrow stream, to be read on every later pass."""
    compact = pa.RecordBatch.from_arrays([*map(_compact, batch.columns)], batch.schema.names)
    sink, options = (
        pa.BufferOutputStream(),
        pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False),
    )
    with pa.ipc.new_stream(sink, compact.schema, options=options) as writer:
        writer.write_batch(compact)
    return sink.getvalue().to_pybytes()


def _compact(array: pa.Array) -> pa.Array:
    if array.type != pa.string() or pc.count_distinct(array[:2048]).as_py() > 1024:
        return array
    encoded = pc.dictionary_encode(array)
    narrow = pa.dictionary(pa.int8(), pa.string())
    return encoded.cast(narrow) if len(encoded.dictionary) < 128 else encoded
