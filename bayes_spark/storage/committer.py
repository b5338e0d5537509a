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

from bayes_spark.errors import BayesError
from bayes_spark.features.keys import partition_name
from bayes_spark.storage.files import DiskFullError, Folder, data_files, is_hidden, shown
from bayes_spark.storage.log import Entry, Log, to_json
from bayes_spark.storage.partitions import Scope, folder_values
from bayes_spark.storage.replacement import not_ours

#: Spark, Delta's VACUUM and Iceberg's clean-up all pass over a name that starts with "_".
HOME = "_bayes_spark"
_SUMMARIES = f"{HOME}/summaries"
_STAGING = f"{HOME}/staging"
_PREFIX = "scores-"
_SUCCESS = "_SUCCESS"
_STALE_SECONDS = 2 * 24 * 3600


class Committer:
    """One run's staging folder, and its commit."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.name = folder, shown(folder.uri)
        self.log = Log(folder, f"{HOME}/log")
        self.run = f"{int(time.time())}-{uuid.uuid4().hex[:12]}"
        self.staging = f"{_STAGING}/{self.run}"
        self._committed = False

    def recover(self) -> Entry:
        """Finish the latest commit, if it is unfinished, and return it."""
        self._head = self.log.head()
        entry = self.log.read(self._head) if self._head else {}
        if entry and self.folder.exists(f"{_STAGING}/{entry['run']}"):
            self._apply(entry)
        return entry

    def refuse_foreign(self) -> None:
        ours = self.folder.exists(HOME)
        foreign = [path for path in data_files(self.folder) if not (ours and is_scores(path))]
        foreign += [name for name in ("_delta_log", "_spark_metadata") if self.folder.exists(name)]
        if foreign or self.folder.is_file():
            raise not_ours(self.name, f", such as {foreign[0]}" if foreign else "")

    def staged(self, part: str, reported: Sequence[str]) -> list[str]:
        """The files in a part of the staging folder.

        If finished tasks have `reported` theirs, any other is from a failed attempt.
        """
        root = f"{self.staging}/{part}"
        seen = [file.removeprefix(f"{root}/") for file in data_files(self.folder, root)]
        if not seen or not set(reported) <= set(seen):
            raise BayesError(
                f"Spark wrote the scores where this process cannot see them: {self.name} is not "
                "shared with the executors. Nothing was changed. Write to shared storage."
            )
        return sorted(reported) or seen

    def moves(self, part: str, files: Sequence[str], first: int) -> dict[str, str]:
        """Where each staged file is to go, numbered from `first`."""
        moves = {}
        for number, file in enumerate(files, first):
            folder, name = posixpath.split(file)
            # The ending, which names any codec, follows the writer's own counter.
            ending = re.split(r"[-.]c\d{3,}(?=\.)", name)[-1]
            name = f"{_PREFIX}{self.run}-{number:05d}{ending}"
            moves[f"{self.staging}/{part}/{file}"] = posixpath.join(folder, name)
        return moves

    def commit(self, entry_after: Callable[[Entry], Entry]) -> None:
        """`entry_after` the latest entry is asked again whenever another run commits first."""
        while not self._committed:
            entry = entry_after(self.recover()) | {"run": self.run}
            # Set first: if the commit's outcome is unknown, the staged files must stay.
            self._committed = True
            try:
                self._committed = self.log.append(self._head, entry)
            except DiskFullError:
                self._committed = False
                raise
        self.recover()
        self.sweep()

    def discard(self) -> None:
        """Remove what was staged, unless it has been committed."""
        if not self._committed:
            self.folder.delete(self.staging)

    def sweep(self) -> None:
        """Remove what runs that were killed long ago had staged."""
        for run in self.folder.children(_STAGING):
            started = run.partition("-")[0]
            if started.isdigit() and int(started) < time.time() - _STALE_SECONDS:
                self.folder.delete(f"{_STAGING}/{run}")

    def _apply(self, entry: Entry) -> None:
        emptied = {posixpath.dirname(path) for path in entry["remove"]}
        filled = {posixpath.dirname(path) for path in entry["move"].values()}
        for path in sorted({""} | emptied | filled):
            self.folder.delete(posixpath.join(path, _SUCCESS))
        for path in entry["remove"]:
            self.folder.delete(path)
        for staged, path in entry["move"].items():
            self.folder.move(staged, path)
        filled |= {path for path in emptied - filled if any(data_files(self.folder, path))}
        for path in emptied - filled:
            self.folder.delete(_summary_file(partition_name(folder_values(path))))
            while path and all(map(is_hidden, self.folder.children(path))):
                self.folder.delete(path)
                path = posixpath.dirname(path)
        write_summaries(self.folder, entry["summaries"])
        for path in sorted({""} | filled, reverse=True):
            self.folder.write(posixpath.join(path, _SUCCESS), b"")
        self.folder.delete(f"{_STAGING}/{entry['run']}")


def is_scores(file: str) -> bool:
    return posixpath.basename(file).startswith(_PREFIX)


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
