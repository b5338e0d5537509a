"""Bytes to text, for files saved on any system: UTF-8, UTF-16, UTF-32 or windows-1252."""

import json

from charset_normalizer import from_bytes


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, which the first bytes show with or without a byte-order mark."""
    found = json.detect_encoding(head)
    return None if found.startswith("utf-8") else found


def narrow_encoding(data: bytes) -> str | None:
    """A table is not language, so the library is asked only which code page the bytes fit."""
    found = from_bytes(
        data,
        cp_isolation=["utf_8", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=1000,
        language_threshold=1.1,
        preemptive_behaviour=False,
    ).best()
    return None if found is None else found.encoding


def decode_text(data: bytes) -> str:
    """A whole small file, such as a config file, with no byte-order mark and \\n line ends."""
    encoding = wide_encoding(data) or narrow_encoding(data) or "cp1252"
    text = data.decode(encoding, errors="replace").removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")
