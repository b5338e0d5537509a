"""Schemas, between Spark and Arrow."""

from inspect import signature
from typing import Any

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import DataType, StructType

#: Newer Sparks must be told the zone that older ones assume.
_ZONE: dict[str, Any] = (
    {"timezone": "UTC"} if "timezone" in signature(to_arrow_type).parameters else {}
)


def arrow_schema(schema: StructType) -> pa.Schema:
    return pa.schema([(field.name, _arrow_type(field.dataType)) for field in schema])


def spark_type(dtype: pa.DataType) -> DataType:
    return from_arrow_type(dtype, prefer_timestamp_ntz=True)


def _arrow_type(dtype: DataType) -> pa.DataType:
    try:
        return to_arrow_type(dtype, **_ZONE)
    except TypeError:
        # No model reads such a column; Spark says so if it is asked to keep one.
        return pa.binary()
