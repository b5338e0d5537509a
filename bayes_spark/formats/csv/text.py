"""A file's bytes as blocks of whole lines: UTF-8, composed accents, \\n line ends."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain

from bayes_spark.decoding import narrow_encoding, wide_encoding
from bayes_spark.errors import BayesError

BLOCK_BYTES = 2**23

_ADVICE = "Save a workbook or any other format as CSV or Parquet, or give its --format"
# Western text has accents among plain letters. Whole words of them are another script.
_OTHER_SCRIPT = re.compile(rb"[\xc0-\xff]{5}|[\x80-\xff]{8}")
# Central Europe's letters become signs such as ³ and £ within words, or stand where no Western
# language has them. Turkey's become Iceland's consonants, without its vowels.
_LETTER = rb"[a-z\x9a-\x9f\xe0-\xff]"
_CENTRAL = re.compile(
    rb"[\xb1\xb3\xb6\xb9\xba\xbc\xbe\xbf](?<=%s{2}.)%s|[\xa3\xa5\xaf]%s{3}|\xf8[\xe1\xed]|\xec[a-z]"
    % ((_LETTER,) * 3)
)
_CONSONANTS, _VOWELS = "ðþýÐÞÝ".encode("cp1252"), "áíóúæÁÍÓÚÆ".encode("cp1252")
_BINARY_LINE = re.compile(rb"[^\n]{0,200}?[\x03-\x08\x0e-\x19]")


def is_wide(head: bytes, encoding: str | None) -> bool:
    """Whether a line end takes several bytes, so that the file cannot be cut at any \\n."""
    return _codec(encoding or wide_encoding(head) or "utf-8").startswith(("utf-16", "utf-32"))


def refuse_binary(path: str, text: bytes) -> None:
    if _BINARY_LINE.match(text):
        raise BayesError(f"{path} is not CSV: it does not start with text. {_ADVICE}.")


def text_blocks(
    path: str, chunks: Iterable[bytes], encoding: str | None, seen: set[str]
) -> Iterator[bytes]:
    """Blocks that each end with a line end. The encodings met are added to `seen`."""
    chunks = iter(chunks)
    head = next(chunks, b"")
    chunks = chain([head], chunks)
    if encoding := encoding or wide_encoding(head):
        encoding = _codec(encoding)
        seen.add(encoding.upper())
        chunks = _transcode(path, chunks, encoding)
    for block in _whole_lines(chunks):
        if not block.isascii():
            block = _compose(_decode(path, block, seen).removeprefix("\ufeff")).encode()
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name
    except LookupError:
        raise BayesError(
            f'"{encoding}" is not an encoding. Give --encoding a name such as utf-8 or cp1250.'
        ) from None


def _transcode(path: str, chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).encode()
        if decoder.getstate()[0] != b"\n":  # a scan by lines ends the last one with this byte
            decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise BayesError(
            f"{path} is not {encoding} text ({error}). Pass the right --encoding."
        ) from None


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending = b""
    for chunk in chunks:
        if len(pending) >= BLOCK_BYTES:
            # A final \r may be half of a \r\n, so it waits for the next chunk.
            end = max(pending.rfind(b"\n"), pending.rfind(b"\r", 0, -1)) + 1
            if end:
                yield pending[:end]
                pending = pending[end:]
        pending += chunk
    if pending := pending.removesuffix(b"\x1a"):  # the end-of-file mark of DOS tools
        yield pending if pending.endswith(b"\n") else pending + b"\n"


def _decode(path: str, block: bytes, seen: set[str]) -> str:
    """Nearly any bytes fit windows-1252, so other alphabets and damaged UTF-8 are refused."""
    if (encoding := narrow_encoding(block)) == "utf_8":
        return block.decode()
    lenient = block.decode(errors="replace")
    wrong = lenient.count("\ufffd")
    right = len(lenient) - len(lenient.encode("ascii", errors="ignore")) - wrong
    is_turkish = any(c in block for c in _CONSONANTS) and not any(c in block for c in _VOWELS)
    is_other = is_turkish or _OTHER_SCRIPT.search(block) or _CENTRAL.search(block)
    if not encoding or is_other or right * 10 > wrong:
        near = lenient[max(0, lenient.find("\ufffd") - 20) :][:40]
        raise BayesError(
            f"{path} is neither all UTF-8 nor clearly windows-1252: see {near!r}. If it is CSV, "
            f"save it as UTF-8, or pass its --encoding, such as cp1250 or shift_jis. {_ADVICE}."
        )
    seen.add("windows-1252")
    return block.decode(encoding)


def _compose(text: str) -> str:
    # Normalising would turn the Greek question mark into a semicolon, and so into a separator.
    return "\u037e".join(unicodedata.normalize("NFC", part) for part in text.split("\u037e"))
