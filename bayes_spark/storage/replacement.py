"""Which scores a run replaces, and which files hold them.

A folder's name spells its value by the type that the key had then: `v=1`, and later `v=1.0`.
"""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import eq

from bayes_spark.errors import BayesError
from bayes_spark.features.keys import alike, partition_name
from bayes_spark.storage.files import data_files
from bayes_spark.storage.log import Log
from bayes_spark.storage.partitions import Scope, folder_values


@dataclass(frozen=True)
class Replacement:
    """The rows that a run replaces: those in `scope`, or all where that is empty.

    Unless `may_replace`, existing rows there are a reason to refuse. `types` are the SQL types
    of the input's columns.
    """

    partition_columns: tuple[str, ...]
    scope: Scope
    may_replace: bool
    types: dict[str, str]

    @property
    def keys_in_files(self) -> Scope:
        """The part of the scope that names no folder."""
        return {k: v for k, v in self.scope.items() if k not in self.partition_columns}

    def refusal(self, output: str) -> BayesError:
        if scope := partition_name(self.scope):
            return BayesError(
                f"{output} has scores for {scope}. To replace all of them with the rows that "
                "pass --where, add --overwrite."
            )
        return BayesError(
            f"{output} has scores already. Name the rows to replace with --partition, "
            "or replace all of them with --overwrite."
        )

    def unrepeatable(self, reason: str) -> BayesError:
        return BayesError(
            f"A rerun would not find these scores under {partition_name(self.scope)}: {reason}. "
            "Nothing was changed. Choose the rows by another key, or leave --partition out."
        )


def not_ours(output: str, sign: str = "") -> BayesError:
    return BayesError(
        f"{output} holds something other than bayes-spark's scores{sign}. "
        "Nothing was changed. Choose another --output."
    )


def misfit(
    output: str,
    faults: Sequence[str],
    remedy: str = "score everything again with --overwrite and no --partition",
) -> BayesError:
    return BayesError(
        f"These scores do not fit those in {output}: {'; '.join(faults)}. "
        f"Write to another output, or {remedy}."
    )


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
    if files and not replacement.may_replace and not replacement.keys_in_files:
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
