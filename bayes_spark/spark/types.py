"""Schemas, between Spark and Arrow."""

from collections.abc import Iterable
from inspect import signature
from typing import Any

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import DataType, StructField, StructType

from bayes_spark.errors import BayesError
from bayes_spark.formats.types import within

#: Newer Sparks must be told the zone that older ones assume.
_ZONE: dict[str, Any] = (
    {"timezone": "UTC"} if "timezone" in signature(to_arrow_type).parameters else {}
)
_ONLY_IN_ARROW = (pa.types.is_time, pa.types.is_decimal256, pa.types.is_union)


def arrow_schema(schema: StructType) -> pa.Schema:
    """A type that Arrow lacks is given as binary, which no model reads."""
    types = ((field.name, _arrow_type(field.dataType)) for field in schema)
    return pa.schema([(name, pa.binary() if dtype is None else dtype) for name, dtype in types])


def spark_type(dtype: pa.DataType) -> DataType:
    return from_arrow_type(dtype, prefer_timestamp_ntz=True)


class _Lacking(DataType):
    """Stands for a type that only Arrow has."""

    def __init__(self, name: str) -> None:
        self.name = name

    def simpleString(self) -> str:
        return self.name


def spark_schema(arrow: pa.Schema, known: Iterable[StructField] = ()) -> StructType:
    """Spark's own fields where they are `known`, and otherwise the nearest to Arrow's."""

    def nearest(field: pa.Field) -> StructField:
        lacks = any(test(part) for test in _ONLY_IN_ARROW for part in within(field.type))
        dtype = _Lacking(str(field.type)) if lacks else spark_type(field.type)
        return StructField(field.name, dtype)

    own = {field.name: field for field in known}
    return StructType([own.get(field.name) or nearest(field) for field in arrow])


def check_kept(fields: Iterable[StructField]) -> None:
    """Refuse a column that could not pass through the tasks into the scores."""
    for field in fields:
        if _arrow_type(field.dataType) is None:
            raise BayesError(
                f'Column "{field.name}" is {field.dataType.simpleString()}, which the scores '
                "cannot hold. Cast it, or name the columns to keep with --keep-columns."
            )


def _arrow_type(dtype: DataType) -> pa.DataType | None:
    try:
        return to_arrow_type(dtype, **_ZONE)
    except (TypeError, ValueError):
        return None
