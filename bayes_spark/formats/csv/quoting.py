"""Cut text at the ends of records, and make its quoting strict.

Arrow's parser forgives a quote that is never closed, and swallows the rows after it. So every
block is checked against the grammar first, and only lines that break it are looked at singly.
"""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.limits import MAX_FIELD_BYTES

_INSIDE = rb'[^"]*(?:""[^"]*)*'
_INSIDE_BACKSLASHED = rb'[^"\\\n]*(?:\\.[^"\\\n]*)*'
_INSIDE_SPARK = rb'[^"\\]*(?:\\["\\][^"\\]*)*'  # exactly as Spark's own writer escapes
_SPARK_FIELD = re.compile(rb'"%s"' % _INSIDE_SPARK)
_ESCAPE = b'\\"'


@dataclass(frozen=True)
class Strict:
    text: bytes  # whole records; a blank line stands in for each broken one
    broken: list[bytes]
    rest: bytes  # the start of a record that is still inside its quotes


class Grammar:
    def __init__(self, separator: str, width: int) -> None:
        self.separator, self.width = separator.encode(), width
        sep = rb"\x%02x" % ord(separator)
        pad = b"" if separator == " " else b" *"
        bare = rb'%s(?:[^" \n%s][^\n%s]*)?' % (pad, sep, sep)
        field, backslashed = (
            rb'(?:%s"%s"%s|%s)' % (pad, inside, pad, bare)
            for inside in (_INSIDE, _INSIDE_BACKSLASHED)
        )
        record = rb"(?:%s%s)*%s\n" % (field, sep, field)
        self._block = (rb"\A(?:%s)*\z" % record).decode()
        self._records = re.compile(rb"(?:%s){1,100}" % record)
        self._record = re.compile(record)
        self._whole = re.compile(rb"(?:%s%s){%d}%s" % (field, sep, width - 1, field))
        self._open = re.compile(rb'(?:%s%s)*%s"%s\Z' % (field, sep, pad, _INSIDE))
        self._backslashed = re.compile(rb"(?:%s%s)*%s" % (backslashed, sep, backslashed))
        # Read as a closing quote, Spark's \" leaves the real one in a bare field. These allow none.
        quoteless = rb'[^"\n%s]*' % sep
        tidy = rb'(?:%s"%s"%s|%s)' % (pad, _INSIDE, pad, quoteless)
        spark = rb'(?:"%s"|%s)' % (_INSIDE_SPARK, quoteless)
        self._tidy_block = (rb"\A(?:%s[\n%s])*\z" % (tidy, sep)).decode()
        self._spark = re.compile(rb"(?:%s%s){%d}%s\n" % (spark, sep, width - 1, spark))
        self._spark_open = re.compile(rb'(?:%s%s)*"%s\Z' % (spark, sep, _INSIDE_SPARK))
        self._padded = re.compile(rb'(?<![^\n%s])%s("%s")%s' % (sep, pad, _INSIDE, pad))
        self._padding = rb'(?:\A|[\n%s]) +"|" +[\n%s]' % (sep, sep)

    def strict(self, text: bytes, final: bool) -> Strict:
        """`text` starts a record and ends a line. If `final`, nothing follows it."""
        if b'"' not in text:
            return Strict(text, [], b"")
        block = self._tidy_block if b"\\" in text and _ESCAPE in text else self._block
        result = Strict(text, [], b"") if _found(block, text) else self._mend(text, final)
        if b" " in text and _found(self._padding.decode(), result.text):
            return Strict(self._padded.sub(rb"\1", result.text), result.broken, result.rest)
        return result

    def _mend(self, text: bytes, final: bool) -> Strict:
        parts, broken, at, escape = [], [], 0, -1
        while at < len(text):
            if escape < at and (escape := text.find(_ESCAPE, at)) < 0:
                escape = len(text)
            if match := self._records.match(text, at, escape):
                parts.append(match.group())
                at = match.end()
                continue
            if (match := self._spark.match(text, at)) and not self._are_rows(match.group()):
                parts.append(_SPARK_FIELD.sub(lambda field: _doubled(field[0]), match.group()))
                at = match.end()
                continue
            may_go_on = not final and len(text) - at <= MAX_FIELD_BYTES
            if may_go_on and self._spark_open.match(text, at):
                break
            if match := self._record.match(text, at):
                parts.append(match.group())
                at = match.end()
                continue
            if may_go_on and self._open.match(text, at):
                break
            line = text[at : text.index(b"\n", at)]
            mended = self._mend_line(line)
            if mended is None:
                broken.append(line)
            parts.append((mended or b"") + b"\n")
            at += len(line) + 1
        return Strict(b"".join(parts), broken, text[at:])

    def _are_rows(self, record: bytes) -> bool:
        """Whether it is several lines, each of which is a whole row without Spark's escapes."""
        lines = record.split(b"\n")[:-1]
        return len(lines) > 1 and all(map(self._whole.fullmatch, lines))

    def _mend_line(self, line: bytes) -> bytes | None:
        if self._backslashed.fullmatch(line):
            return _doubled(line)
        # Quotes that are just text, as in: 7,"Big" Joe. Tab-separated files seldom quote at all.
        fields = line.split(self.separator)
        paired = self.separator == b"\t" or all(field.count(b'"') % 2 == 0 for field in fields)
        if len(fields) == self.width and paired:
            return self.separator.join(map(_quoted, fields))
        return None


def _doubled(text: bytes) -> bytes:
    return re.sub(rb'\\(["\\])', lambda m: b'""' if m[1] == b'"' else b"\\", text)


def _quoted(field: bytes) -> bytes:
    if re.fullmatch(rb' *"%s" *' % _INSIDE, field):
        return field
    return b'"%s"' % field.replace(b'"', b'""')


def _found(pattern: str, text: bytes) -> bool:
    """Search with Arrow's engine, which takes linear time and is many times faster than re."""
    ends = pa.array([0, len(text)], pa.int64()).buffers()[1]
    uncopied = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(text)])
    return pc.match_substring_regex(uncopied, pattern)[0].as_py()
