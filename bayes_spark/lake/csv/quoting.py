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
_INSIDE_BACKSLASHED = rb'[^"\\\n]*(?:\\.[^"\\\n]*)*'  # as Spark's own writer escapes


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
        self._open = re.compile(rb'(?:%s%s)*%s"%s\Z' % (field, sep, pad, _INSIDE))
        self._backslashed = re.compile(rb"(?:%s%s)*%s" % (backslashed, sep, backslashed))
        self._padded = re.compile(rb'(?<![^\n%s])%s("%s")%s' % (sep, pad, _INSIDE, pad))
        self._padding = rb'(?:\A|[\n%s]) +"|" +[\n%s]' % (sep, sep)

    def strict(self, text: bytes, final: bool) -> Strict:
        """`text` starts a record and ends a line. If `final`, nothing follows it."""
        if b'"' not in text:
            return Strict(text, [], b"")
        result = Strict(text, [], b"") if _found(self._block, text) else self._mend(text, final)
        if _found(self._padding.decode(), result.text):
            return Strict(self._padded.sub(rb"\1", result.text), result.broken, result.rest)
        return result

    def _mend(self, text: bytes, final: bool) -> Strict:
        parts, broken, at = [], [], 0
        while at < len(text):
            if match := self._records.match(text, at):
                parts.append(match.group())
                at = match.end()
                continue
            if not final and len(text) - at <= MAX_FIELD_BYTES and self._open.match(text, at):
                break
            line = text[at : text.index(b"\n", at)]
            mended = self._mend_line(line)
            if mended is None:
                broken.append(line)
            parts.append((mended or b"") + b"\n")
            at += len(line) + 1
        return Strict(b"".join(parts), broken, text[at:])

    def _mend_line(self, line: bytes) -> bytes | None:
        if self._backslashed.fullmatch(line):
            return re.sub(rb'\\(["\\])', lambda m: b'""' if m[1] == b'"' else b"\\", line)
        # Quotes that are just text, as in: 7,"Big" Joe. Tab-separated files seldom quote at all.
        fields = line.split(self.separator)
        paired = self.separator == b"\t" or all(field.count(b'"') % 2 == 0 for field in fields)
        if len(fields) == self.width and paired:
            return self.separator.join(map(_quoted, fields))
        return None


def _quoted(field: bytes) -> bytes:
    if re.fullmatch(rb' *"%s" *' % _INSIDE, field):
        return field
    return b'"%s"' % field.replace(b'"', b'""')


def _found(pattern: str, text: bytes) -> bool:
    """Search with Arrow's engine, which takes linear time and is many times faster than re."""
    return pc.match_substring_regex(pa.scalar(text, pa.binary()), pattern).as_py()
