"""Tables that are already in memory: Arrow's and pandas'."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import UNREADABLE


def is_pandas(data: Any, class_name: str = "DataFrame") -> bool:
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], class_name))


def in_memory(data: Any) -> bool:
    return isinstance(data, pa.Table | pa.RecordBatch) or is_pandas(data)


def to_arrow(data: Any) -> pa.Table:
    if isinstance(data, pa.Table):
        return data
    if isinstance(data, pa.RecordBatch):
        return pa.Table.from_batches([data])
    if not is_pandas(data):
        raise BayesError(
            f"Expected a pyarrow.Table or a pandas.DataFrame, and got {type(data).__name__}. "
            "For a Spark DataFrame, use bayes_spark.score."
        )
    columns = [_column(str(name), series) for name, series in data.items()]
    schema = pa.schema([field for field, _ in columns])
    return pa.Table.from_arrays([array for _, array in columns], schema=schema)


def _column(name: str, series: Any) -> tuple[pa.Field, pa.Array]:
    """A column that Arrow cannot hold keeps its place, and is refused only if it is read."""
    pandas = sys.modules["pandas"]
    if isinstance(series.dtype, pandas.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(getattr(series.dtype, "categories", None), pandas.IntervalIndex):
        series = series.cat.rename_categories(str)
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        field = pa.field(name, pa.binary(), metadata={UNREADABLE: str(error)})
        return field, pa.nulls(len(series), field.type)
    return pa.field(name, array.type), array


def as_column(name: str, value: Any) -> pa.Array:
    """None, NaN, NA and NaT all give the null type, which a column of any kind can be read from."""
    if isinstance(value, np.datetime64):  # Arrow takes only some of its units
        value = (value if value.dtype == "datetime64[D]" else value.astype("datetime64[us]")).item()
    elif is_pandas(value, "Interval"):
        value = str(value)
    try:
        wide = isinstance(value, int) and not -(2**63) <= value < 2**63
        array = pa.array([float(value) if wide else value], from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise BayesError(
            f'The value of "{name}" cannot be read: {error}. Give it as a table would hold it.'
        ) from None
    return pa.nulls(1) if array.is_null(nan_is_null=True)[0].as_py() else array
