"""The places where scores must not go."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import fold
from bayes_spark.storage.committer import HOME
from bayes_spark.storage.files import Folder, is_within, local_folder, scheme, shown
from bayes_spark.storage.partitions import folder_values


def refuse_overlap(output: str, uri: str, sources: Sequence[str]) -> None:
    target = _canonical(uri)
    for location in map(_canonical, sources):
        if location.startswith(target) or target.startswith(location):
            raise BayesError(
                f"The output {output} is, holds or lies within the input. "
                "Nothing was changed. Choose a separate --output."
            )


def check_place(
    uri: str, sources: Sequence[str], keys: Sequence[str], open_folder: Callable[[str], Folder]
) -> None:
    """Refuse a folder of the input, or one whose scores would spoil the table around them."""
    refuse_overlap(shown(uri), uri, sources)
    uri = uri.rstrip("/")
    root = re.sub(r"(/[^/]+=[^/]*)+$", "", uri)
    named = set(map(fold, folder_values(uri.removeprefix(root))))
    if table := _scores_around(uri, open_folder) if named.isdisjoint(map(fold, keys)) else root:
        raise BayesError(
            f"The output {shown(uri)} would be a part of a table. Nothing was changed. Give "
            f"--output the table's root, {shown(table)}, and name the rows with --partition, "
            "or choose a separate --output."
        )


def _scores_around(uri: str, open_folder: Callable[[str], Folder]) -> str | None:
    """The root of a table of our scores whose readers would see the files at `uri`."""
    root = uri
    while "/" in root.replace("://", ":", 1):
        root = root.rpartition("/")[0]
        if scheme(root) == "file" and local_folder(root).is_file():
            raise BayesError(f"The output would lie within {shown(root)}, a file. Choose another.")
        with suppress(Exception):  # Access may be granted to the output alone.
            parts = open_folder(f"{root}/").children(HOME)
            if ("log" in parts or "summaries" in parts) and is_within(uri, root):
                return root
    return None


def _canonical(uri: str) -> str:
    return uri.replace(":///", ":/").removeprefix("file:").rstrip("/") + "/"
