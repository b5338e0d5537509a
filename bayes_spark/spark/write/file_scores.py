"""Scores as Parquet, ORC or CSV files in partition folders, replaced without loss.

New files are staged under `_bayes_spark/`. The commit is one log entry, which lists the files to
remove and to move in. Whoever finds the latest entry unfinished finishes it, so a killed run
leaves the old rows or, after the next run, the new ones. `_SUCCESS` is absent in between.
"""

import posixpath
import time
import uuid
from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from bayes_spark.errors import BayesError, ConflictError
from bayes_spark.features.values import partition_name
from bayes_spark.formats.detect import format_for_new
from bayes_spark.formats.parquet_writer import TaskWriter
from bayes_spark.spark.write.csv_output import CSV_OPTIONS, flatten, guard_formulas, guarded
from bayes_spark.spark.write.destination import Replacement, misfit, model_versions, not_ours
from bayes_spark.spark.write.stored_scores import StoredScores
from bayes_spark.storage.files import Folder, data_files, is_hidden, redacted
from bayes_spark.storage.log import Entry, Log
from bayes_spark.storage.partitions import folder_values
from bayes_spark.storage.replaced_files import in_scope, replaced_files
from bayes_spark.storage.summaries import HOME, summary_file, write_summaries

_PREFIX = "scores-"
_SUCCESS = "_SUCCESS"
_STALE_SECONDS = 2 * 24 * 3600


