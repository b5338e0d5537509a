"""Plans a scan of CSV files: one pass to find their types, and one more if rows are unreadable."""

import logging
import re
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timezone
from functools import partial, reduce
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bayes_spark.errors import BayesError
from bayes_spark.features.parsing.conventions import FORM_OF
from bayes_spark.features.schema import Hints
from bayes_spark.formats.csv.convert import Converter, refusal
from bayes_spark.formats.csv.dialect import Dialect
from bayes_spark.formats.csv.profile import CsvProfile, Wanted, profile_stretches
from bayes_spark.formats.csv.records import Fault, Stretch, read_dialect
from bayes_spark.formats.csv.schema import csv_schema
from bayes_spark.formats.csv.text import BLOCK_BYTES, is_wide
from bayes_spark.formats.listing import Partitions
from bayes_spark.formats.scan import Opened, Piece, Planned, Route, Scan, naming
from bayes_spark.formats.types import INSTANT
from bayes_spark.options.reading import Reading
from bayes_spark.storage.files import Folder, data_files, is_within, redacted

log = logging.getLogger("bayes_spark")

#: A larger file is cut among tasks, unless it is compressed or UTF-16, or its records span lines.
LARGE_BYTES = 2**24
#: Hadoop frames these codecs in its own way.
HADOOP_ENDINGS = (".snappy", ".lz4", ".deflate")
_CODECS = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY&SY": "bz2", rb"\x28\xb5\x2f\xfd": "zstd"}
_HEAD_BYTES = 2**22
_FAULTS = pa.schema(
    (name, pa.int64() if name == "row" else pa.string()) for name in Fault.__annotations__
)


@dataclass(frozen=True)
class Lines:
    """Some lines of a large file, which Spark has read."""

    chunks: Iterator[bytes]
    starts_file: bool
    ends_file: bool


@dataclass(frozen=True)
class Csv:
    """`dialects` are those of the files that are cut."""

    dialects: Mapping[str, Dialect]
    converter: Converter

    def read(self, piece: Piece, file: Any, wanted: pa.Schema) -> Iterator[pa.RecordBatch]:
        return self.converter.batches(stretches(self.dialects, iter([(piece, file)])))


def plan_csv(
    uri: str,
    route: Route,
    parts: Partitions,
    options: Reading,
    hints: Hints,
    rejects: Folder | None,
) -> Planned:
    """Where `hints` expect some columns, the others are text, but for those that `where` names."""
    wanted = wanted_by(options, hints, tuple(parts.keys.names))
    chosen = parts.filled()
    # Where no partition matches, one file still has to supply the columns.
    files = chosen or parts.ends[:1]
    cut = {p.uri: d for p in files if (d := _dialect_if_cut(route, p, options, wanted.known))}
    profile = _profile(route, files, cut, wanted)
    if not profile.multiline.isdisjoint(cut):
        cut = {path: dialect for path, dialect in cut.items() if path not in profile.multiline}
        profile = _profile(route, files, cut, wanted)
    schema = csv_schema(uri, profile, wanted, hints)
    format = Csv(cut, Converter(schema, wanted))
    stored = [column for column in schema.arrow if column.name not in parts.keys.names]
    scan = Scan(pa.schema([*stored, *parts.keys]), _in_parts(chosen, cut), format)
    for notice in schema.notices:
        log.info("%s", notice)
    rejected = 0
    if schema.suspect and not hints.schema_only:
        rejected = _settle_faults(route, scan.pieces, format, rejects)
    if rejected:
        where = redacted(options.rejects or "")
        log.info("Set aside %s unreadable row(s) in %s.", f"{rejected:,}", where)
    origin = {"rejected_rows": rejected} if rejects else {}
    origin |= {"empty_rows": profile.empty_rows} if profile.empty_rows else {}
    return Planned(scan, schema.gaps, origin=origin, notations=schema.notations)


def wanted_by(options: Reading, hints: Hints, folders: tuple[str, ...] = ()) -> Wanted:
    named = re.findall(r"'[^']*'|`([^`]*)`|(\w+)", options.where or "")
    known = hints.expected or {}
    typed = {name: own for name, own in hints.notations.items() if known.get(name) in FORM_OF}
    markers = {name: own.null_values for name, own in typed.items() if own.null_values}
    return Wanted(options, list(known), markers, hints.labels, [a or b for a, b in named], folders)


def _dialect_if_cut(
    route: Route, piece: Piece, options: Reading, known: Collection[str]
) -> Dialect | None:
    if piece.size <= LARGE_BYTES or piece.uri.endswith(HADOOP_ENDINGS):
        return None
    with naming(piece), route.open(piece) as file:
        head = file.read(min(_HEAD_BYTES, piece.size))
    head = head[: head.rfind(b"\n") + 1]
    if not head or _codec(head) or is_wide(head, options.encoding):
        return None
    return read_dialect(piece.uri, head, options, known)


