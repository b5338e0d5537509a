"""Scores as Parquet, ORC or CSV files in a folder, on any storage and from either engine."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.engine.runner import Input
from bayes_spark.errors import BayesError
from bayes_spark.features.keys import NULL_FOLDER, parse, partition_name, spell
from bayes_spark.features.schema import fold
from bayes_spark.features.values import text
from bayes_spark.formats.csv_output import flattened, guarded, spelled
from bayes_spark.formats.destination import FILE, Batches, Destination, Engine, Outgoing, Request
from bayes_spark.formats.detect import format_for_new
from bayes_spark.formats.file_writer import check_storable, holds_int96, key_type, only_spark_writes
from bayes_spark.scoring.scorer import TaskResult
from bayes_spark.storage.committer import Committer
from bayes_spark.storage.files import Folder, data_files
from bayes_spark.storage.log import Entry
from bayes_spark.storage.places import check_place
from bayes_spark.storage.replacement import Replacement, overtaken


class FolderScores(Destination):
    """`engine` reads the old scores before there is an input.

    `int96` is the form of Parquet's timestamps where no rows stay to decide it.
    """

    def __init__(self, folder: Folder, engine: Engine, request: Request, int96: bool = False):
        self.folder, self.engine, self.request, self._default_int96 = folder, engine, request, int96
        self.committer = Committer(folder)
        self.last = self.committer.recover()
        self.format = request.format or self.last.get("format") or format_for_new(folder.uri)
        self._moves: dict[str, str] = {}
        self._told: tuple[Replacement, list[str]] | None = None

    def needs_spark(self, columns: pa.Schema) -> str:
        int96 = bool(self.request.partition and self.last.get("int96"))
        return only_spark_writes(columns, self.format, int96)

    def versions(self) -> list[str]:
        """The input is not open yet, so the stored columns say what `--partition` means."""
        types, zone, scope = self.last.get("columns", {}), self.engine.zone, {}
        names = {fold(name.removeprefix("'")): name.removeprefix("'") for name in types}
        for key, given in self.request.partition.items():
            name = names.get(fold(key), key)
            value = parse(text(given), key_type(types.get(name, "")), zone)
            typed = text(given) if value is None else spell(value, zone)
            scope[name] = None if given in (None, NULL_FOLDER) else typed
        keys = tuple(self.last.get("partition_columns", ()))
        guess = Replacement(self.committer.name, scope, True, keys, types)
        self._told = guess, self._versions(self.engine, guess)
        return self._told[1]

    def stage(self, rows: Outgoing) -> list[TaskResult]:
        engine, source, committer = rows.engine, rows.source, self.committer
        keys, types = source.schema.partition_columns, engine.types(rows.schema)
        own = Replacement(committer.name, source.scope, self.request.may_replace, keys, types)
        check_place(self.folder.uri, source.locations, keys, self.engine.open_folder)
        committer.refuse_foreign()
        self._replacement, self._candidates = own, own.candidates(committer.log)
        guess, told = self._told or (own, [])  # The input may pad or type a key otherwise.
        if guess.scope != own.scope and self._versions(engine, own) != told:
            spelling = partition_name(own.scope)
            raise BayesError(f'With --same-version, spell the key as stored: "{spelling}".')

        check_storable(rows.schema, self.format)
        if self.format == "csv":
            rows = rows.typed().then(partial(flattened, classes=rows.classes, but=keys))
            types = engine.types(rows.schema)
        layout: Entry = {"format": self.format, "partition_columns": list(keys), "columns": types}
        is_timed = "timestamp" in str([*types.values()]) or (own.scope and "int96" in self.last)
        if self.format == "parquet" and is_timed:
            layout["int96"] = self._int96()
        self._layout = layout
        own.check_fit(self.last, layout)
        if own.keys_in_files:
            test = _Test.of(own, layout, engine.zone)
            self._carry_over(rows, test)
            stray = own.unrepeatable(f"{self.format.upper()} does not hold that value exactly")
            rows = rows.then(partial(test.require, stray))
        return self._write(rows, "new")

    def publish(self, summaries: dict[str, Any]) -> None:
        own = self._replacement

        def entry_after(last: Entry) -> Entry:
            own.check_fit(last, self._layout)
            candidates = own.candidates(self.committer.log)
            if own.keys_in_files and candidates != self._candidates:
                raise overtaken(own.output)
            removed = self._removed if own.keys_in_files else candidates
            return self._layout | {"remove": removed, "move": self._moves, "summaries": summaries}

        self.committer.commit(entry_after)

    def discard(self) -> None:
        self.committer.discard()

    def _int96(self) -> bool:
        """Parquet has two forms of timestamp, and the rows that stay decide which."""
        if not self.request.partition or self.last.get("format") != "parquet":
            return self._default_int96
        if "int96" in self.last:
            return self.last["int96"]
        old = next(data_files(self.folder), None)
        return holds_int96(self.folder.read(old) or b"") if old else self._default_int96

    def _write(self, rows: Outgoing, part: str) -> list[TaskResult]:
        place = f"{self.committer.staging}/{part}"
        tasks = rows.engine.write(rows, f"{self.folder.uri}/{place}", self._layout)
        if tasks:
            files = self.committer.staged(part, [file for task in tasks for file in task.files])
            self._replacement.check_within(files if part == "new" else [])
            self._moves |= self.committer.moves(part, files, len(self._moves))
        return tasks

    def _carry_over(self, new: Outgoing, test: "_Test") -> None:
        """Files with no row in the scope stay. The other rows of the rest are written again."""
        own, engine, keys = self._replacement, new.engine, self._replacement.partition_columns
        for layout in own.layouts_of(self._candidates, self.committer.log):
            own.check_fit(layout, self._layout, shares_files=True)
        found = self._survey(engine, self._candidates, self._layout, test)
        inside, outside = ({f.file for f in found if f.is_inside is side} for side in (True, False))
        if inside and not own.may_replace:
            raise own.refusal()
        self._removed = [file for file in self._candidates if posixpath.basename(file) in inside]
        if mixed := [file for file in self._removed if posixpath.basename(file) in outside]:
            as_text = new.schema.names if self.format == "csv" else keys
            schema = pa.schema(
                pa.field(f.name, pa.string()) if f.name in as_text else f for f in new.schema
            )
            old = engine.read(self.folder.uri, mixed, self._layout, schema)
            carried = Outgoing(engine, old, schema.names, schema).typed().then(test.outside)
            if not self._write(carried, "carried"):
                raise overtaken(own.output)

    def _versions(self, engine: Engine, own: Replacement) -> list[str]:
        if "model_version" not in self.last.get("columns", ()):
            return []
        test = _Test.of(own, self.last, engine.zone)
        found = self._survey(engine, own.candidates(self.committer.log), self.last, test)
        return sorted({f.version for f in found if f.is_inside and f.version})

    def _survey(
        self, engine: Engine, files: Sequence[str], layout: Entry, test: "_Test"
    ) -> set["_Found"]:
        if not files:
            return set()
        keys = [(name, pa.string() if test.is_csv else v.type) for name, v in test.wanted.items()]
        schema = pa.schema([*keys, (FILE, pa.string()), ("model_version", pa.string())])
        old: Input = engine.read(self.folder.uri, files, layout, schema)
        return set().union(*old.gather(schema.names, test.survey))


class _Found(NamedTuple):
    """A file has rows of this version, inside the scope or outside it."""

    file: str
    version: str | None
    is_inside: bool


@dataclass(frozen=True)
class _Test:
    """Tells the rows in a scope by the keys that files hold. Folders have decided for the others.

    `wanted` has an array of one value for each such key, under the files' name for it.
    """

    wanted: Mapping[str, pa.Array]
    is_csv: bool

    @classmethod
    def of(cls, replacement: Replacement, layout: Entry, zone: str) -> "_Test":
        is_csv, wanted = layout["format"] == "csv", {}
        for key, value in replacement.keys_in_files.items():
            name, value = (guarded(key), value and guarded(value)) if is_csv else (key, value)
            if name in layout["columns"]:
                dtype = key_type(layout["columns"][name])
                wanted[name] = pa.array(
                    [None if value is None else parse(value, dtype, zone)], dtype
                )
        return cls(wanted, is_csv)

    def inside(self, batch: pa.RecordBatch) -> pa.Array:
        stored = (
            (spelled(batch[n]) if self.is_csv else batch[n], v) for n, v in self.wanted.items()
        )
        tests = (pc.is_in(column.cast(value.type), value) for column, value in stored)
        return reduce(pc.and_, tests, pa.repeat(True, len(batch)))

    def outside(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.filter(pc.invert(self.inside(batch)))

    def require(self, otherwise: BayesError, batch: pa.RecordBatch) -> pa.RecordBatch:
        if self.inside(batch).false_count:
            raise otherwise
        return batch

    def survey(self, number: int, batches: Batches) -> set[_Found]:
        found = set()
        for batch in batches:
            columns = [batch[FILE], batch["model_version"], self.inside(batch)]
            kinds = pa.table(columns, _Found._fields).group_by(_Found._fields).aggregate([])
            found |= {_Found(**row | {"file": unquote(row["file"])}) for row in kinds.to_pylist()}
        return found
