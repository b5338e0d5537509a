"""Publishes staged files of scores in partition folders, whoever wrote them, without loss.

New files are staged under `_bayes_spark/`. The commit is one log entry, which lists the files to
remove and to move in. Whoever finds the latest entry unfinished finishes it, so a killed run
leaves the old rows or, after the next run, the new ones. `_SUCCESS` is absent in between.
"""

import posixpath
import re
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote

from bayes_spark.errors import BayesError, ConflictError
from bayes_spark.features.keys import partition_name
from bayes_spark.storage.files import DiskFullError, Folder, data_files, is_hidden, redacted
from bayes_spark.storage.log import Entry, Log, to_json
from bayes_spark.storage.partitions import Scope, folder_values
from bayes_spark.storage.replacement import Replacement, in_scope, misfit, not_ours, replaced_files

#: Spark, Delta's VACUUM and Iceberg's clean-up all pass over a name that starts with "_".
HOME = "_bayes_spark"
_SUMMARIES = f"{HOME}/summaries"
_PREFIX = "scores-"
_SUCCESS = "_SUCCESS"
_STALE_SECONDS = 2 * 24 * 3600


class Committer:
    """A stager calls `prepare`, writes below `staging`/new, and carries over below /carried.

    `format` is the one given, or else that of the scores which are there, or else `default`.
    """

    def __init__(
        self, folder: Folder, replacement: Replacement, format: str | None, default: str
    ) -> None:
        self.folder, self.replacement = folder, replacement
        self.name = redacted(folder.uri).removeprefix("file:")
        self.log = Log(folder, f"{HOME}/log")
        self.staging = new_staging()
        self.run = posixpath.basename(self.staging)
        #: The files that finished tasks wrote, if they say; any other is from a failed attempt.
        self.reported: Sequence[str] | None = None
        self._committed = False
        self._carried: list[str] | None = None

        self._refuse_foreign()
        _, self.last = self._recover()
        self.format = format or self.last.get("format") or default
        keys = list(replacement.partition_columns)
        self.layout: Entry = {"format": self.format, "partition_columns": keys, "columns": {}}
        self.replaced_files()

    def replaced_files(self) -> list[str]:
        return replaced_files(self.log, self.replacement, self.name)

    def prepare(
        self, columns: Mapping[str, str], holds_int96: Callable[[bytes], bool], int96: bool = False
    ) -> None:
        """Name the new rows' columns and their SQL types, which must fit the rows that stay.

        Parquet has two forms of timestamp. Rows that stay decide which, and otherwise `int96`.
        """
        self.layout["columns"] = dict(columns)
        self._check_layout(self.last)
        if self.replacement.scope and "int96" in self.last:
            self.layout["int96"] = self.last["int96"]
        elif self.format == "parquet" and any("timestamp" in type for type in columns.values()):
            old = next(data_files(self.folder), None) if self.replacement.scope else None
            self.layout["int96"] = holds_int96(self.folder.read(old) or b"") if old else int96

    @property
    def int96(self) -> bool:
        return self.layout.get("int96", False)

    def files_to_carry(self) -> list[str]:
        """Where a key of the scope names no folder, the files whose other rows must be kept."""
        if self.replacement.keys_in_files:
            self._carried = self.replaced_files()
        return self._carried or []

    def check_carried(self, columns: Mapping[str, str]) -> None:
        """Carried rows are read with the new columns, and may be older than the last commit."""
        before, now = self._in_files(columns), self._in_files(self.layout["columns"])
        faults = _changed_types(before, now)
        if set(before) != set(now):
            faults.append(f"its columns {list(before)} would become {list(now)}")
        if faults:
            raise misfit(self.name, faults)

    def staged(self, part: str) -> list[str]:
        """The files below `new` or `carried`."""
        root = f"{self.staging}/{part}"
        return [file.removeprefix(f"{root}/") for file in data_files(self.folder, root)]

    def publish(self, summaries: dict[str, Any]) -> None:
        """Replace the rows, and store each summary under its partition's `key=value,...` name."""
        moves = self._moves()
        while not self._committed:
            head, last = self._recover()
            self._check_layout(last)
            removed = self.replaced_files()
            if self._carried not in (None, removed):
                raise ConflictError(f"Another run changed {self.name} meanwhile. Run this again.")
            entry = self.layout | {"run": self.run, "remove": removed, "move": moves}
            # Set first: if the commit's outcome is unknown, the staged files must stay.
            self._committed = True
            try:
                self._committed = self.log.append(head, entry | {"summaries": summaries})
            except DiskFullError:
                self._committed = False
                raise
        self._recover()
        sweep(self.folder)

    def discard(self) -> None:
        """Remove what was staged, unless it has been committed."""
        if not self._committed:
            self.folder.delete(self.staging)

    def _moves(self) -> dict[str, str]:
        seen = self.staged("new")
        new = seen if self.reported is None else sorted(self.reported)
        if not new or not set(new) <= set(seen):
            raise unshared(self.name)
        moves: dict[str, str] = {}
        for part, files in (("new", new), ("carried", self.staged("carried"))):
            for file in files:
                folder, name = posixpath.split(file)
                if part == "new" and not in_scope(folder, self.replacement.scope):
                    raise self.replacement.unrepeatable(f"they belong in {folder!r}")
                # The ending, which names any codec, follows the writer's own counter.
                ending = re.split(r"[-.]c\d{3,}(?=\.)", name)[-1]
                name = f"{_PREFIX}{self.run}-{len(moves):05d}{ending}"
                moves[f"{self.staging}/{part}/{file}"] = posixpath.join(folder, name)
        return moves

    def _check_layout(self, last: Entry) -> None:
        """New rows must read as one table with the rows that stay."""
        if not last or not self.replacement.scope:
            return
        new = self.layout
        faults = [
            f"its {key.replace('_', ' ')} {last[key]} would become {new[key]}"
            for key in ("format", "partition_columns")
            if last[key] != new[key]
        ]
        before, now = self._in_files(last["columns"]), self._in_files(new["columns"])
        if self.format != "csv":
            faults += _changed_types(before, now)
        elif list(before) != list(now):  # CSV is read by position.
            faults.append(f"its columns {list(before)} would become {list(now)}")
        else:
            keys = {mark + key for key in self.replacement.scope for mark in ("", "'")}
            faults += _changed_types(before, {n: t for n, t in now.items() if n in keys})
        if faults:
            raise misfit(self.name, faults)

    def _in_files(self, types: Mapping[str, str]) -> dict[str, str]:
        return {n: t for n, t in types.items() if n not in self.replacement.partition_columns}

    def _refuse_foreign(self) -> None:
        ours = self.folder.exists(HOME)
        paths = data_files(self.folder)
        foreign = [p for p in paths if not (ours and posixpath.basename(p).startswith(_PREFIX))]
        foreign += [name for name in ("_delta_log", "_spark_metadata") if self.folder.exists(name)]
        if foreign or self.folder.is_file():
            raise not_ours(self.name, f", such as {foreign[0]}" if foreign else "")

    def _recover(self) -> tuple[int, Entry]:
        """Finish the latest commit, if it is unfinished, and return it."""
        head = self.log.head()
        entry = self.log.read(head) if head else {}
        if entry and self.folder.exists(f"{HOME}/staging/{entry['run']}"):
            self._apply(entry)
        return head, entry

    def _apply(self, entry: Entry) -> None:
        emptied = {posixpath.dirname(path) for path in entry["remove"]}
        filled = {posixpath.dirname(path) for path in entry["move"].values()}
        for path in sorted({""} | emptied | filled):
            self.folder.delete(posixpath.join(path, _SUCCESS))
        for path in entry["remove"]:
            self.folder.delete(path)
        for staged, path in entry["move"].items():
            self.folder.move(staged, path)
        for path in emptied - filled:
            self.folder.delete(_summary_file(partition_name(folder_values(path))))
            while path and all(map(is_hidden, self.folder.children(path))):
                self.folder.delete(path)
                path = posixpath.dirname(path)
        write_summaries(self.folder, entry["summaries"])
        for path in sorted({""} | filled, reverse=True):
            self.folder.write(posixpath.join(path, _SUCCESS), b"")
        self.folder.delete(f"{HOME}/staging/{entry['run']}")


