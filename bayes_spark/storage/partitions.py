"""Partition folders, `key=value`, as Spark spells them."""

import re
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

from bayes_spark.features.values import text

#: Column to value as Spark casts it to a string; None is null.
Scope = dict[str, str | None]
#: What a partition folder has in place of a null value.
NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_ESCAPED = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""")
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)[df]?")
_TIME = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)(?:[ t](\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?))?)?)?")


def folder_name(column: str, value: Any, keeps_empty: bool = False) -> str:
    key, spelled = (_ESCAPED.sub(lambda c: f"%{ord(c[0]):02X}", s) for s in (column, text(value)))
    is_null = value is None or (value == "" and not keeps_empty)
    return f"{key}={NULL_FOLDER if is_null else spelled}"


def folder_values(folder: str) -> dict[str, str | None]:
    """The keys and values along a folder's path. Of a repeated key, the innermost counts."""
    pairs = (segment.split("=", 1) for segment in folder.split("/") if "=" in segment)
    return {unquote(key): None if value == NULL_FOLDER else unquote(value) for key, value in pairs}


def alike(one: str | None, other: str | None) -> bool:
    """Whether some type reads both as one value, as it does `01`, `1` and `1.0`."""
    return one == other or (one is not None and other is not None and _value(one) == _value(other))


def _value(spelled: str) -> Any:
    spelled = spelled.strip().lower()
    if number := _NUMBER.fullmatch(spelled):
        return Decimal(number[1])
    if time := _TIME.fullmatch(spelled):
        return tuple(Decimal(part or 0) for part in time.groups())
    return spelled
