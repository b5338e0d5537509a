"""Removes old versions, and every file that no kept version needs.

Files are first set aside, where readers still find them. Then one log entry commits the removal,
and only then are they deleted. If another run commits first, what it needs is put back; if it
commits second, it has to start again, and writes what has gone. A later prune takes over what a
killed one had set aside.
"""

import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bayes_spark.storage.files import Folder, data_files, is_hidden
from bayes_spark.storage.store import ASIDE, Store, home_of
from bayes_spark.storage.versions import LATEST, Mention, Versions


def pruned(store: Store, keep: int, dry_run: bool) -> dict[str, Any]:
    folder, own = store.folder, f"{ASIDE}/{uuid.uuid4().hex}"
    while True:
        versions = store.versions()
        kept, removed = _choose(versions, keep)
        needed = {stem for mention in kept for stem in _stems(store, mention)}
        unneeded = [path for path in _contents(folder) if _stem(path) not in needed]
        statistics = {_stem(path) for path in unneeded if path.startswith("statistics/")}
        summary = {
            "kept": [mention.version for mention in reversed(kept)],
            "removed": removed[::-1],
            "removed_statistics": len(statistics),
            "dry_run": dry_run,
        }
        if dry_run:
            return summary
        others = [path for name in folder.children(ASIDE) if (path := f"{ASIDE}/{name}") != own]
        place = f"{own}/{uuid.uuid4().hex}"
        for path in (*others, *unneeded):
            _move(folder, path, f"{place}/{path.removeprefix('_')}")
        for path in list(data_files(folder, own)):
            if _stem(home := home_of(path)) in needed and not folder.exists(home):
                folder.move(path, home)
        listed = [{"version": m.version, "time": m.time, "entry": m.number} for m in kept]
        is_idle = not removed and not any(data_files(folder, own))
        if is_idle or versions.commit("prune", kept=listed):
            folder.delete(own)
            return summary


def _choose(versions: Versions, keep: int) -> tuple[list[Mention], list[str]]:
    """The versions that stay and those that go, the one that was stored last first."""
    versions.find(LATEST)
    mentions = list(versions.mentions())
    freshest = {mention.version: mention for mention in reversed(mentions)}
    times = {mention.version: mention.time for mention in mentions}
    by_age = list(dict.fromkeys([*(m.version for m in mentions if m.is_saved), *freshest]))
    spared = {*by_age[:keep], versions.current, *versions.aliases.values()}
    kept = [replace(freshest[v], time=times[v]) for v in by_age if v in spared]
    return kept, [version for version in by_age if version not in spared]


def _stems(store: Store, mention: Mention) -> Iterator[str]:
    model = store.open(mention)
    yield f"versions/{model.version}"
    names = [model.track_record.name] if model.track_record else []
    for partition in model.history:
        names += [partition.digest, *(subtotal.name for subtotal in partition.subtotals)]
    yield from (f"statistics/{name}" for name in names)


def _contents(folder: Folder) -> Iterator[str]:
    for part in ("versions", "statistics"):
        yield from (f"{part}/{name}" for name in folder.children(part) if not is_hidden(name))


def _stem(path: str) -> str:
    """The version's folder, or the name that a pair of statistics files share."""
    return "/".join(path.split("/")[:2]).partition(".")[0]


def _move(folder: Folder, source: str, target: str) -> None:
    folder.move(source, target)
    if not source.startswith("statistics/"):
        # A bucket has no folders to move, only the files in them.
        for path in list(data_files(folder, source)):
            folder.move(path, target + path.removeprefix(source))
