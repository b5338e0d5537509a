"""Bytes to text, for files saved on any system: UTF-8, UTF-16, UTF-32 or windows-1252."""

from charset_normalizer import CharsetMatch, from_bytes

#: On a short table, any other code page that the library knows fits as well as the right one.
_NARROW = ["utf_8", "cp1252"]
_USUAL = [*_NARROW, "utf_16", "utf_16_le", "utf_16_be", "utf_32"]


def encoding_of(data: bytes) -> str | None:
    """The codec under which most of the text is separators, since a table is not language."""

    def separators(match: CharsetMatch) -> float:
        text = str(match)
        return (sum(map(text.count, "\n\r\t,;|")) + text.count(" ") / 10) / (len(text) + 1)

    possible = _USUAL if b"\0" in data else _NARROW  # a wide separator has a zero byte
    found = from_bytes(data, cp_isolation=possible, threshold=1000, preemptive_behaviour=False)
    fitting = [
        match for match in found if match.encoding in _NARROW or match.bom or separators(match)
    ]
    readings = sorted(fitting, key=lambda match: _USUAL.index(match.encoding))
    return max(readings, key=separators).encoding if readings else None


def decode_text(data: bytes) -> str:
    """A whole small file, such as a config file, with no byte-order mark and \\n line ends."""
    text = data.decode(encoding_of(data) or "cp1252", errors="replace").removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")
