"""Find a file's separator and header in its first rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from bayes_spark.errors import BayesError
from bayes_spark.features.parsing.forms import PADDING
from bayes_spark.features.schema import Names, fold
from bayes_spark.formats.csv.text import refuse_binary
from bayes_spark.limits import MAX_COLUMNS, MAX_FIELD_BYTES
from bayes_spark.options.reading import CsvOptions

SAMPLE_ROWS = 200
TITLE_ROWS = 50
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma"}  # a tie goes to the first

_FIGURE = re.compile(r"[-+($€£]?\.?\d[-\d.,:/ T]*([eE][-+]?\d+)?[%)Z]?|(?i:true|false)")
_BLANKS = {"", "?", "NA", "N/A", "NULL"}


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: tuple[str, ...]  # one for each field of a row; "" where the header gives none
    header: tuple[str, ...] = ()  # as written, to recognise it where files were joined
    lines_above: int = 0  # lines and rows before the first row of data
    rows_above: int = 0
    titles: int = 0  # rows with text that stand above the table


@dataclass(frozen=True)
class _Row:
    number: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> set[int]:
        return {index for index, cell in enumerate(self.cells) if cell}


def sniff(path: str, head: bytes, options: CsvOptions, known: Collection[str]) -> Dialect | None:
    """The dialect of a file that starts with the text `head`, or None if it is blank.

    `known` holds column names that the header is expected to have.
    """
    refuse_binary(path, head)
    text = b"".join(islice(io.BytesIO(head), 10 * SAMPLE_ROWS)).decode().replace("\0", "")
    given = _given_separator(options.separator)
    samples = {each: _rows(path, text, each) for each in ([given] if given else SEPARATORS)}
    separator = given or _separator(samples, known)
    rows = samples[separator]
    if not rows:
        return None
    if (width := _width(rows)) > MAX_COLUMNS:
        raise BayesError(
            f"{path} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer "
            "columns, or pass --separator if the file was split in the wrong places."
        )
    renamed = options.columns
    at: int | None
    if options.header_row is not None:
        at = _given_header(path, rows, options.header_row)
    elif not options.columns:
        at = _known_header(rows, known)
        at = _likely_header(path, rows) if at is None else at
    elif (at := _known_header(rows, options.columns)) is not None:
        renamed = ()  # this file has a header after all, and its order may be another
    else:
        return _without_header(path, separator, rows, options.columns)
    header = rows[at]
    names = _names(path, renamed or header.cells, rows[at + 1 :], given=bool(renamed))
    return Dialect(separator, names, tuple(header.cells), header.last_line, header.number, at)


def _given_separator(separator: str | None) -> str | None:
    if separator is None:
        return None
    by_name = {name: each for each, name in SEPARATORS.items()} | {"\\t": "\t", "space": " "}
    separator = by_name.get(separator, separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise BayesError(
            f"--separator is {separator!r}. Give one ASCII character other than a quote, or tab."
        )
    return separator


def _rows(path: str, text: str, separator: str) -> list[_Row]:
    """The first rows that hold anything: fewer of them where they are wide."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_FIELD_BYTES))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != " ")
    rows: list[_Row] = []
    try:
        for number, cells in enumerate(reader, start=1):
            if any(cells := [cell.strip(PADDING) for cell in cells]):
                rows.append(_Row(number, reader.line_num, cells))
            if len(rows) >= SAMPLE_ROWS or (len(rows) > 20 and len(rows) * len(cells) > 50_000):
                break
    except csv.Error as error:
        raise BayesError(f"{path} is not CSV ({error}). Check that it is a table.") from None
    return rows


