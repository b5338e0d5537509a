"""The files of a table that has no catalog, and the values in their `key=value` folders."""

import glob
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyarrow import fs

from bayes_spark.errors import BayesError
from bayes_spark.features.keys import SORTS_AS_TEXT, given_value, in_order, parse, spell
from bayes_spark.features.schema import Hints, fold
from bayes_spark.formats.scan import Declined, Piece
from bayes_spark.formats.types import INSTANT, type_for
from bayes_spark.storage.arrow_files import arrow_path
from bayes_spark.storage.files import is_hidden, scheme, shown
from bayes_spark.storage.partitions import Scope, folder_values


def list_files(storage: fs.FileSystem, uri: str, is_pattern: bool) -> list[Piece] | Declined:
    """The files that Spark would list, and any empty ones, with their folders' values as text."""
    path = arrow_path(uri if scheme(uri) else f"file:{posixpath.abspath(uri)}").rstrip("/")
    prefix = "file:" if storage.type_name == "local" else f"{scheme(uri)}://"
    if is_pattern and (storage.type_name != "local" or re.search(r"[{\\]|\[[!^]", uri)):
        return Declined("only Spark expands its pattern")
    pieces = []
    for root in sorted(glob.glob(path)) if is_pattern else [path]:
        if is_pattern and is_hidden(posixpath.basename(root)):
            continue
        if (entry := storage.get_file_info(root)).is_file:
            pieces.append(Piece(prefix + root, entry.size))
            continue
        if storage.get_file_info(f"{root}/_spark_metadata").type != fs.FileType.NotFound:
            return Declined("a stream's log says which of its files count")
        values: dict[str, Scope] = {}
        for entry in _walk(storage, root):
            folder = posixpath.dirname(entry.path[len(root) + 1 :])
            if folder not in values:
                if folder and not all("=" in name for name in folder.split("/")):
                    return Declined("it has folders that are not named key=value")
                values[folder] = folder_values(folder)
            pieces.append(Piece(prefix + entry.path, entry.size, values[folder]))
    if len({tuple(piece.partition) for piece in pieces if piece.size}) > 1:
        return Declined("its files are not all under the same keys")
    return sorted(pieces, key=lambda piece: piece.uri)


def _walk(storage: fs.FileSystem, root: str) -> Iterable[fs.FileInfo]:
    for top in storage.get_file_info(fs.FileSelector(root)):
        if not is_hidden(top.base_name):
            below = fs.FileSelector(top.path, recursive=True)
            for entry in [top] if top.is_file else storage.get_file_info(below):
                names = entry.path[len(root) + 1 :].split("/")
                is_copy = entry.path.endswith("._COPYING_")
                if entry.is_file and not is_copy and not any(map(is_hidden, names)):
                    yield entry
    if storage.type_name == "local" and os.path.isdir(root):
        yield from _dead_links(root)


def _dead_links(folder: str) -> Iterable[fs.FileInfo]:
    """As empty files, since pyarrow lists no link whose target is gone."""
    with os.scandir(folder) as entries:
        for entry in (entry for entry in entries if not is_hidden(entry.name)):
            if entry.is_dir():
                yield from _dead_links(entry.path)
            elif entry.is_symlink() and not entry.is_file():
                is_partition = "=" in entry.name
                yield fs.FileInfo(entry.path + "/" * is_partition, fs.FileType.File, size=0)


def refuse_empty(empty: Iterable[str], filled: Iterable[str]) -> None:
    """Spark passes over a file of no bytes, and a whole day may vanish with it."""
    if not (empty := [uri for uri in empty if not uri.endswith("$folder$")]):
        return
    folders = {posixpath.dirname(uri) + "/" for uri in filled}
    for uri in empty:
        own, path = posixpath.dirname(uri) + "/", shown(uri).rstrip("/")
        if os.path.islink(path) and not os.path.exists(path):
            raise BayesError(f"{path} is a link to nothing. Restore its target, or delete it.")
        if uri.endswith(".parquet") or not any(folder.startswith(own) for folder in folders):
            raise BayesError(
                f"{shown(uri)} is empty: it has no rows, and not even one byte. "
                "Write or copy it again, or delete it."
            )


