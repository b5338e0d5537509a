"""What a model store's log says: which versions there are, which is current, and their names.

Every entry states the current `version`, its `trained_on`, `lineage` and `record`, and all the
`aliases`. One that stores a version and leaves it aside has those four under `stored` as well. One
that prunes lists all that it `kept`, so that no reader goes further back.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bayes_spark.errors import BayesError, suggest
from bayes_spark.storage.log import Entry, Log

#: The name of the version that was stored last, be it current or not.
LATEST = "latest"
_ORIGIN = ("version", "trained_on", "lineage", "record")


@dataclass(frozen=True)
class Mention:
    """A version, as the log entry with this `number` has it. `is_saved` if that stored it."""

    version: str
    number: int
    time: str
    is_saved: bool
    origin: Entry


class Versions:
    """The log as it stands now. A commit on top of it fails if the log has grown since."""

    def __init__(self, log: Log, name: str) -> None:
        self.log, self.name = log, name
        self._numbers = log.numbers()[::-1]
        self._head = log.read(self._numbers[0]) if self._numbers else {}
        self.current: str | None = self._head.get("version")

    @cached_property
    def aliases(self) -> dict[str, str]:
        return next((entry["aliases"] for entry in self._entries() if "aliases" in entry), {})

    def commit(self, action: str, **changes: Any) -> bool:
        current = {key: self._head.get(key) for key in _ORIGIN}
        entry = {"action": action, **current, "aliases": self.aliases, **changes}
        return self.log.append(max(self._numbers, default=0), entry)

    def mentions(self) -> Iterator[Mention]:
        """Newest first, and a version perhaps many times."""
        for number, entry in zip(self._numbers, self._entries(), strict=True):
            if "kept" in entry:
                for kept in entry["kept"]:
                    origins = _origins(self.log.read(kept["entry"]))
                    origin = next(o for o in origins if o["version"] == kept["version"])
                    yield Mention(kept["version"], kept["entry"], kept["time"], True, origin)
                return
            for i, origin in enumerate(_origins(entry)):
                is_saved = entry["action"] == "save" and not i
                yield Mention(origin["version"], number, entry["time"], is_saved, origin)

    def find(self, name: str | None) -> Mention:
        """The current version, or the one with this hash or alias."""
        wanted, known = self.current, []
        if name is not None:
            wanted = name if is_version(name) else self.aliases.get(name)
        for mention in self.mentions():
            if mention.version == wanted:
                return mention
            if name == LATEST and mention.is_saved:
                return self.find(mention.version)
            known.append(mention.version)
        if not known:
            raise BayesError(f"There is no model at {self.name}. Check the address, or train one.")
        if name is None:
            raise BayesError(
                f"No version is current in {self.name}, as each was stored with --no-promote. "
                f"Promote one, or name it, as in {self.name}@{LATEST}."
            )
        names = [*self.aliases, LATEST, *known]
        raise BayesError(f"{self.name} has no version {name}. {suggest(name, names)}")

    def ever_held(self, versions: set[str]) -> bool:
        """Whether any of these was stored here, though it may have been pruned."""
        return any(o["version"] in versions for entry in self._entries() for o in _origins(entry))

    def listed(self) -> list[dict[str, Any]]:
        """Each version once, oldest first."""
        self.find(LATEST)
        first: dict[str, Mention] = {}
        for mention in reversed(list(self.mentions())):
            first.setdefault(mention.version, mention)
        return [
            {
                "version": version,
                "current": version == self.current,
                "aliases": sorted(name for name, named in self.aliases.items() if named == version),
                "time": mention.time,
                "trained_on": mention.origin["trained_on"],
            }
            for version, mention in first.items()
        ]

    def _entries(self) -> Iterator[Entry]:
        yield from [self._head] if self._numbers else []
        yield from map(self.log.read, self._numbers[1:])


def is_version(name: str) -> bool:
    return re.fullmatch("[0-9a-f]{16}", name) is not None


def check_alias(name: str) -> None:
    if not re.fullmatch(r"[^\W\d][\w.-]*", name) or is_version(name) or name == LATEST:
        raise BayesError(
            f'"{name}" cannot be an alias. Start with a letter, go on with letters, digits and '
            f'"._-", and use neither "{LATEST}" nor the form of a version.'
        )


def _origins(entry: Entry) -> list[Entry]:
    return [origin for origin in (entry.get("stored"), entry) if origin and origin.get("version")]