def _width(rows: Sequence[_Row]) -> int:
    """The number of fields that accounts for most of the table."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: counts[width] * (width - 0.99), default=1)


def _separator(samples: dict[str, list[_Row]], known: Collection[str]) -> str:
    """The separator that cuts the most rows into the same number of fields."""

    def regular_rows(separator: str) -> int:
        rows = samples[separator]
        width = _width(rows)
        count = sum(len(row.cells) == width for row in rows)
        below_titles = count > 1 and len(rows[-1].cells) == width and len(rows) < TITLE_ROWS
        return count if width > 1 and (2 * count > len(rows) or below_titles) else 0

    def known_names(separator: str) -> int:
        return max(_matches(samples[separator], known), default=0)

    best = max(samples, key=lambda separator: (known_names(separator), regular_rows(separator)))
    if regular_rows(best) or known_names(best) > 1:
        return best
    # A single column, or a table so ragged that only its first row can tell.
    return max(reversed(samples), key=lambda each: sum(len(r.cells) for r in samples[each][:1]))


def _matches(rows: Sequence[_Row], known: Collection[str]) -> list[int]:
    names = Names(known)
    return [len(set(map(names.find, row.cells)) - {None}) for row in rows[:TITLE_ROWS] if known]


def _known_header(rows: Sequence[_Row], known: Collection[str]) -> int | None:
    matches = _matches(rows, known)
    best = max(matches, default=0)
    return matches.index(best) if 2 * best > min(len(known), _width(rows)) else None


def _given_header(path: str, rows: Sequence[_Row], number: int) -> int:
    for at, row in enumerate(rows):
        if row.number == number:
            return at
    raise BayesError(
        f"--header-row is {number}, but {path} has no text in that row, or more than "
        f"{SAMPLE_ROWS} rows above it. Give the row of the column names, counting from 1."
    )


def _without_header(
    path: str, separator: str, rows: Sequence[_Row], columns: Sequence[str]
) -> Dialect:
    """The table starts below any rows of one field."""
    tabular = (at for at, row in enumerate(rows[:TITLE_ROWS]) if len(row.cells) > 1)
    at = next(tabular, 0) if len(columns) > 1 else 0
    above = rows[at - 1] if at else _Row(0, 0, [])
    names = _names(path, columns, rows[at:], given=True)
    return Dialect(separator, names, (), above.last_line, above.number, at)


def _likely_header(path: str, rows: Sequence[_Row]) -> int:
    width = _width(rows)
    body = [row for row in rows[len(rows) // 2 :] if len(row.cells) == width]
    used = set().union(*(row.filled for row in body))
    figures = {index for index in used if _are_figures([row.cells[index] for row in body])}

    def names_figures(row: _Row) -> bool:
        words = [i for i in figures & row.filled if not _are_figures([row.cells[i]], True)]
        return 2 * len(words) > len(figures)

    def is_title(row: _Row, below: _Row) -> bool:
        if len(row.filled) <= 2 and row.cells[0].endswith((":", "=")):
            return True
        if row.cells[0].startswith("#") and len(row.cells) != width:
            return True
        if used - {0} <= row.filled and (len(row.cells) > 1 or width == 1):
            return False
        fuller = len(below.filled) > len(row.filled) and names_figures(below)
        return fuller or 2 * len(row.filled) <= len(used)

    pairs = enumerate(pairwise(rows[: TITLE_ROWS + 1]))
    at = next((at for at, (row, below) in pairs if not is_title(row, below)), 0)
    if _is_data(rows[at], rows[at + 1 :]):
        raise BayesError(
            f"{path} seems to have no header: row {rows[at].number} starts "
            f"{', '.join(rows[at].cells[:4])[:80]!r}. Name its {width} columns with --columns, "
            "or give the row of the header with --header-row."
        )
    return at


def _are_figures(cells: Sequence[str], if_blank: bool = False) -> bool:
    values = [cell for cell in cells if cell not in _BLANKS]
    return 2 * sum(bool(_FIGURE.fullmatch(v)) for v in values) > len(values) if values else if_blank


def _is_data(first: _Row, rows: Sequence[_Row]) -> bool:
    """Whether a row is more like those below it than like a list of names."""
    below = [r.cells for r in rows if len(r.cells) == len(first.cells) and r.cells != first.cells]
    named = [pair for pair in zip(first.cells, zip(*below, strict=True), strict=False) if pair[0]]
    if any(not _are_figures([name], True) and _are_figures(values) for name, values in named):
        return False
    over_figures = [name for name, values in named if _are_figures(values)]
    if over_figures:  # names that count up are years, or the numbers that pandas gives columns
        counting = len(over_figures) > 2 and all(name.isdecimal() for name in over_figures)
        return not (counting and all(int(b) == int(a) + 1 for a, b in pairwise(over_figures)))
    return bool(named) and 2 * sum(name in values for name, values in named) >= len(named)


def _names(path: str, cells: Sequence[str], body: Sequence[_Row], given: bool) -> tuple[str, ...]:
    """A name for each field, allowing for separators that trail the header or the rows."""
    names = [" ".join(cell.split()) if "\n" in cell else cell for cell in cells]
    named = max((index + 1 for index, name in enumerate(names) if name), default=0)
    width = _width(body) if body else len(names)
    regular = [row for row in body if len(row.cells) == width]
    trailing = 2 * len(regular) > len(body) and not any(any(r.cells[len(names) :]) for r in regular)
    if width >= named and trailing:
        names = (names + [""] * width)[:width]
    elif given and body and all(len(row.cells) != len(names) for row in body):
        raise BayesError(
            f"--columns gives {len(names)} names, but the rows of {path} have {width} fields. "
            "Give one name for each field."
        )
    for key, count in Counter(fold(name) for name in names if name).items():
        if count > 1:
            twins = " and ".join(f'"{name}"' for name in names if fold(name) == key)
            raise BayesError(
                f"{path} has columns named {twins}, which cannot be told apart. Rename them in "
                "the file, or with --columns and --header-row."
            )
    return tuple(names)
