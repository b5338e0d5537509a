"""Tells which format a table is in."""

import re

from bayes_spark.errors import BayesError
from bayes_spark.lake.files import Folder, data_files, redacted

_BY_ENDING = {"parquet": "parquet", "orc": "orc", "json": "json", "jsonl": "json", "ndjson": "json"}
_BY_FIRST_BYTES = {b"PAR1": "parquet", b"ORC": "orc", b"{": "json"}
_TEXT = ("csv", "tsv", "txt")


def glob_root(uri: str) -> str:
    """The folder that holds everything which a glob matches; any other address unchanged."""
    return re.sub(r"(^|/)[^/]*[*?\[{].*", r"\1", uri) or "."


def detect_format(folder: Folder, uri: str, given: str | None) -> str:
    """The format at `uri`, whose `glob_root` is `folder`. Anything unknown is taken for CSV."""
    if not folder.exists():
        raise BayesError(f"There is nothing at {redacted(uri)}. Check the address.")
    if folder.exists("_delta_log"):
        if given not in (None, "delta"):
            raise BayesError(
                f"{redacted(uri)} is a Delta table, and reading it as {given} would bring back "
                "deleted rows. Leave --format out."
            )
        return "delta"
    if given:
        return given
    if any(name.endswith(".metadata.json") for name in folder.children("metadata")):
        return "iceberg"
    if by_name := _by_ending(uri):
        return by_name
    first = "" if folder.is_file() else next(data_files(folder), None)
    if first is None:
        raise BayesError(f"{redacted(uri)} holds no files, so there are no rows.")
    start = folder.read(first, 4) or b""
    by_content = next((f for magic, f in _BY_FIRST_BYTES.items() if start.startswith(magic)), None)
    return _by_ending(first) or by_content or "csv"


def _by_ending(path: str) -> str | None:
    name = re.sub(r"\.(gz|bz2|zst|snappy|lz4)$", "", path.rstrip("/").lower())
    ending = name.rpartition(".")[2]
    return "csv" if ending in _TEXT else _BY_ENDING.get(ending)
