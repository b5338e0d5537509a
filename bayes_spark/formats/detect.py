"""Tells which format a table is in."""

import re
from collections.abc import Callable
from typing import NamedTuple

from bayes_spark.errors import BayesError
from bayes_spark.storage.files import Folder, data_files, expand_home, redacted, shown

_BY_ENDING = {"parquet": "parquet", "orc": "orc", "json": "json", "jsonl": "json", "ndjson": "json"}
_BY_FIRST_BYTES = {b"PAR1": "parquet", b"ORC": "orc", b"{": "json"}
_TEXT = ("csv", "tsv", "txt")
_ICEBERG_COMMIT = re.compile(r"(v\d+|\d{5}-.+)(\.gz)?\.metadata\.json")


def glob_root(uri: str) -> str:
    """The folder that holds everything which a glob matches; any other address unchanged."""
    return re.sub(r"(^|/)[^/]*[*?\[{].*", r"\1", uri) or "."


def glob_escaped(path: str) -> str:
    """A pattern that matches this path alone."""
    return re.sub(r"([\[\]{}*?\\])", r"\\\1", path)


def logged_format(folder: Folder) -> str | None:
    """The format of a table whose log, and not its folder, says which files hold its rows."""
    if folder.exists("_delta_log"):
        return "delta"
    return "iceberg" if any(map(_ICEBERG_COMMIT.fullmatch, folder.children("metadata"))) else None


def enclosing_tables(uri: str) -> set[str]:
    """Where a table would be, if this were one of its partition folders or data files."""
    delta = re.sub(r"(/[^/]+=[^/]*)*(/[^/]+\.parquet)?/?$", "", uri, count=1)
    return {delta, delta.removesuffix("/data")} - {uri.rstrip("/")}


def detect_format(folder: Folder, uri: str, given: str | None) -> str:
    """The format at `uri`, whose `glob_root` is `folder`. Anything unknown is taken for CSV."""
    if not folder.exists():
        raise BayesError(f"There is nothing at {redacted(uri)}. Check the address.")
    if logged := logged_format(folder):
        if given not in (None, logged):
            raise BayesError(
                f"{redacted(uri)} is a table in {logged} format, and reading it as {given} would "
                "bring back deleted rows. Leave --format out."
            )
        return logged
    if given:
        return given
    # A folder's files say more than its name does.
    if (folder.is_file() or glob_root(uri) != uri) and (by_name := format_by_ending(uri)):
        return by_name
    first = "" if folder.is_file() else next(data_files(folder), None)
    if first is None:
        raise BayesError(f"{redacted(uri)} holds no files, so there are no rows.")
    start = folder.read(first, 4) or b""
    by_content = next((f for magic, f in _BY_FIRST_BYTES.items() if start.startswith(magic)), None)
    return format_by_ending(first) or by_content or format_by_ending(uri) or "csv"


class Located(NamedTuple):
    """What is at an input's address. `folder` holds all that a pattern matches."""

    address: str
    folder: Folder
    format: str
    is_pattern: bool

    @property
    def pattern(self) -> str:
        """The address as Spark takes it."""
        return self.address if self.is_pattern else glob_escaped(self.address)

    @property
    def origin(self) -> dict[str, str]:
        return {"input": shown(self.address), "format": self.format}


def locate(uri: str, given: str | None, open_folder: Callable[[str], Folder]) -> Located:
    if not uri:
        raise BayesError("The input's address is empty. Give a path, table:NAME or sql:QUERY.")
    uri = expand_home(uri)
    folder = open_folder(root := glob_root(uri))
    if folder.exists() and root != uri and open_folder(uri).exists():
        folder = open_folder(root := uri)  # a name such as "sales [2026].csv"
    format = detect_format(folder, uri, given)
    for table in enclosing_tables(folder.uri) if format not in ("delta", "iceberg") else ():
        try:
            logged = logged_format(open_folder(table))
        except Exception:  # Access may be granted to this folder alone.
            continue
        if logged:
            raise BayesError(
                f"{redacted(folder.uri)} is part of a table in {logged} format, and may hold "
                f"deleted rows. Read {redacted(table)}, and choose rows with --partition."
            )
    return Located(folder.uri if root == uri else uri, folder, format, root != uri)


def format_for_new(uri: str) -> str:
    """The format of a new output for which none is given."""
    return next((f for f in ("csv", "orc") if uri.rstrip("/").lower().endswith(f".{f}")), "parquet")


def format_by_ending(path: str) -> str | None:
    name = re.sub(r"\.(gz|bz2|zst|snappy|lz4)$", "", path.rstrip("/").lower())
    ending = name.rpartition(".")[2]
    return "csv" if ending in _TEXT else _BY_ENDING.get(ending)