def new_staging() -> str:
    return f"{HOME}/staging/{int(time.time())}-{uuid.uuid4().hex[:12]}"


def sweep(folder: Folder) -> None:
    """Remove what runs that were killed long ago had staged."""
    for run in folder.children(f"{HOME}/staging"):
        started = run.partition("-")[0]
        if started.isdigit() and int(started) < time.time() - _STALE_SECONDS:
            folder.delete(f"{HOME}/staging/{run}")


def unshared(output: str) -> BayesError:
    return BayesError(
        f"Spark wrote the scores where this process cannot see them: {output} is not "
        "shared with the executors. Nothing was changed. Write to shared storage."
    )


def _changed_types(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [
        f'its column "{name}" would change from {before[name]} to {now[name]}'
        for name in now
        if before.get(name, now[name]) != now[name]
    ]


def _summary_file(partition: str) -> str:
    return f"{_SUMMARIES}/{quote(partition, safe='=,') or 'all'}.json"


def write_summaries(folder: Folder, summaries: Mapping[str, Any]) -> None:
    for partition, summary in summaries.items():
        folder.write(_summary_file(partition), to_json(summary))


def remove_summaries(folder: Folder, scope: Scope) -> None:
    pairs = [partition_name({key: value}) for key, value in scope.items()]
    for file in folder.children(_SUMMARIES):
        if all(f",{pair}," in f",{unquote(file.removesuffix('.json'))}," for pair in pairs):
            folder.delete(f"{_SUMMARIES}/{file}")
