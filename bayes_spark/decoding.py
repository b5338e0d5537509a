"""Bytes to text, for files saved on any system: UTF-8, UTF-16 or windows-1252."""

import codecs

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark is its first half
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def wide_encoding(head: bytes) -> str | None:
    """The UTF-16 or UTF-32 codec of a file that starts so, or None if it is neither."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    head = head[:64]
    for zeros, letters, encoding in ((1, 0, "utf-16-le"), (0, 1, "utf-16-be")):
        if head[zeros::2].count(0) > len(head) / 4 and 0 not in head[letters::2]:
            return encoding
    return None


def decode_text(data: bytes) -> str:
    """A whole small file, such as a config file, with no byte-order mark and \\n line ends."""
    try:
        text = data.decode(wide_encoding(data) or "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("windows-1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
