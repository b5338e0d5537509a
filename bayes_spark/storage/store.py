"""The model store: immutable versions, and a log that says which is current.

    log/00000001.json            a commit: the version that became current, and its origin
    versions/<version>/          model.json and tables.arrow
    statistics/<name>.*          a partition's statistics, a subtotal or a track record
    _pruning/                    files that a prune has set aside

The log entry is written last, so a reader never sees half a model.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bayes_spark.errors import BayesError, ConflictError, suggest
from bayes_spark.learn.subtotals import subtotal_names, with_subtotals
from bayes_spark.learn.update import left_behind, same_job
from bayes_spark.metrics.track_record import TrackRecord
from bayes_spark.model.file_format import read_model, write_model
from bayes_spark.model.history import Packed, Reader
from bayes_spark.model.migration import lineage_of
from bayes_spark.model.model import Model
from bayes_spark.storage.files import Folder, data_files, is_hidden, shown
from bayes_spark.storage.log import Entry, Log
from bayes_spark.storage.versions import Mention, Versions, check_alias

ASIDE = "_pruning"
_INTERRUPTIONS = 20
_PARTS = ("log", "versions", "statistics")


def is_store_file(uri: str) -> bool:
    """Whether this is the name of a file that a store keeps, or will."""
    names = r"log/\d{8}|versions/[0-9a-f]{16}/\w+|statistics/[0-9a-f]{16}"
    return re.search(rf"/({names})\.(json|arrow)$", uri) is not None


def split_address(address: str) -> tuple[str, str | None]:
    """`M@VERSION` as (M, VERSION). An `@` before the last path segment is part of M."""
    match = re.fullmatch(r"((?:[\w+.-]+://[^/]*/|(?![\w+.-]+://)).+)@([^/@]+)", address)
    return (match[1], match[2]) if match else (address, None)


def home_of(aside: str) -> str:
    """Where a file was before a prune set it aside."""
    return re.sub(r"^.*/(?=(versions|statistics)/)", "", aside)


def _find(folder: Folder, path: str) -> bytes:
    """A file's content, from its own place or from where a prune holds it; empty if it is lost."""
    for _ in range(2):  # It may have moved while it was looked for.
        if (content := folder.read(path)) is not None:
            return content
        for aside in data_files(folder, ASIDE):
            if home_of(aside) == path and (content := folder.read(aside)) is not None:
                return content
    return b""


@dataclass(frozen=True)
class _Statistics:
    """Two files of one name, read when called."""

    folder: Folder
    name: str

    @property
    def paths(self) -> tuple[str, str]:
        return f"statistics/{self.name}.json", f"statistics/{self.name}.arrow"

    def __call__(self) -> tuple[bytes, bytes]:
        document = _find(self.folder, self.paths[0])
        return document, document and _find(self.folder, self.paths[1])

    def write(self, contents: tuple[bytes, bytes]) -> None:
        """Over any damaged files of the name."""
        for path, content in reversed(list(zip(self.paths, contents, strict=True))):
            if self.folder.read(path) != content:
                self.folder.write(path, content)