@dataclass(frozen=True)
class Partitions:
    """The keys, the files that `--partition` selects by them, and the table's first and last."""

    keys: pa.Schema
    scope: Scope
    chosen: list[Piece]
    ends: list[Piece]
    zone: str
    is_narrowed: bool

    def narrowed(self, keep: Callable[[Piece], bool]) -> "Partitions":
        return replace(self, chosen=list(filter(keep, self.chosen)), is_narrowed=True)

    def filled(self) -> list[Piece]:
        found = [piece for piece in self.chosen if piece.size]
        refuse_empty((p.uri for p in self.chosen if not p.size), (p.uri for p in found))
        return found


def partitions_of(
    files: Sequence[Piece], partition: Mapping[str, Any], hints: Hints, zone: str, *, infers: bool
) -> Partitions:
    """Unless it `infers`, a key is text but where the model knows it as something else."""
    if not (filled := [piece for piece in files if piece.size]):
        refuse_empty([piece.uri for piece in files], [])
        raise BayesError("The input's address or pattern matches no files. Check it.")
    names = list(filled[0].partition)
    if other := next((piece for piece in filled if list(piece.partition) != names), None):
        raise BayesError(
            f"{shown(other.uri)} is not under the same keys as {shown(filled[0].uri)}. "
            "Move it, or read one folder at a time."
        )
    files = [piece for piece in files if list(piece.partition) == names]
    kinds = dict.fromkeys(map(fold, hints.numbers if infers else ()), "float")
    kinds |= {fold(name): kind for name, kind in (hints.expected or {}).items()}
    given = {fold(key): value for key, value in partition.items()}
    types, typed, scope = {}, {}, {}
    for name in names:
        found = {value for piece in files if (value := piece.partition.get(name)) is not None}
        types[name], typed[name] = _key(name, found, kinds.get(fold(name)), zone, infers)
        if fold(name) in given:
            scope[name] = spell(given_value(name, types[name], given[fold(name)], zone), zone)
    shared: dict[tuple[Any, ...], Mapping[str, Any] | None] = {}
    chosen = []
    for piece in files:
        if (texts := tuple(map(piece.partition.get, names))) not in shared:
            values = {name: typed[name].get(t) for name, t in zip(names, texts, strict=True)}
            is_chosen = all(spell(values[name], zone) == scope[name] for name in scope)
            shared[texts] = values if is_chosen else None
        if (own := shared[texts]) is not None:
            chosen.append(Piece(piece.uri, piece.size, own))
    for name in hints.since.keys() & set(names):
        days = {value: spell(value, zone) or "" for value in typed[name].values()}
        sure = {value: day for value, day in days.items() if re.fullmatch(SORTS_AS_TEXT, day)}
        first = hints.since[name]
        past = {value for value, day in sure.items() if len(day) == len(first) and day < first}
        chosen = [piece for piece in chosen if piece.partition[name] not in past] or chosen[-1:]
    if hints.skips:
        skipped = {id(own) for own in shared.values() if own and hints.skips(own)}
        chosen = [piece for piece in chosen if id(piece.partition) not in skipped] or chosen[-1:]
    ends = [filled[0], _last(filled)]
    return Partitions(pa.schema(types), scope, chosen, ends, zone, len(chosen) < len(files))


def _last(files: Sequence[Piece]) -> Piece:
    """The last file of the latest folder."""
    last_in = {tuple(piece.partition.values()): piece for piece in files}
    return last_in[in_order(last_in)[-1]]


def _key(
    name: str, texts: Collection[str], kind: Any, zone: str, infers: bool
) -> tuple[pa.DataType, dict[Any, Any]]:
    """A key has its inferred type if that keeps each folder's name, or if the model needs it."""
    digits = min(max((len(value.lstrip("+-")) for value in texts), default=1), 38)
    inferred = [pa.int32(), pa.int64(), pa.decimal128(digits), pa.float64(), pa.date32(), INSTANT]
    known = [type_for(kind)] if kind in ("boolean", "integer", "float", "date") else []
    is_inferred = infers and texts and kind not in ("string", "boolean")
    for dtype in inferred if is_inferred else known:
        values = {value: parse(value, dtype, zone) for value in sorted(texts)}
        if None in values.values() or (infers and dtype == pa.date32() and " " in "".join(texts)):
            continue
        if kind is None and any(spell(values[value], zone) != value for value in texts):
            break
        first: dict[str | None, str] = {}
        for value in values if infers else ():
            if (other := first.setdefault(spell(values[value], zone), value)) != value:
                raise BayesError(
                    f"The folders {name}={other} and {name}={value} would be one partition, since "
                    f'"{name}" is {kind} in the model. Rename one, or train again with the key as '
                    "text."
                )
        return dtype, values
    return pa.string(), {value: value for value in texts}
