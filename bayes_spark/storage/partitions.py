"""Partition folders, `key=value`, as Spark spells them."""

import re
from typing import Any
from urllib.parse import unquote

from bayes_spark.features.keys import NULL_FOLDER
from bayes_spark.features.values import text

#: Column to value as Spark casts it to a string; None is null.
Scope = dict[str, str | None]
_ESCAPED = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""")


def folder_name(column: str, value: Any, keeps_empty: bool = False) -> str:
    key, spelled = (_ESCAPED.sub(lambda c: f"%{ord(c[0]):02X}", s) for s in (column, text(value)))
    is_null = value is None or (value == "" and not keeps_empty)
    return f"{key}={NULL_FOLDER if is_null else spelled}"


def folder_values(folder: str) -> dict[str, str | None]:
    """The keys and values along a folder's path. Of a repeated key, the innermost counts."""
    pairs = (segment.split("=", 1) for segment in folder.split("/") if "=" in segment)
    return {unquote(key): None if value == NULL_FOLDER else unquote(value) for key, value in pairs}