def _codec(head: bytes) -> str | None:
    return next((codec for start, codec in _CODECS.items() if re.match(start, head)), None)


def _in_parts(files: Sequence[Piece], cut: Mapping[str, Dialect]) -> list[Piece]:
    def parts(piece: Piece) -> tuple[int, ...]:
        count = -(-2 * piece.size // LARGE_BYTES) if piece.uri in cut else 1
        return (piece.size // count,) * count

    return [replace(piece, parts=parts(piece)) for piece in files]


def stretches(dialects: Mapping[str, Dialect], opened: Opened) -> Iterator[Stretch]:
    for piece, file in opened:
        dialect, span = dialects.get(piece.uri), piece.span
        if isinstance(file, Lines):
            yield Stretch(piece.uri, file.chunks, dialect, file.starts_file, file.ends_file)
        elif span:
            start, stop = (_line_start(piece, file, part) for part in (span.start, span.stop))
            if start < stop:
                chunks = _chunks(piece, file.get_stream(start, stop - start))
                yield Stretch(piece.uri, chunks, dialect, start == 0, stop == piece.size)
        else:
            stream = pa.input_stream(file.get_stream(0, piece.size), _codec(file.read_at(10, 0)))
            yield Stretch(piece.uri, _chunks(piece, stream))


def _line_start(piece: Piece, file: pa.NativeFile, part: int) -> int:
    """Where the first line starts that is not in an earlier part."""
    if part in (0, len(piece.parts)):
        return piece.size if part else 0
    for at in range(part * piece.parts[0] - 1, piece.size, 2**16):
        if (found := file.read_at(min(2**16, piece.size - at), at).find(b"\n")) >= 0:
            return at + found + 1
    return piece.size


def _chunks(piece: Piece, stream: pa.NativeFile) -> Iterator[bytes]:
    with naming(piece):
        while chunk := stream.read(BLOCK_BYTES):
            yield chunk


def _profile(
    route: Route, files: Sequence[Piece], cut: Mapping[str, Dialect], wanted: Wanted
) -> CsvProfile:
    def work(opened: Opened) -> CsvProfile:
        return profile_stretches(stretches(cut, opened), wanted)

    return reduce(CsvProfile.merge, route.visit(_in_parts(files, cut), work), CsvProfile())


def _settle_faults(
    route: Route, pieces: Sequence[Piece], format: Csv, rejects: Folder | None
) -> int:
    """Refuse the first unreadable row, or set them all aside and return their number."""
    if rejects is None:
        for fault in filter(None, route.visit(pieces, partial(_first_fault, format))):
            raise refusal(fault, training=not format.converter.wanted.known)
        return 0
    work = partial(_faults_as_parquet, format, datetime.now(timezone.utc))
    found = [(count, content) for count, content in route.visit(pieces, work) if count]
    for _, content in found:
        rejects.write(f"part-{uuid.uuid4().hex}.parquet", content)
    return sum(count for count, _ in found)


def _faults(format: Csv, opened: Opened) -> Iterator[list[Fault]]:
    blocks = format.converter.read(stretches(format.dialects, opened))
    return (faults for _, faults in blocks if faults)


def _first_fault(format: Csv, opened: Opened) -> Fault | None:
    return next((faults[0] for faults in _faults(format, opened)), None)


def _faults_as_parquet(format: Csv, now: datetime, opened: Opened) -> tuple[int, bytes]:
    sink, count = pa.BufferOutputStream(), 0
    schema = _FAULTS.append(pa.field("rejected_at", INSTANT))
    with pq.ParquetWriter(sink, schema, write_page_checksum=True) as writer:
        for faults in _faults(format, opened):
            rows = [asdict(fault) | {"rejected_at": now} for fault in faults]
            writer.write_batch(pa.RecordBatch.from_pylist(rows, schema))
            count += len(rows)
    return count, sink.getvalue().to_pybytes()


def check_rejects(rejects: Folder, given: str, source: Folder) -> None:
    """Rejects must not end up in the input, or in a table of anything else."""
    if is_within(rejects.uri, source.uri):
        raise BayesError(f"--rejects {redacted(given)} is in the input. Give another folder.")
    first = "" if rejects.is_file() else next(data_files(rejects), None)
    if first is not None and not (
        first.endswith(".parquet")
        and "rejected_at" in pq.read_schema(pa.BufferReader(rejects.read(first))).names
    ):
        raise BayesError(
            f"--rejects {redacted(given)} holds something other than rejected rows. "
            "Give a new or empty folder."
        )
