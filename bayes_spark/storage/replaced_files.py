"""Finds the files of scores that a run replaces, though a key's type may change between runs.

A folder's name spells its value by the type that the key had then: `v=1`, and later `v=1.0`.
"""

import posixpath
from collections.abc import Callable
from operator import eq

from bayes_spark.features.values import partition_name
from bayes_spark.spark.sql import Scope
from bayes_spark.spark.write.destination import Replacement, misfit
from bayes_spark.storage.files import data_files
from bayes_spark.storage.log import Log
from bayes_spark.storage.partitions import alike, folder_values


def in_scope(
    folder: str, scope: Scope, same: Callable[[str | None, str | None], bool] = eq
) -> bool:
    values = folder_values(folder)
    return all(same(values[key], value or None) for key, value in scope.items() if key in values)


def replaced_files(log: Log, replacement: Replacement, output: str) -> list[str]:
    """The files that may hold rows in the scope."""
    scope = replacement.scope
    found = data_files(log.folder, enter=lambda folder: in_scope(folder, scope, alike))
    files = [file for file in found if _is_replaced(file, log, replacement, output)]
    if files and not replacement.may_replace and set(scope) <= set(replacement.partition_columns):
        raise replacement.refusal(output)
    return files


def _is_replaced(file: str, log: Log, replacement: Replacement, output: str) -> bool:
    """Two spellings are one partition as numbers or times, and two as text."""
    values, scope = folder_values(posixpath.dirname(file)), replacement.scope
    respelled = [key for key in scope if key in values and values[key] != (scope[key] or None)]
    if not respelled:
        return True
    layouts = [replacement.types, *_types_when_written(file, log)]
    as_text = [{_is_text(types.get(key, "string")) for types in layouts} for key in respelled]
    if {True} in as_text:
        return False
    if any(True in kinds for kinds in as_text):
        old, new = (partition_name({key: v[key] for key in respelled}) for v in (values, scope))
        fault = f"its {old} may or may not be {new}, as the key is text in only one of the two runs"
        remedy = "read the input as before, or score everything again with --overwrite"
        raise misfit(output, [fault], f"{remedy} and no --partition")
    return True


def _types_when_written(file: str, log: Log) -> list[dict[str, str]]:
    """The columns' types in each run that may have named the file's folder."""
    folder, layouts = posixpath.dirname(file), []
    for entry in map(log.read, reversed(log.numbers())):
        staged = [old for old, new in entry["move"].items() if posixpath.dirname(new) == folder]
        if any(f"/{entry['run']}/new/" in path for path in staged):
            layouts.append(entry["columns"])
        # Rows that were carried over are in a folder that an earlier run named.
        if staged and not any(f"/{entry['run']}/carried/" in path for path in staged):
            break
    return layouts or [{}]


def _is_text(sql_type: str) -> bool:
    return sql_type.startswith(("string", "varchar", "char"))
