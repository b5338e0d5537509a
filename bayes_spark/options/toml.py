"""Reads the TOML files that people write."""

import re
from pathlib import Path
from typing import Any

import tomli

from bayes_spark.decoding import decode_text
from bayes_spark.errors import BayesError
from bayes_spark.limits import MAX_TOML_BYTES

_DRIVE = r'"[A-Za-z]:\\(?!\\)'
_SLASHES = "Write a Windows path in single quotes, or with forward slashes."
_HINTS = (
    (_DRIVE, _SLASHES),
    ("[\u2018\u2019\u201c-\u201e]", "Replace the curly quotes with straight ones."),
    (r"\A\{\\rtf|\APK\x03", "Save it as plain text."),
)


def read_toml(path: str, named_by: str) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_TOML_BYTES + 1)
    except OSError as error:
        raise BayesError(f"{named_by} {path} cannot be read: {error.strerror}.") from None
    if len(content) > MAX_TOML_BYTES:
        raise BayesError(
            f"{named_by} {path} is larger than the limit, {MAX_TOML_BYTES >> 20} MiB. "
            "Check that it is the right file."
        )
    return parse_toml(decode_text(content), f"{named_by} {path}")


def parse_toml(text: str, source: str) -> dict[str, Any]:
    # "C:\temp\new" is valid TOML, but holds a tab and a line break.
    if re.search(rf"(?m)^[\w .-]+=\s*{_DRIVE}", text):
        raise BayesError(f"{source} has a path whose backslashes are escapes. {_SLASHES}")
    try:
        return tomli.loads(text)
    except (ValueError, RecursionError) as error:
        hint = next((hint for sign, hint in _HINTS if re.search(sign, text)), "Correct it.")
        raise BayesError(f"{source} is not valid TOML: {error}. {hint}") from None