class Store:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.name = shown(folder.uri)
        self.log = Log(folder, "log")

    def check_writable(self) -> None:
        """Refuse a place that holds something else, or a log that this release cannot read."""
        if head := self.log.head():
            self.log.read(head)
        foreign = [n for n in self.folder.children() if n not in _PARTS and not is_hidden(n)]
        if self.folder.is_file() or (foreign and not head):
            raise BayesError(f"{self.name} holds something other than models. Use a new folder.")

    def versions(self) -> Versions:
        return Versions(self.log, self.name)

    def save(self, model: Model, promote: bool = True) -> None:
        """Store the model and make it current, unless that would undo another run's update."""
        document, tables = write_model(model)
        self.check_writable()
        interruptions_left = _INTERRUPTIONS
        while True:
            # The log is read first, so that a prune which removes any of these files is noticed.
            versions = self.versions()
            if promote:
                self._check_base(model, versions)
            saved = self._succeeding(model, versions)[0] if promote else model
            try:
                self._write(saved, document, tables)
            except FileNotFoundError:
                # A prune has taken the version's folder, with a file half written.
                if not (interruptions_left := interruptions_left - 1):
                    raise
                continue
            origin = _origin(saved)
            if versions.commit("save", **(origin if promote else {"stored": origin})):
                return

    def load(self, version: str | None = None, eager: bool = False) -> Model:
        """With `eager` all its files are read now, and the model outlives them."""
        return self.open(self.versions().find(version), eager)

    def open(self, mention: Mention, eager: bool = False) -> Model:
        def reader(name: str) -> Any:
            files = _Statistics(self.folder, name)
            return partial(tuple, files()) if eager else files

        model, record = self._read(mention.version, partial(_find, self.folder)), None
        history = [replace(part, read=reader(part.digest)) for part in model.history]
        names = subtotal_names(history)
        if name := mention.origin.get("record"):
            record = Packed(name, reader(name))
        return replace(
            model,
            history=with_subtotals(history, {r: Packed(n, reader(n)) for r, n in names.items()}),
            trained_on=mention.origin["trained_on"],
            lineage=lineage_of(mention.origin),
            track_record=record,
        )

    def promote(self, version: str) -> Model:
        while True:
            versions = self.versions()
            model, lacks = self._succeeding(self.open(versions.find(version)), versions)
            if model.version != versions.current:
                origin = {key: value for key, value in model.trained_on.items() if key != "lacks"}
                origin |= {"lacks": lacks} if lacks else {}
                lineage = replace(model.lineage, lacks=tuple(lacks))
                model = replace(model, trained_on=origin, lineage=lineage)
            self._write_record(model)
            if versions.commit("promote", **_origin(model)):
                return model

    def add_alias(self, alias: str, version: str | None) -> Model:
        check_alias(alias)
        while True:
            versions = self.versions()
            model = self.open(versions.find(version))
            if versions.commit("alias", aliases=versions.aliases | {alias: model.version}):
                return model

    def remove_alias(self, alias: str) -> Model:
        """The version that had the name."""
        while True:
            versions = self.versions()
            aliases = dict(versions.aliases)
            if aliases.pop(alias, None) is None:
                advice = suggest(alias, aliases) if aliases else "It has none."
                raise BayesError(f'{self.name} has no alias "{alias}". {advice}')
            model = self.open(versions.find(alias))
            if versions.commit("alias", aliases=aliases):
                return model

    def keep_record(self, model: Model) -> None:
        """Store the track record of the current version anew, if that is still this model."""
        while (versions := self.versions()).current == model.version:
            self._write_record(model)
            if versions.commit("test", record=_origin(model)["record"]):
                return

    def _check_base(self, model: Model, versions: Versions) -> None:
        ancestors = model.lineage.ancestors
        is_expected = versions.current in (None, model.version, *ancestors)
        if ancestors and not is_expected and versions.ever_held(set(ancestors)):
            raise ConflictError(
                f"This update was built on version {ancestors[-1]}, and {versions.current} is now "
                f"current in {self.name}. Nothing was changed. Update the current version instead."
            )

    def _succeeding(self, model: Model, versions: Versions) -> tuple[Model, list[str]]:
        """The model with the current version's tests, and the partitions that only that has."""
        if model.history and versions.current not in (None, *model.lineage.ancestors):
            with suppress(BayesError):  # A damaged version is replaced like any other.
                current = self.open(versions.find(None))
                if same_job(model, current):
                    record = TrackRecord.of(model).after(TrackRecord.of(current))
                    return record.attached_to(model), left_behind(model, current)
        return model, []

    def _write(self, model: Model, document: bytes, tables: bytes) -> None:
        present = {f"statistics/{name}" for name in self.folder.children("statistics")}
        for partition in model.history:
            files = _Statistics(self.folder, partition.digest)
            if not (self._is_own(partition.read) and present.issuperset(files.paths)):
                if isinstance(partition.read, _Statistics):
                    partition.statistics()  # Raises if its files are missing or damaged.
                files.write(partition.packed())
            for subtotal in partition.subtotals:
                if not self._is_own(subtotal.read):
                    self._write_packed(subtotal)
        self._write_record(model)
        if not self._is_whole(model):
            self.folder.write(f"versions/{model.version}/tables.arrow", tables)
            self.folder.write(f"versions/{model.version}/model.json", document)

    def _write_record(self, model: Model) -> None:
        if model.track_record:
            self._write_packed(model.track_record)

    def _write_packed(self, packed: Packed) -> None:
        if all(contents := packed.read()):
            _Statistics(self.folder, packed.name).write(contents)

    def _is_own(self, read: Reader | None) -> bool:
        return isinstance(read, _Statistics) and read.folder.uri == self.folder.uri

    def _read(self, version: str, read: Callable[[str], bytes | None]) -> Model:
        document, tables = (read(f"versions/{version}/{n}") for n in ("model.json", "tables.arrow"))
        return read_model(document or b"", tables or b"", f"{self.name}@{version}")

    def _is_whole(self, model: Model) -> bool:
        """A copy for scoring has the version too, and gives way to the model itself."""
        try:
            held = self._read(model.version, self.folder.read)
            return held.version == model.version and len(held.history) >= len(model.history)
        except BayesError:
            return False


def _origin(model: Model) -> Entry:
    return {
        "version": model.version,
        "trained_on": dict(model.trained_on),
        "lineage": model.lineage.stored(),
        "record": model.track_record and model.track_record.name,
    }
