"""Plans a scan of CSV files: one pass to find their types, and one more if rows are unreadable."""

import logging
import re
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timezone
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import Hints
from bayes_spark.formats.csv.convert import convert, refusal
from bayes_spark.formats.csv.dialect import Dialect, sniff
from bayes_spark.formats.csv.profile import CsvProfile, Wanted, profile_stretches
from bayes_spark.formats.csv.records import Fault, Seen, Stretch, read_records
from bayes_spark.formats.csv.schema import CsvSchema, csv_schema
from bayes_spark.formats.csv.text import BLOCK_BYTES, is_wide, text_blocks
from bayes_spark.formats.detect import Located
from bayes_spark.formats.listing import Partitions
from bayes_spark.formats.scan import Opened, Piece, Route, Scan, naming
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
class Csv:
    """`dialects` are those of the files that are cut."""

    dialects: Mapping[str, Dialect]
    schema: CsvSchema
    wanted: Wanted

    def read(self, piece: Piece, file: Any, wanted: pa.Schema) -> Iterator[pa.RecordBatch]:
        return (batch for batch, _ in self.blocks(iter([(piece, file)])))

    def blocks(self, opened: Opened) -> Iterator[tuple[pa.RecordBatch, list[Fault]]]:
        """Each block's good rows, and its faults. Without `--rejects`, the first is refused."""
        options, known = self.wanted.options, self.wanted.known
        for stretch in stretches(self.dialects, opened):
            for records in read_records(stretch, options, known, Seen()):
                batch, faults = convert(records, self.schema, self.wanted)
                if faults and not options.rejects:
                    raise refusal(faults[0], training=not known)
                yield batch, faults


def plan_csv(
    found: Located,
    parts: Partitions,
    route: Route,
    options: Reading,
    hints: Hints,
    rejects: Folder | None,
) -> Scan:
    """Where `hints` expect some columns, the others are text, but for those that `where` names."""
    if rejects:
        _check_rejects(rejects, redacted(options.rejects or ""), found.folder)
    wanted, chosen = Wanted.of(options, hints), parts.filled()
    # Where no partition matches, one file still has to supply the columns.
    files = chosen or parts.ends[:1]
    cut = {p.uri: d for p in files if (d := _dialect_if_cut(route, p, options, wanted.known))}
    profile = _profile(route, files, cut, wanted)
    if not profile.multiline.isdisjoint(cut):
        cut = {path: dialect for path, dialect in cut.items() if path not in profile.multiline}
        profile = _profile(route, files, cut, wanted)
    schema = csv_schema(found.address, profile, wanted, hints, parts.keys.names)
    format, pieces = Csv(cut, schema, wanted), _in_parts(chosen, cut)
    for notice in schema.notices:
        log.info("%s", notice)
    must_check = schema.suspect and not hints.schema_only
    if rejected := _set_aside(route, pieces, format, rejects) if must_check else 0:
        where = redacted(options.rejects or "")
        log.info("Set aside %s unreadable row(s) in %s.", f"{rejected:,}", where)
    origin = {"rejected_rows": rejected} if rejects else {}
    origin |= {"empty_rows": profile.empty_rows} if profile.empty_rows else {}
    arrow = pa.schema([*schema.arrow, *parts.keys])
    scan = Scan(arrow, pieces, format, schema.gaps, converted=frozenset(arrow.names))
    return replace(scan, notations=schema.notations, origin=origin)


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
    text = b"".join(text_blocks(piece.uri, [head], options.encoding, set()))
    return sniff(piece.uri, text, options, known)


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
        if isinstance(file, Stretch):  # Some lines of a large file, which Spark has read.
            yield replace(file, dialect=dialect)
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


def _set_aside(route: Route, pieces: Sequence[Piece], format: Csv, rejects: Folder | None) -> int:
    """The number of unreadable rows. With no folder for them, the first is refused."""
    now, schema = datetime.now(timezone.utc), _FAULTS.append(pa.field("rejected_at", INSTANT))

    def as_parquet(opened: Opened) -> tuple[int, bytes]:
        sink, count = pa.BufferOutputStream(), 0
        with pq.ParquetWriter(sink, schema, write_page_checksum=True) as writer:
            for faults in (faults for _, faults in format.blocks(opened) if faults):
                rows = [asdict(fault) | {"rejected_at": now} for fault in faults]
                writer.write_batch(pa.RecordBatch.from_pylist(rows, schema))
                count += len(rows)
        return count, sink.getvalue().to_pybytes()

    found = [(count, content) for count, content in route.visit(pieces, as_parquet) if count]
    for _, content in found:
        assert rejects is not None
        rejects.write(f"part-{uuid.uuid4().hex}.parquet", content)
    return sum(count for count, _ in found)


def _check_rejects(rejects: Folder, given: str, source: Folder) -> None:
    """Rejects must not end up in the input, or in a table of anything else."""
    if is_within(rejects.uri, source.uri):
        raise BayesError(f"--rejects {given} is in the input. Give another folder.")
    first = "" if rejects.is_file() else next(data_files(rejects), None)
    if first is not None and not (
        first.endswith(".parquet")
        and "rejected_at" in pq.read_schema(pa.BufferReader(rejects.read(first))).names
    ):
        raise BayesError(
            f"--rejects {given} holds something other than rejected rows. "
            "Give a new or empty folder."
        )
