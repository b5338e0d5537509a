"""The model store: immutable versions, and a log that says which is current.

    log/00000001.json            a commit: the version that became current, and its origin
    versions/<version>/          model.json and tables.arrow
    statistics/<digest>.*        one partition's statistics, shared between versions

The log entry is written last, so a reader never sees half a model.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakSet

from bayes_spark.errors import BayesError, ConflictError, suggest
from bayes_spark.model.file_format import read_model, write_model
from bayes_spark.model.history import Partition
from bayes_spark.model.model import Model
from bayes_spark.storage.files import Folder, is_hidden, redacted
from bayes_spark.storage.log import Entry, Log

_PARTS = ("log", "versions", "statistics")
#: Models as a store gave them. One from an earlier release need not hash to its version today.
_LOADED: WeakSet[Model] = WeakSet()


def is_store_file(uri: str) -> bool:
    """Whether this is the name of a file that a store keeps, or will."""
    names = r"log/\d{8}|versions/[0-9a-f]{16}/\w+|statistics/[0-9a-f]{16}"
    return re.search(rf"/({names})\.(json|arrow)$", uri) is not None


def split_address(address: str) -> tuple[str, str | None]:
    """`M@VERSION` as (M, VERSION). An `@` before the last path segment is part of M."""
    match = re.fullmatch(r"((?:[\w+.-]+://[^/]*/|(?![\w+.-]+://)).+)@([^/@]+)", address)
    return (match[1], match[2]) if match else (address, None)


@dataclass(frozen=True)
class _Statistics:
    """One partition's two files, read when called."""

    folder: Folder
    digest: str

    def __call__(self) -> tuple[bytes, bytes]:
        stem = f"statistics/{self.digest}"
        return self.folder.read(f"{stem}.json") or b"", self.folder.read(f"{stem}.arrow") or b""

    def write(self, tree: bytes, tables: bytes) -> None:
        self.folder.write(f"statistics/{self.digest}.arrow", tables)
        self.folder.write(f"statistics/{self.digest}.json", tree)


class Store:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.name = redacted(folder.uri).removeprefix("file:")
        self.log = Log(folder, "log")

    def check_writable(self) -> None:
        """Refuse a place that holds something else, or a log that this release cannot read."""
        if head := self.log.head():
            self.log.read(head)
        foreign = [n for n in self.folder.children() if n not in _PARTS and not is_hidden(n)]
        if self.folder.is_file() or (foreign and not head):
            raise BayesError(f"{self.name} holds something other than models. Use a new folder.")

    def save(self, model: Model) -> None:
        """Store the model and make it current, unless that would undo another run's update."""
        if model not in _LOADED and model.sealed().version != model.version:
            raise BayesError(
                f"This model is a changed copy of version {model.version}, so it was not saved. "
                "Save the original, and give options such as priors when you score."
            )
        self.check_writable()
        for partition in model.history:
            self._save_statistics(partition)
        if not self._is_whole(model.version):
            document, tables = write_model(model)
            self.folder.write(f"versions/{model.version}/tables.arrow", tables)
            self.folder.write(f"versions/{model.version}/model.json", document)
        trained_on = {key: value for key, value in model.trained_on.items() if key != "ancestors"}
        entry = {"action": "save", "version": model.version, "trained_on": trained_on}
        while not self.log.append(self._head_before(model), entry):
            pass

    def load(self, version: str | None = None) -> Model:
        entry = self._entry(version)
        model = self._read(entry["version"])
        history = tuple(
            replace(part, read=_Statistics(self.folder, part.digest)) for part in model.history
        )
        model = replace(model, history=history, trained_on=entry["trained_on"])
        _LOADED.add(model)
        return model

    def promote(self, version: str) -> Model:
        model = self.load(version)
        entry = {"action": "promote", "version": model.version, "trained_on": model.trained_on}
        while not self.log.append(self.log.head(), entry):
            pass
        return model

    def versions(self) -> list[dict[str, Any]]:
        """Each version once, oldest first."""
        current = self._entry(None)["version"]
        found: dict[str, dict[str, Any]] = {}
        for entry in reversed(list(self._entries())):
            version = entry["version"]
            listed = {"version": version, "current": version == current, "time": entry["time"]}
            found.setdefault(version, listed | {"trained_on": entry["trained_on"]})
        return list(found.values())

    def _save_statistics(self, partition: Partition) -> None:
        """Write those that come from elsewhere, over any damaged files of their name."""
        if isinstance(partition.read, _Statistics):
            if partition.read.folder.uri == self.folder.uri:
                return
            partition.statistics()  # Raises if the other store's files are missing or damaged.
        stored = _Statistics(self.folder, partition.digest)
        if (packed := partition.packed()) != stored():
            stored.write(*packed)

    def _head_before(self, model: Model) -> int:
        head = self.log.head()
        ancestors = model.trained_on.get("ancestors", ())
        current = self.log.read(head)["version"] if head else None
        if current not in (None, model.version, *ancestors) and any(
            self.folder.exists(f"versions/{version}") for version in ancestors
        ):
            raise ConflictError(
                f"This update was built on version {ancestors[-1]}, and {current} is now current "
                f"in {self.name}. Nothing was changed. Update the current version instead."
            )
        return head

    def _entries(self) -> Iterator[Entry]:
        return map(self.log.read, reversed(self.log.numbers()))

    def _entry(self, version: str | None) -> Entry:
        known = []
        for entry in self._entries():
            if version in (None, entry["version"]):
                return entry
            known.append(entry["version"])
        if version is None or not known:
            raise BayesError(f"There is no model at {self.name}. Check the address, or train one.")
        raise BayesError(f"{self.name} has no version {version}. {suggest(version, known)}")

    def _read(self, version: str) -> Model:
        document = self.folder.read(f"versions/{version}/model.json")
        tables = self.folder.read(f"versions/{version}/tables.arrow")
        return read_model(document or b"", tables or b"", f"{self.name}@{version}")

    def _is_whole(self, version: str) -> bool:
        try:
            return self._read(version).version == version
        except BayesError:
            return False
