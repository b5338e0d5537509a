"""The model store: immutable versions, and a log that says which is current.

    log/00000001.json            a commit: the version that became current, and its origin
    versions/<version>/          model.json and tables.arrow
    statistics/<digest>.*        one partition's statistics, shared between versions

The log entry is written last, so a reader never sees half a model.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from bayes_spark.errors import BayesError, ConflictError, suggest
from bayes_spark.lake.files import Folder, is_hidden, redacted
from bayes_spark.lake.log import Entry, Log
from bayes_spark.model.file_format import read_model, write_model
from bayes_spark.model.model import Model

_PARTS = ("log", "versions", "statistics")


def split_address(address: str) -> tuple[str, str | None]:
    """`M@VERSION` as (M, VERSION). An `@` before the last path segment is part of M."""
    match = re.fullmatch(r"((?:[\w+.-]+://[^/]*/|(?![\w+.-]+://)).+)@([^/@]+)", address)
    return (match[1], match[2]) if match else (address, None)


class Store:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.name = redacted(folder.uri).removeprefix("file:")
        self.log = Log(folder, "log")

    def check_writable(self) -> None:
        """Refuse a place that holds something else."""
        foreign = [n for n in self.folder.children() if n not in _PARTS and not is_hidden(n)]
        if self.folder.is_file() or (foreign and not self.log.head()):
            raise BayesError(f"{self.name} holds something other than models. Use a new folder.")

    def save(self, model: Model) -> None:
        """Store the model and make it current, unless that would undo another run's update."""
        self.check_writable()
        for partition in model.history:
            stem = f"statistics/{partition.digest}"
            if not self.folder.exists(f"{stem}.json"):
                tree, tables = partition.packed()
                self.folder.write(f"{stem}.arrow", tables)
                self.folder.write(f"{stem}.json", tree)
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
            replace(part, read=partial(self._statistics, part.digest)) for part in model.history
        )
        return replace(model, history=history, trained_on=entry["trained_on"])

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

    def _statistics(self, digest: str) -> tuple[bytes, bytes]:
        tree, tables = (self.folder.read(f"statistics/{digest}.{e}") for e in ("json", "arrow"))
        return tree or b"", tables or b""
