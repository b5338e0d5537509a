"""One Arrow type for each kind of column, and the conversions whose meaning is certain."""

from datetime import datetime
from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import NUMBERS, SIMPLE, Kind, kind_of, source_of, value_type

TYPES: dict[str, pa.DataType] = {
    "string": pa.string(),
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "decimal": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}
_ALSO_READ_FROM: dict[str, tuple[str, ...]] = {
    "string": ("date",),
    "boolean": (*NUMBERS, "string"),
    "integer": (*NUMBERS, "boolean", "string"),
    "float": (*NUMBERS, "string"),
    "decimal": (*NUMBERS, "string"),
    "date": ("string", "timestamp"),
    "timestamp": ("string", "date"),
}
_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_LONGEST_BYTES = 64
_PROBED = 1024
#: Keys this close together each get a slot in an array, which is quicker than hashing them.
_SLOTS_PER_KEY = 16


def converts(found: Kind, wanted: Kind) -> bool:
    """Whether values of one kind can stand for the other. `conform` then checks each value."""
    return found in (wanted, "null") or found in _ALSO_READ_FROM.get(wanted, ())


def is_unsigned_64(dtype: pa.DataType) -> bool:
    """Half of such values are past the largest integer. From a file they come as decimals."""
    return value_type(dtype) in (pa.uint64(), pa.decimal128(20, 0))


def plain(array: pa.Array) -> pa.Array:
    """The same values in a type that Arrow computes with. Text may stay a dictionary."""
    dtype, source = array.type, source_of(array.type)
    if isinstance(dtype, pa.BaseExtensionType):
        return plain(array.storage.cast(value_type(dtype)))
    if kind_of(dtype) not in SIMPLE:
        return array
    if pa.types.is_run_end_encoded(dtype):
        return plain(pc.run_end_decode(array))
    if pa.types.is_dictionary(dtype):
        values = plain(array.dictionary)
        return array if values.type == dtype.value_type else values.take(array.indices)
    if source == "binary":
        return _decoded(array.cast(pa.large_binary()))
    if pa.types.is_interval(dtype):
        return _seconds(array)
    if source:
        ticks = array.view(pa.int32() if dtype.bit_width == 32 else pa.int64())
        return pc.divide(ticks.cast(pa.float64(), safe=False), float(_A_SECOND[dtype.unit]))
    if dtype == pa.float16():
        return pa.array(
            array.to_numpy(False).astype(np.float32), mask=array.is_null().to_numpy(False)
        )
    return array.cast(pa.large_string()) if str(dtype) == "string_view" else array


def _seconds(array: pa.Array) -> pa.Array:
    """Of SQL's intervals, in which a month is 30 days."""
    layout = np.dtype([("months", "i4"), ("days", "i4"), ("nanos", "i8")])
    parts = np.frombuffer(array.buffers()[1] or b"", layout, len(array), 16 * array.offset)
    seconds = (30.0 * parts["months"] + parts["days"]) * 86_400 + parts["nanos"] / 1e9
    return pa.array(seconds, mask=array.is_null().to_numpy(False))


def _decoded(array: pa.Array) -> pa.Array:
    """Bytes that are not UTF-8 stay distinct, and a picture or the like becomes its digest."""

    def decoded(value: bytes) -> str:
        try:
            return value.decode(
                errors="backslashreplace" if len(value) <= _LONGEST_BYTES else "strict"
            )
        except UnicodeDecodeError:
            return blake2b(value, digest_size=8).hexdigest()

    try:
        return array.cast(pa.large_string())
    except pa.ArrowInvalid:
        encoded = array.dictionary_encode()
        words = pa.array(map(decoded, encoded.dictionary.to_pylist()), pa.large_string())
        return words.take(encoded.indices)


def misfit(name: str, trained: str, found: str) -> str:
    return f'Column "{name}" was {trained} in training and is {found} here'


def conform(array: pa.Array, kind: Kind, name: str) -> pa.Array:
    """The array in its kind's own type, with NaN as null. Strings may stay a dictionary."""
    found = kind_of(array.type)
    if kind not in TYPES:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), TYPES[kind])
    if found == "string":
        array = valid_text(array)
    if pa.types.is_dictionary(array.type):
        if found == kind == "string" and not array.dictionary.null_count:
            return array
        array = array.dictionary_decode()
    if found == "decimal" and kind != "integer":
        # Arrow's cast can be off by a bit; rounding gives the double that the text would.
        rounded = np.round(array.cast(pa.float64()).to_numpy(False), array.type.scale)
        array = pa.array(rounded, from_pandas=True)
    elif found == "float":
        array = _without_nan(pc.add(array.cast(pa.float64()), 0.0))  # and -0.0 becomes 0.0
    try:
        return _cast(array, found, kind)
    except pa.ArrowInvalid as error:
        if kind == "integer" and (
            array.type == pa.uint64() or getattr(array.type, "scale", 1) == 0
        ):
            raise BayesError(
                f'Column "{name}" holds a whole number of more than 64 bits, which is too long '
                "for a class, a category or a key. Cast the column to a string."
            ) from None
        raise BayesError(
            f"{misfit(name, kind, found)} ({error}). Cast it, or train again."
        ) from None


