"""Split a stretch of a file into rows and fields, setting aside the rows that do not fit."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, compress, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayes_spark.errors import BayesError
from bayes_spark.features.parsing.forms import PADDING, among, matches
from bayes_spark.formats.csv.dialect import Dialect, sniff
from bayes_spark.formats.csv.quoting import Grammar
from bayes_spark.formats.csv.text import text_blocks
from bayes_spark.limits import MAX_FIELD_BYTES
from bayes_spark.options.reading import CsvOptions

_CACHED_BYTES = 2**20  # Arrow parses faster when the text stays in the processor's cache
_PROBE_ROWS = 512
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|totale|totaal):?")
_NOTE = r"(?is)(?:(?:data )?sources?|(?:foot)?notes?|quelle|fuente|fonte|bron) ?:.*|©.*"


@dataclass(frozen=True)
class Stretch:
    """A whole file, or a run of its lines, whose dialect is then known already."""

    path: str
    chunks: Iterable[bytes]
    dialect: Dialect | None = None
    starts_file: bool = True
    ends_file: bool = True


@dataclass(frozen=True)
class Fault:
    """A row that cannot be read. `row` counts from 1, as a spreadsheet does, where it is known."""

    file: str
    row: int | None
    column: str | None
    value: str | None
    problem: str
    record: str


@dataclass(frozen=True)
class Records:
    """Rows of text. Where a column repeats itself, each distinct field is held and parsed once."""

    path: str
    dialect: Dialect
    values: pa.Array  # the fields, trimmed
    codes: np.ndarray  # (columns, rows) positions in `values`
    rows: np.ndarray | None  # (rows,) row numbers in the file
    faults: list[Fault]

    def fault(self, row: int, column: str | None, value: str | None, problem: str) -> Fault:
        number = None if self.rows is None else int(self.rows[row])
        fields = self.values.take(self.codes[:, row]).to_pylist()
        record = self.dialect.separator.join(_quote(f, self.dialect.separator) for f in fields)
        return Fault(self.path, number, column, value, problem, record)

    def where(self, keep: np.ndarray, faults: Iterable[Fault] = ()) -> "Records":
        rows = None if self.rows is None else self.rows[keep]
        codes = self.codes if keep.all() else self.codes[:, keep]
        return Records(self.path, self.dialect, self.values, codes, rows, [*self.faults, *faults])


@dataclass(kw_only=True)
class Seen:
    """What reading has shown about some files."""

    encodings: set[str] = field(default_factory=set)
    multiline: set[str] = field(default_factory=set)  # those that a cut at any line would spoil
    empty_rows: int = 0


def read_records(
    piece: Stretch, options: CsvOptions, known: Collection[str], seen: Seen
) -> Iterator[Records]:
    blocks = text_blocks(piece.path, piece.chunks, options.encoding, seen.encodings)
    first = next(blocks, b"")
    dialect = piece.dialect or sniff(piece.path, first, options, known)
    if dialect is None:
        return
    if piece.starts_file:
        first = b"".join(first.split(b"\n", dialect.lines_above)[dialect.lines_above :])
    grammar = Grammar(dialect.separator, len(dialect.names))
    next_row, rest = dialect.rows_above + 1 if piece.starts_file else None, b""
    for block, following in pairwise(chain([first], blocks, [None])):
        assert block is not None
        last = following is None and piece.ends_file
        strict = grammar.strict(rest + block, final=last)
        records, count = _split(piece.path, dialect, strict.text, next_row)
        records.faults.extend(
            Fault(piece.path, None, None, None, "has a quote that is not closed", line.decode())
            for line in strict.broken
        )
        rest = strict.rest
        if piece.dialect and (rest or count != strict.text.count(b"\n")):
            seen.multiline.add(piece.path)
        next_row = next_row and next_row + count
        records = _without_filler(_without_notes(records) if last else records)
        if records.codes.shape[1] < count:
            seen.empty_rows += _count_empty(strict.text, dialect.separator)
        yield _without_total(records) if last else records


def _parse(
    text: bytes, dialect: Dialect, block_bytes: int
) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
    """The rows that have as many fields as the header, and the others."""
    names, misfits = [str(index) for index in range(len(dialect.names))], []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        misfits.append(row)
        return "skip"

    # The blank first line keeps Arrow from refusing an empty block, and is dropped again.
    table = pyarrow.csv.read_csv(
        pa.BufferReader(b"\n" + text),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block_bytes),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    return table.slice(1), misfits


def _split(path: str, dialect: Dialect, text: bytes, first_row: int | None) -> tuple[Records, int]:
    """The rows of `text`, and how many there were, good or bad."""
    width = len(dialect.names)
    try:
        table, misfits = _parse(text, dialect, _CACHED_BYTES)
    except pa.ArrowInvalid:  # A row is longer than that.
        table, misfits = _parse(text, dialect, len(text) + 2)
    values, codes = _encoded(table)
    _refuse_long_fields(path, values)
    count = table.num_rows + len(misfits)
    faults = [
        Fault(
            path,
            first_row and first_row + row.number - 2,
            None,
            None,
            f"has {row.actual_columns} fields where {width} are expected",
            row.text,
        )
        for row in misfits
        if row.text.strip(PADDING + dialect.separator + '"')
    ]
    rows = None
    if first_row:
        rows = first_row + np.delete(np.arange(count), [row.number - 2 for row in misfits])
    return Records(path, dialect, pc.utf8_trim(values, PADDING), codes, rows, faults), count


def _encoded(table: pa.Table) -> tuple[pa.Array, np.ndarray]:
    """The fields, and their positions by column and row. Measures and ids are not worth hashing."""

    def fields(chosen: np.ndarray) -> pa.Array:
        chunks = (chunk for column in compress(table.columns, chosen) for chunk in column.chunks)
        return pa.concat_arrays([pa.array([], pa.string()), *chunks])

    rows, varied = table.num_rows, np.zeros(table.num_columns, bool)
    if rows >= 4 * _PROBE_ROWS:
        probe = table.slice(0, _PROBE_ROWS).columns
        varied[:] = [len(column.unique()) > 0.9 * _PROBE_ROWS for column in probe]
    shared, single = fields(~varied).dictionary_encode(), fields(varied)
    codes = np.empty((table.num_columns, rows), np.int32)
    codes[~varied] = shared.indices.to_numpy().reshape((~varied).sum(), rows)
    codes[varied] = len(shared.dictionary) + np.arange(len(single)).reshape(varied.sum(), rows)
    return pa.concat_arrays([shared.dictionary, single]), codes


def _count_empty(text: bytes, separator: str) -> int:
    """Rows of separators alone, which a spreadsheet leaves but which may also be rows of data."""
    sep = re.escape(separator.encode())
    return len(re.findall(rb'\n(?:"")? *(?:%s *(?:"")?)+(?=\n)' % sep, b"\n" + text))


def _refuse_long_fields(path: str, values: pa.Array) -> None:
    longest = pc.max(pc.binary_length(values)).as_py() or 0
    if longest > MAX_FIELD_BYTES:
        raise BayesError(
            f"{path} has a field of {longest:,} bytes, and the limit is {MAX_FIELD_BYTES:,}. "
            "Shorten it, or leave its column out of the file."
        )


def _without_filler(records: Records) -> Records:
    """Drop blank rows, a rule under the header, and the header where files were joined."""
    header, codes = records.dialect.header, records.codes
    filled = pc.binary_length(records.values).to_numpy() > 0
    keep = filled[codes[0]]
    keep[~keep] = filled[codes[:, ~keep]].any(axis=0)
    if len(header) == len(codes) > 1:
        if records.rows is not None and records.rows[:1].tolist() == [
            records.dialect.rows_above + 1
        ]:
            keep[0] &= not matches(records.values.take(codes[:, 0]), "[-=]+").all()
        headers = np.flatnonzero(keep)
        for name, column in zip(header, codes, strict=True):
            if len(headers):
                headers = headers[among(records.values.take(column[headers]), (name,))]
        keep[headers] = False
    return records.where(keep)


def _without_notes(records: Records) -> Records:
    """Set aside last rows that fill one field, from a blank row and such as "Source:" onwards."""
    filled = (pc.binary_length(records.values).to_numpy() > 0)[records.codes]
    table = np.flatnonzero(filled[1:].any(axis=0))
    if not len(table):
        return records
    below = np.arange(table[-1] + 1, filled.shape[1])
    opens = matches(records.values.take(records.codes[0, below]), _NOTE) & ~filled[0, below - 1]
    notes = below[np.logical_or.accumulate(opens & (below - 1 > table[-1])) & filled[0, below]]
    faults = [records.fault(row, None, None, "is a note below the table") for row in notes]
    return records.where(~np.isin(np.arange(filled.shape[1]), notes), faults)


def _without_total(records: Records) -> Records:
    """Set aside a last row that holds the word "Total" and nothing else but figures."""
    rows = records.codes.shape[1]
    if rows < 2:
        return records
    fields = records.values.take(records.codes[:, -1]).to_pylist()
    words = [at for at, text in enumerate(fields) if any(map(str.isalpha, text))]
    if len(words) != 1 or any(fields[: words[0]]) or not _TOTAL.fullmatch(fields[words[0]]):
        return records
    if among(records.values.take(records.codes[words[0], :-1]), (fields[words[0]],)).any():
        return records
    total = records.fault(rows - 1, None, None, "is a row of totals")
    return records.where(np.arange(rows) < rows - 1, [total])


def _quote(text: str, separator: str) -> str:
    plain = not any(special in text for special in (separator, '"', "\n"))
    return text if plain else '"' + text.replace('"', '""') + '"'