class FileScores:
    def __init__(
        self, spark: SparkSession, folder: Folder, format: str | None, replacement: Replacement
    ) -> None:
        self.spark = spark
        self.folder = folder
        self.replacement = replacement
        self.name = redacted(folder.uri).removeprefix("file:")
        self.log = Log(folder, f"{HOME}/log")
        self.run = f"{int(time.time())}-{uuid.uuid4().hex[:12]}"
        self.staging = f"{HOME}/staging/{self.run}"
        self._committed = False
        self._reported: set[str] | None = None
        self._carried: list[str] | None = None

        self._refuse_foreign()
        _, self._last = self._recover()
        self.format = format or self._last.get("format") or format_for_new(folder.uri)
        self._replaced_files()

    def model_versions(self) -> list[str]:
        if not (files := self._replaced_files()):
            return []
        unlogged: Entry = {"format": self.format, "partition_columns": [], "columns": {}}
        stored = StoredScores(self.spark, self.folder.uri, self._last or unlogged)
        old = stored.read(files)
        return model_versions(old.where(stored.matches(old, self.replacement.scope)))

    def stage(self, frame: DataFrame, classes: Sequence[str] = ()) -> None:
        if self.format == "csv":
            frame = guard_formulas(flatten(frame, classes), but=self.replacement.partition_columns)
        self._schema = frame.schema
        self._check_layout(self._last)
        self._write(frame, "new")
        self._carry_over()

    def task_writer(self, schema: StructType) -> TaskWriter | None:
        """A way for tasks to stage the rows themselves, in place of `stage`, if there is one."""
        if self.format != "parquet":
            return None
        self._schema = schema
        self._check_layout(self._last)
        uri = f"{self.folder.uri}/{self.staging}/new"
        return TaskWriter.of(self.spark, uri, schema, self.replacement.partition_columns)

    def staged_by_tasks(self, files: Sequence[str]) -> None:
        """Keep these of the task writer's files; any other is from an attempt that failed."""
        self._reported = {f"{self.staging}/new/{file}" for file in files}
        self._carry_over()

    def _carry_over(self) -> None:
        if set(self.replacement.scope) - set(self.replacement.partition_columns):
            if self.format == "csv":
                self._check_keys_survive()
            # These keys name no folder, so the other rows of the same files must be carried over.
            self._carried = self._replaced_files()
            if self._carried:
                self._check_carried(self._carried)
                self._write(self._rows_outside_scope(self._carried), "carried")

    def publish(self, summaries: dict[str, Any]) -> None:
        moves = {}
        for n, path in enumerate(self._staged_files()):
            _, part, *folders, _ = path.removeprefix(self.staging).split("/")
            if part == "new" and not in_scope("/".join(folders), self.replacement.scope):
                raise self.replacement.unrepeatable(f"they belong in {'/'.join(folders)!r}")
            ending = posixpath.basename(path).partition(".c000")[2] or f".{self.format}"
            moves[path] = "/".join([*folders, f"{_PREFIX}{self.run}-{n:05d}{ending}"])
        if not moves:
            raise BayesError(
                f"Spark wrote the scores where this process cannot see them: {self.name} is not "
                "shared with the executors. Nothing was changed. Write to shared storage."
            )
        while not self._committed:
            head, last = self._recover()
            self._check_layout(last)
            removed = self._replaced_files()
            if self._carried not in (None, removed):
                raise ConflictError(f"Another run changed {self.name} meanwhile. Run this again.")
            entry = self._layout() | {"run": self.run, "remove": removed, "move": moves}
            # Set first: if the commit's outcome is unknown, the staged files must stay.
            self._committed = True
            self._committed = self.log.append(head, entry | {"summaries": summaries})
        self._recover()
        self._sweep()

    def discard(self) -> None:
        if not self._committed:
            self.folder.delete(self.staging)

    def _staged_files(self) -> list[str]:
        """None at all, if any that a task wrote cannot be seen from here."""
        new, carried = (
            [*data_files(self.folder, f"{self.staging}/{p}")] for p in ("new", "carried")
        )
        if self._reported is None:
            return new + carried
        return sorted(self._reported) + carried if self._reported <= set(new) else []

    def _write(self, frame: DataFrame, part: str) -> None:
        writer = frame.write.partitionBy(*self.replacement.partition_columns).format(self.format)
        if self.format == "csv":
            writer = writer.options(**CSV_OPTIONS)
        writer.save(f"{self.folder.uri}/{self.staging}/{part}")

    def _rows_outside_scope(self, files: list[str]) -> DataFrame:
        stored = StoredScores(self.spark, self.folder.uri, self._layout())
        old = stored.read(files, self._schema)
        outside = old.where(~stored.matches(old, self.replacement.scope))
        if not self.replacement.may_replace and outside.count() < old.count():
            raise self.replacement.refusal(self.name)
        return outside

    def _check_keys_survive(self) -> None:
        """CSV does not give back every value that is written to it."""
        folder = f"{self.staging}/new"
        if files := [file.removeprefix(f"{folder}/") for file in data_files(self.folder, folder)]:
            stored = StoredScores(self.spark, f"{self.folder.uri}/{folder}", self._layout())
            new = stored.read(files)
            if not new.where(~stored.matches(new, self.replacement.scope)).isEmpty():
                raise self.replacement.unrepeatable("CSV does not hold that value exactly")

    def _replaced_files(self) -> list[str]:
        return replaced_files(self.log, self.replacement, self.name)

    def _layout(self) -> Entry:
        return {
            "format": self.format,
            "partition_columns": list(self.replacement.partition_columns),
            "columns": {field.name: field.dataType.simpleString() for field in self._schema},
        }

    def _check_layout(self, last: Entry) -> None:
        """New rows must read as one table with the rows that stay."""
        if not last or not self.replacement.scope:
            return
        new = self._layout()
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
            keys = set(map(guarded, self.replacement.scope))
            faults += _changed_types(before, {n: t for n, t in now.items() if n in keys})
        if faults:
            raise misfit(self.name, faults)

    def _check_carried(self, files: list[str]) -> None:
        """Carried rows are read with the new columns, and may be older than the last commit."""
        if self.format == "csv":  # All of its files have the same columns.
            return
        old = StoredScores(self.spark, self.folder.uri, self._layout()).read(files)
        before, now = self._in_files(dict(old.dtypes)), self._in_files(self._layout()["columns"])
        faults = _changed_types(before, now)
        if set(before) != set(now):
            faults.append(f"its columns {list(before)} would become {list(now)}")
        if faults:
            raise misfit(self.name, faults)

    def _in_files(self, types: dict[str, str]) -> dict[str, str]:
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
            self.folder.delete(summary_file(partition_name(folder_values(path))))
            while path and all(map(is_hidden, self.folder.children(path))):
                self.folder.delete(path)
                path = posixpath.dirname(path)
        write_summaries(self.folder, entry["summaries"])
        for path in sorted({""} | filled, reverse=True):
            self.folder.write(posixpath.join(path, _SUCCESS), b"")
        self.folder.delete(f"{HOME}/staging/{entry['run']}")

    def _sweep(self) -> None:
        """Remove what runs that were killed long ago had staged."""
        for run in self.folder.children(f"{HOME}/staging"):
            started = run.partition("-")[0]
            if started.isdigit() and int(started) < time.time() - _STALE_SECONDS:
                self.folder.delete(f"{HOME}/staging/{run}")


def _changed_types(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [
        f'its column "{name}" would change from {before[name]} to {now[name]}'
        for name in now
        if before.get(name, now[name]) != now[name]
    ]
