"""Tables that are already in memory: Arrow's, pandas', lists of rows and Arrow streams."""

import sys
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import UNREADABLE
from bayes_spark.features.values import text

_NOT_ARROW = (pa.ArrowException, OverflowError, TypeError, ValueError)
_WRITABLE = (str, Real, Decimal, date, UUID, np.bool_)


def is_pandas(data: Any, class_name: str = "DataFrame") -> bool:
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], class_name))


def in_memory(data: Any) -> bool:
    """Whether `to_arrow` takes it."""
    if isinstance(data, list | tuple):
        return all(isinstance(row, Mapping) for row in data)
    # Spark's frames offer a stream too, which would bring all their rows to the driver.
    is_stream = hasattr(type(data), "__arrow_c_stream__") and not hasattr(
        type(data), "sparkSession"
    )
    return is_stream or isinstance(data, pa.Table | pa.RecordBatch) or is_pandas(data)


def to_arrow(data: Any) -> pa.Table:
    if isinstance(data, pa.Table):
        return data
    if isinstance(data, pa.RecordBatch):
        return pa.Table.from_batches([data])
    if (datasets := sys.modules.get("pyarrow.dataset")) and isinstance(data, datasets.Dataset):
        return data.to_table()
    if not in_memory(data):
        raise BayesError(
            "Expected a pyarrow.Table, a pandas or Polars DataFrame, an Arrow stream or a list of "
            f"dicts, and got {type(data).__name__}. For a Spark DataFrame, use bayes_spark.score, "
            "and for a lazy Polars frame, collect it first."
        )
    if is_pandas(data):
        columns = [_column(str(name), _dense(series)) for name, series in data.items()]
    elif isinstance(data, Sequence):
        names = dict.fromkeys(name for row in data for name in row)
        columns = [_column(str(name), [_scalar(row.get(name)) for row in data]) for name in names]
    elif (polars := sys.modules.get("polars")) and isinstance(data, polars.DataFrame):
        columns = [_from_polars(series) for series in data]
    else:
        return _streamed(data)
    schema = pa.schema([field for field, _ in columns])
    return pa.Table.from_arrays([array for _, array in columns], schema=schema)


def as_column(name: str, value: Any) -> pa.Array:
    """None, NaN, NA and NaT all give the null type, which a column of any kind can be read from."""
    try:
        wide = isinstance(value, int) and not -(2**63) <= value < 2**63
        array = pa.array([float(value) if wide else _scalar(value)], from_pandas=True)
    except _NOT_ARROW as error:
        raise BayesError(
            f'The value of "{name}" cannot be read: {error}. Give it as a table would hold it.'
        ) from None
    return pa.nulls(1) if array.is_null(nan_is_null=True)[0].as_py() else array


def without_views(dtype: pa.DataType) -> pa.DataType:
    """Polars holds text as views, which Arrow can neither filter nor join."""
    if pa.types.is_dictionary(dtype):
        return pa.dictionary(dtype.index_type, without_views(dtype.value_type), dtype.ordered)
    if pa.types.is_struct(dtype):
        return pa.struct([field.with_type(without_views(field.type)) for field in dtype])
    if pa.types.is_large_list(dtype):
        return pa.large_list(dtype.value_field.with_type(without_views(dtype.value_type)))
    wide = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
    return wide.get(str(dtype), dtype)


def _streamed(data: Any) -> pa.Table:
    try:
        table = pa.RecordBatchReader.from_stream(data).read_all()
    except pa.ArrowException as error:
        raise BayesError(f"The {type(data).__name__} cannot be read as a table: {error}.") from None
    return table.cast(pa.schema(f.with_type(without_views(f.type)) for f in table.schema))


def _from_polars(series: Any) -> tuple[pa.Field, pa.Array]:
    """Arrow has no 128-bit integers: they are decimals or, past 38 digits, text."""
    polars = sys.modules["polars"]
    if str(series.dtype) in ("Int128", "UInt128"):
        decimals = series.cast(polars.Decimal(38, 0), strict=False)
        series = decimals if decimals.null_count() == series.null_count() else series.cast(str)
    try:
        table = _streamed(series.to_frame())
    except BayesError:
        return _unreadable(series.name, len(series), f"Arrow has no type for {series.dtype}")
    return table.field(0), table.column(0)


def _unreadable(name: str, rows: int, why: str) -> tuple[pa.Field, pa.Array]:
    return pa.field(name, pa.binary(), metadata={UNREADABLE: why}), pa.nulls(rows, pa.binary())


def _dense(series: Any) -> Any:
    pandas = sys.modules["pandas"]
    if isinstance(series.dtype, pandas.SparseDtype):
        return series.sparse.to_dense()
    if isinstance(getattr(series.dtype, "categories", None), pandas.IntervalIndex):
        return series.cat.rename_categories(str)
    return series


def _scalar(value: Any) -> Any:
    if isinstance(value, np.datetime64):  # Arrow takes only some of its units
        return (value if value.dtype == "datetime64[D]" else value.astype("datetime64[us]")).item()
    return str(value) if is_pandas(value, "Interval") else value


def _column(name: str, values: Any) -> tuple[pa.Field, pa.Array]:
    """Mixed values become text, as in a CSV file. What Arrow cannot hold keeps its place."""
    try:
        array = pa.array(values, from_pandas=True)
    except _NOT_ARROW as error:
        if is_pandas(values, "Series"):
            values = values.astype(object).where(values.notna(), None).tolist()
        if not all(value is None or isinstance(value, _WRITABLE) for value in values):
            return _unreadable(name, len(values), str(error))
        array = pa.array([None if v is None or v != v else text(v) for v in values], pa.string())
    return pa.field(name, array.type), array
