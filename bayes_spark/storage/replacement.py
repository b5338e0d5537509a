"""Which scores a run replaces, which files hold them, and whether new rows fit those that stay.

A folder's name spells its value by the type that the key had then: `v=1`, and later `v=1.0`.
"""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import eq

from bayes_spark.errors import BayesError, ConflictError
from bayes_spark.features.keys import alike, partition_name
from bayes_spark.storage.files import data_files
from bayes_spark.storage.log import Entry, Log
from bayes_spark.storage.partitions import Scope, folder_values

_ALL_AGAIN = "score everything again with --overwrite and no --partition"


@dataclass(frozen=True)
class Replacement:
    """The rows of `output` that a run replaces: those in `scope`, or all where that is empty.

    Unless `may_replace`, existing rows there are a reason to refuse. `types` are the SQL types
    of the new rows' columns.
    """

    output: str
    scope: Scope
    may_replace: bool
    partition_columns: tuple[str, ...]
    types: Mapping[str, str]

    @property
    def keys_in_files(self) -> Scope:
        """The part of the scope that names no folder."""
        return {k: v for k, v in self.scope.items() if k not in self.partition_columns}

    def candidates(self, log: Log) -> list[str]:
        """The files that may hold rows in the scope."""
        found = data_files(log.folder, enter=lambda folder: self._has_folder(folder, alike))
        files = [file for file in found if self._is_replaced(file, log)]
        if files and not self.may_replace and not self.keys_in_files:
            raise self.refusal()
        return files

    def check_within(self, files: Sequence[str]) -> None:
        for folder in map(posixpath.dirname, files):
            if not self._has_folder(folder, eq):
                raise self.unrepeatable(f"they belong in {folder!r}")

    def check_fit(self, old: Entry, new: Entry, shares_files: bool = False) -> None:
        """Rows that stay must read as one table with the new, and to share files, be just alike."""
        if not old or not self.scope:
            return
        faults = [
            f"its {key.replace('_', ' ')} {old[key]} would become {new[key]}"
            for key in ("format", "partition_columns")
            if old[key] != new[key]
        ]
        before, now = (
            {n: t for n, t in layout["columns"].items() if n not in self.partition_columns}
            for layout in (old, new)
        )
        typed, differ = before.keys() & now.keys(), shares_files and before.keys() != now.keys()
        if new["format"] == "csv":  # It is read by position, and only keys need their types.
            typed &= {mark + key for key in self.scope for mark in ("", "'")}
            differ = list(before) != list(now)
        faults += changes({n: before[n] for n in sorted(typed)}, {n: now[n] for n in typed})
        faults += [f"its columns {list(before)} would become {list(now)}"] * differ
        if faults:
            raise self.misfit(faults)

    def refusal(self) -> BayesError:
        if scope := partition_name(self.scope):
            return BayesError(
                f"{self.output} has scores for {scope}. To replace all of them with the rows that "
                "pass --where, add --overwrite."
            )
        return BayesError(
            f"{self.output} has scores already. Name the rows to replace with --partition, "
            "or replace all of them with --overwrite."
        )

    def unrepeatable(self, reason: str) -> BayesError:
        return BayesError(
            f"A rerun would not find these scores under {partition_name(self.scope)}: {reason}. "
            "Nothing was changed. Choose the rows by another key, or leave --partition out."
        )

    def misfit(self, faults: Sequence[str], remedy: str = _ALL_AGAIN) -> BayesError:
        return BayesError(
            f"These scores do not fit those in {self.output}: {'; '.join(faults)}. "
            f"Write to another output, or {remedy}."
        )

    def layouts_of(self, files: Sequence[str], log: Log) -> Iterator[Entry]:
        """The entries that brought these files in."""
        left, numbers = set(files), log.numbers()
        while left:
            if not numbers:
                raise self.misfit([f"its log does not say which columns {min(left)} has"])
            entry = log.read(numbers.pop())
            if brought := left.intersection(entry["move"].values()):
                left -= brought
                yield entry

    def _has_folder(self, folder: str, same: Callable[[str | None, str | None], bool]) -> bool:
        values = folder_values(folder)
        return all(same(values[k], value or None) for k, value in self.scope.items() if k in values)

    def _is_replaced(self, file: str, log: Log) -> bool:
        """Two spellings are one partition as numbers or times, and two as text."""
        values, scope = folder_values(posixpath.dirname(file)), self.scope
        respelled = [key for key in scope if key in values and values[key] != (scope[key] or None)]
        if not respelled:
            return True
        layouts = [self.types, *_types_when_written(file, log)]
        as_text = [{_is_text(types.get(key, "string")) for types in layouts} for key in respelled]
        if {True} in as_text:
            return False
        if any(True in kinds for kinds in as_text):
            old, new = (partition_name({k: v[k] for k in respelled}) for v in (values, scope))
            fault = f"its {old} may or may not be {new}, as the key is text in only one of the runs"
            raise self.misfit([fault], f"read the input as before, or {_ALL_AGAIN}")
        return True


def not_ours(output: str, sign: str = "") -> BayesError:
    return BayesError(
        f"{output} holds something other than bayes-spark's scores{sign}. "
        "Nothing was changed. Choose another --output."
    )


def overtaken(output: str) -> BayesError:
    return ConflictError(f"Another run changed {output} meanwhile. Run this again.")


def changes(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """How the columns' types differ, in words."""
    pairs = ((n, before.get(n, "absent"), now.get(n, "absent")) for n in {**before, **now})
    return [
        f'its column "{n}" would change from {old} to {new}' for n, old, new in pairs if old != new
    ]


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
