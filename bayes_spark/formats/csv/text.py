"""A file's bytes as blocks of whole lines: UTF-8, composed accents, \\n line ends."""

import bz2
import codecs
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

from bayes_spark.decoding import encoding_of
from bayes_spark.errors import BayesError

BLOCK_BYTES = 2**23

_WORKBOOK = "a spreadsheet workbook or a zip archive. Save the sheet as CSV, or unpack the archive"
_OTHER_FORMATS = (
    (rb"(?i)(?:\xef\xbb\xbf)?(?:[ \t]*(?:%.*)?\n|\r\n)*[ \t]*@relation\s", "an ARFF file"),
    (rb"[-+]?[\d.]+(?: +(?:qid|\d+):[-+\d.eE]+){2,} *\r?\n", "a LIBSVM file"),
    (rb"%%MatrixMarket", "a Matrix Market file"),
    (rb"Obj\x01", "an Avro file"),
    (rb"ARROW1\x00|FEA1\x00|\xff\xff\xff\xff", "an Arrow or Feather file"),
    (rb"SQLite format 3\x00", "an SQLite database"),
    (rb"(?s).{8}DUCK[\x00-\x7f]\x00", "a DuckDB database"),
    (rb"--\s+(?:MySQL|MariaDB|PostgreSQL)|(?i:CREATE TABLE|INSERT INTO) [^,]*\(", "an SQL script"),
    (rb"\x89HDF|MATLAB \d\.\d MAT", "an HDF5 or MATLAB file"),
    (rb"\x93NUMPY", "a NumPy file"),
    (rb"\x80[\x02-\x05]", "a Python pickle"),
    (rb"RD[AX][23]\n|X\n\x00\x00\x00[\x02\x03]", "an R data file"),
    (rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", "a SAS file"),
    (rb"\$FL[23]@", "an SPSS file"),
    (rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00", "a Stata file"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "a picture"),
)
_NOT_TEXT = (
    (rb"PK\x03\x04|\xd0\xcf\x11\xe0", _WORKBOOK),
    (rb"PAR1\x15", "a Parquet file. Pass --format parquet"),
    (rb"%PDF-", "a PDF document. Export the table as CSV"),
    (rb"\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf", "an archive that is not gzip or bzip2. Unpack it"),
    (rb"(?i)\s*<(\?xml|!doctype|html)", "an XML or HTML document. Save the table as CSV"),
    (rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:', "JSON. Pass --format json"),
    (rb"ORC[\x00-\x1f]", "an ORC file. Pass --format orc"),
    *((sign, f"{name}. Save the table as Parquet or CSV") for sign, name in _OTHER_FORMATS),
)
# Western text has accents among plain letters. Whole words of them are another script.
_OTHER_SCRIPT = re.compile(rb"[\xc0-\xff]{5}|[\x81\x8d\x8f\x90\x9d]|[\x80-\xff]{8}")


def unpack(path: str, data: bytes) -> Iterator[bytes]:
    """A whole file's bytes in chunks, decompressed if they are gzip or bzip2."""
    stream: io.BufferedIOBase = io.BytesIO(data)
    if data.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream)
    elif re.match(rb"BZh\d1AY&SY", data):
        stream = bz2.BZ2File(stream)
    try:
        while chunk := stream.read(BLOCK_BYTES):
            yield chunk
    except (OSError, EOFError, zlib.error) as error:
        raise BayesError(f"{path} is damaged or cut short ({error}). Copy it again.") from None


def refuse_other_formats(path: str, head: bytes) -> None:
    for pattern, description in _NOT_TEXT:
        if re.match(pattern, head):
            raise BayesError(f"{path} is not CSV but {description}.")


def is_wide(head: bytes, encoding: str | None) -> bool:
    """Whether a line end takes several bytes, so that the file cannot be cut at any \\n."""
    return _whole_file_codec(head, encoding).startswith(("utf-16", "utf-32"))


def _whole_file_codec(head: bytes, encoding: str | None) -> str:
    """The codec that is given, or that of a wide file. Otherwise each block has its own."""
    # With one letter for all the others, the sample cannot end within a character.
    sample = re.sub(rb"[\x80-\xfd]", b"\xe9", head[: min(len(head), 128) // 4 * 4])
    name = _codec(encoding or encoding_of(sample) or "utf-8")
    return name if encoding or name.startswith(("utf-16", "utf-32")) else ""


def text_blocks(
    path: str, chunks: Iterable[bytes], encoding: str | None, seen: set[str]
) -> Iterator[bytes]:
    """Blocks that each end with a line end. The encodings met are added to `seen`."""
    chunks = iter(chunks)
    head = next(chunks, b"")
    chunks = chain([head], chunks)
    if encoding := _whole_file_codec(head, encoding):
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
    if encoding_of(block) == "utf_8":
        return block.decode()
    lenient = block.decode(errors="replace")
    wrong = lenient.count("\ufffd")
    right = len(lenient) - len(lenient.encode("ascii", errors="ignore")) - wrong
    if _OTHER_SCRIPT.search(block) or right * 10 > wrong:
        near = lenient[max(0, lenient.find("\ufffd") - 20) :][:40]
        raise BayesError(
            f"{path} is neither all UTF-8 nor windows-1252: see {near!r}. Save it as UTF-8, "
            "or pass its --encoding, such as cp1251 or shift_jis."
        )
    seen.add("windows-1252")
    return block.decode("windows-1252")


def _compose(text: str) -> str:
    # Normalising would turn the Greek question mark into a semicolon, and so into a separator.
    return "\u037e".join(unicodedata.normalize("NFC", part) for part in text.split("\u037e"))
