"""Names and partition values in Spark SQL."""

import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.keys import NULL_FOLDER, given_value
from bayes_spark.features.schema import fold
from bayes_spark.features.values import text
from bayes_spark.features.zones import UTC
from bayes_spark.formats.types import INSTANT
from bayes_spark.storage.partitions import Scope

_NAME_THE_ZONE = "SELECT date_format(TIMESTAMP '2000-01-01', 'VV') FROM VALUES (1)"
_TIMES = {"date": pa.date32(), "timestamp": INSTANT, "timestamp_ntz": pa.timestamp("us")}


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def session_zone(spark: SparkSession) -> str:
    """As Python and Arrow name it. Spark itself spells out a setting such as GMT+8 or PST."""
    zone = spark.conf.get("spark.sql.session.timeZone") or UTC
    if "/" not in zone and zone != UTC:
        (zone,) = spark.sql(_NAME_THE_ZONE).collect()[0]
    return UTC if zone in ("Z", "UT", "GMT", "Etc/UTC") else re.sub(r"^\w+(?=[-+]\d\d:)", "", zone)


def sql_types(schema: StructType) -> dict[str, str]:
    return {field.name: field.dataType.simpleString() for field in schema}


def literal(value: str | None, sql_type: str = "string") -> str:
    """Hexadecimal, so that no character and no parser setting can change its meaning."""
    string = "NULL" if value is None else f"CAST(X'{value.encode().hex()}' AS string)"
    return f"TRY_CAST({string} AS {sql_type})"


def scope_of(frame: DataFrame, partition: Mapping[str, Any]) -> Scope:
    """The user's key=value pairs under the frame's own names, each value in its one spelling."""
    types = dict(frame.dtypes)
    given: Scope = {}
    for key, value in partition.items():
        name = key if key in types else next((n for n in types if fold(n) == fold(key)), None)
        if name is None:
            raise BayesError(
                f'--partition names "{key}", which is not a column of the input. '
                + suggest(key, types)
            )
        written = None if value in (None, NULL_FOLDER) else text(value)
        given[name] = _padded(written, frame.schema[name].metadata)
        if types[name] in _TIMES:
            # Spark's cast would complete a part of a date, and pass over what follows a whole one.
            given_value(name, _TIMES[types[name]], value, UTC)
    if not given:
        return given
    casts = [f"CAST({literal(value, types[name])} AS string)" for name, value in given.items()]
    (row,) = frame.sparkSession.sql(f"VALUES ({', '.join(casts)})").collect()
    for (name, value), spelled in zip(given.items(), row, strict=True):
        if spelled is None and value is not None:
            raise BayesError(f'--partition gives {name}={value}, and "{name}" is {types[name]}.')
    return dict(zip(given, row, strict=True))


def matches(frame: DataFrame, scope: Scope) -> str:
    """A predicate, never null, for the rows of the frame that are in the scope."""
    types = dict(frame.dtypes)
    tests = [f"{quoted(name)} <=> {literal(value, types[name])}" for name, value in scope.items()]
    return " AND ".join(tests) or "true"


def _padded(value: str | None, metadata: Mapping[str, Any]) -> str | None:
    """As a char(n) column holds it. Spark shows such a column as a string."""
    char = re.fullmatch(r"char\((\d+)\).*", metadata.get("__CHAR_VARCHAR_TYPE_STRING", ""))
    return value.rstrip(" ").ljust(int(char[1])) if char and value is not None else value
