"""Tables that are already in memory: Arrow's and pandas'."""

import sys
from typing import Any

import pyarrow as pa

from bayes_spark.errors import BayesError


def is_pandas(data: Any) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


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
    try:
        return pa.Table.from_pandas(data, preserve_index=False)
    except (pa.ArrowException, ValueError) as error:
        raise BayesError(
            f"The DataFrame cannot be read: {error}. Give each column one name and one type."
        ) from None
