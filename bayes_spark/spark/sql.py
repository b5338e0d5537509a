"""Names and partition values in Spark SQL."""

import re
from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.schema import fold
from bayes_spark.features.values import text
from bayes_spark.storage.partitions import NULL_FOLDER, Scope

_DATE = r"[-+]?\d{4,}-\d\d?-\d\d?"
_WHOLE_DATES = {
    "date": _DATE + r"([ T]00:00(:00(\.0+)?)?(Z|[-+]\d\d:?\d\d)?)?",  # or its midnight
    "timestamp": _DATE + "([ T].+)?",
    "timestamp_ntz": _DATE + "([ T].+)?",
}


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def sql_types(schema: StructType) -> dict[str, str]:
    return {field.name: field.dataType.simpleString() for field in schema}


def literal(value: str | None, sql_type: str = "string") -> str:
    """Hexadecimal, so that no character and no parser setting can change its meaning."""
    string = "NULL" if value is None else f"CAST(X'{value.encode().hex()}' AS string)"
    return f"TRY_CAST({string} AS {sql_type})"


def scope_value(value: Any) -> str | None:
    return None if value in (None, NULL_FOLDER) else text(value)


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
        given[name] = _padded(scope_value(value), frame.schema[name].metadata)
        check_whole_date(name, given[name], types[name])
    if not given:
        return given
    casts = [f"CAST({literal(value, types[name])} AS string)" for name, value in given.items()]
    (row,) = frame.sparkSession.sql(f"VALUES ({', '.join(casts)})").collect()
    for (name, value), spelled in zip(given.items(), row, strict=True):
        if spelled is None and value is not None:
            raise BayesError(f'--partition gives {name}={value}, and "{name}" is {types[name]}.')
    return dict(zip(given, row, strict=True))


def check_whole_date(name: str, value: str | None, sql_type: str) -> None:
    """Spark's cast would complete a part of a date, and pass over whatever follows a whole one."""
    pattern = _WHOLE_DATES.get(sql_type)
    if pattern and value is not None and not re.fullmatch(pattern, value.strip()):
        raise BayesError(
            f'--partition gives {name}={value}, and "{name}" is {sql_type}. '
            "Give a whole date, such as 2026-12-01, or choose a range with --where."
        )


def matches(frame: DataFrame, scope: Scope) -> str:
    """A predicate, never null, for the rows of the frame that are in the scope."""
    types = dict(frame.dtypes)
    tests = [f"{quoted(name)} <=> {literal(value, types[name])}" for name, value in scope.items()]
    return " AND ".join(tests) or "true"


def _padded(value: str | None, metadata: Mapping[str, Any]) -> str | None:
    """As a char(n) column holds it. Spark shows such a column as a string."""
    char = re.fullmatch(r"char\((\d+)\).*", metadata.get("__CHAR_VARCHAR_TYPE_STRING", ""))
    return value.rstrip(" ").ljust(int(char[1])) if char and value is not None else value