def valid_text(array: pa.Array) -> pa.Array:
    """Strings with bytes that are not UTF-8 replaced, as Spark shows them."""
    is_dictionary = pa.types.is_dictionary(array.type)
    try:
        (array.dictionary if is_dictionary else array).validate(full=True)
    except pa.ArrowInvalid:
        encoded = array if is_dictionary else pc.dictionary_encode(array)
        raw = encoded.dictionary.cast(pa.binary()).to_pylist()
        return pa.array([value.decode(errors="replace") for value in raw]).take(encoded.indices)
    return array


def numbers(array: pa.Array) -> np.ndarray:
    """Doubles, NaN where missing. Dates are days and timestamps are seconds since 1970."""
    if pa.types.is_timestamp(array.type):
        return numbers(array.cast(pa.int64())) / 1e6
    if pa.types.is_date(array.type):
        array = array.cast(pa.int32())
    return array.cast(pa.float64(), safe=False).fill_null(np.nan).to_numpy()


def as_dictionary(array: pa.Array) -> pa.Array:
    """Many strings that recur are hashed once, and all later work is on their distinct values."""
    is_long = len(array) > 4 * _PROBED and array.type in (pa.string(), pa.large_string())
    is_repetitive = is_long and 2 * len(array[:_PROBED].unique()) < _PROBED
    return array.dictionary_encode() if is_repetitive else array


def distinct(array: pa.Array, narrow: bool = False) -> tuple[pa.Array, np.ndarray]:
    """Distinct values, some perhaps unused, and each row's index; null is one past the last.

    The indices are int32 or, if `narrow`, of the narrowest unsigned type.
    """
    if not pa.types.is_dictionary(array.type):
        array = pc.dictionary_encode(array)
    values, indices = array.dictionary, array.indices
    if kind_of(values.type) == "string":
        values = values.cast(pa.string())
    # Arithmetic on the buffers has no branch, and is several times as quick as `fill_null`.
    validity, stored = indices.buffers()
    every = pa.Array.from_buffers(indices.type, len(array), [None, stored], 0, indices.offset)
    found = every.to_numpy().astype(np.min_scalar_type(len(values)) if narrow else np.int32)
    if indices.null_count:
        first, skipped = divmod(indices.offset, 8)
        octets = np.frombuffer(validity, np.uint8)[first:]
        found -= len(values)
        found *= np.unpackbits(octets, count=skipped + len(array), bitorder="little")[skipped:]
        found += len(values)
    return values, found


def occupied(keys: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The keys that occur, ascending, and each one's index into them, in the narrowest type that
    holds one more. All keys are below `size`."""
    if size > _SLOTS_PER_KEY * len(keys):
        values, indices = distinct(pa.array(keys))
        found = values.to_numpy()
        order = np.argsort(found)
        return found[order], np.argsort(order).astype(np.min_scalar_type(len(found))).take(indices)
    occurs = np.zeros(size, bool)
    occurs[keys] = True
    found = np.flatnonzero(occurs)
    places = np.empty(size, np.min_scalar_type(len(found)))
    places[found] = np.arange(len(found))
    return found, places.take(keys)


def python_values(values: pa.Array, name: str) -> list[Any]:
    """The values of a label or of categories, which must be such as Python can hold."""
    try:
        return values.to_pylist()
    except (OverflowError, ValueError):
        raise BayesError(
            f'Column "{name}" holds a date outside the years 1 to 9999, which cannot be a class '
            "or a category. Mend those rows, or cast the column to a string."
        ) from None


def text(value: Any) -> str:
    """A class, a category or a partition value as people write it."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.isoformat(sep=" ")
    return str(value)


def _without_nan(array: pa.Array) -> pa.Array:
    nan = pc.is_nan(array)
    return pc.if_else(nan, None, array) if pc.any(nan).as_py() else array


def _cast(array: pa.Array, found: Kind, kind: Kind) -> pa.Array:
    if array.null_count == len(array):  # as NaN, which is how pandas holds an empty column
        return pa.nulls(len(array), TYPES[kind])
    if found == "float" and not converts(found, kind):
        raise pa.ArrowInvalid(f"it holds {array.drop_null()[0]}")
    if kind == "boolean" and found != "boolean":
        others = array.filter(pc.and_(pc.not_equal(array, 0), pc.not_equal(array, 1)))
        if len(others):
            raise pa.ArrowInvalid(f"it holds {others[0]}, which is neither 0 nor 1")
    if kind == "date" and found == "timestamp":
        days = array.cast(pa.date32())
        if array.type.tz or not days.cast(array.type).equals(array):
            raise pa.ArrowInvalid("it has a time of day or a time zone")
    # Nanoseconds, and integers too large for a double, round harmlessly.
    return array.cast(TYPES[kind], safe=kind not in ("timestamp", "float", "decimal"))
