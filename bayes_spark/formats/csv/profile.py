"""The first pass: count the forms in each column, so that no type rests on a sample."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from bayes_spark.errors import BayesError
from bayes_spark.formats.csv.cells import read_cells
from bayes_spark.formats.csv.dialect import Dialect, name_key
from bayes_spark.formats.csv.forms import Form, has
from bayes_spark.formats.csv.records import Observed, Records, Stretch, read_records
from bayes_spark.formats.csv.styles import styles_of
from bayes_spark.options.reading import CsvOptions

_UNSURE = (Form.UNSURE_POINT, Form.UNSURE_COMMA, Form.UNSURE_SLASHES, Form.UNSURE_DOTS)
_NOT_WORDS = (Form.MISSING, Form.NA, Form.DASH, Form.NUMBER, Form.DATE)


@dataclass(frozen=True)
class FormCounts:
    """The forms of one column's fields. Tallies add."""

    rows: int
    counts: np.ndarray  # (forms,)
    variety: int  # one of 64 bits for each distinct number: tells a few codes from a measure
    word: str  # an example of a field that is no number or date, or ""
    unsure: str  # an example of one that has two readings, and its file, or ""
    styles: frozenset[str]  # in a column of labels, how its numbers, dates and booleans are spelt

    def __add__(self, other: FormCounts) -> FormCounts:
        return FormCounts(
            self.rows + other.rows,
            self.counts + other.counts,
            self.variety | other.variety,
            self.word or other.word,
            self.unsure or other.unsure,
            self.styles | other.styles,
        )

    def count(self, *forms: Form) -> int:
        return sum(int(self.counts[form]) for form in forms)


@dataclass
class CsvProfile:
    """What some pieces hold. Files that share a separator are taken to share their spelling."""

    tallies: dict[tuple[str, str], FormCounts] = field(
        default_factory=dict
    )  # by separator and name
    headers: dict[tuple[str, ...], str] = field(default_factory=dict)  # each with its first file
    encodings: set[str] = field(default_factory=set)
    titled: dict[str, int] = field(default_factory=dict)  # title rows, by file
    multiline: set[str] = field(default_factory=set)  # of the files that were read by lines
    faults: int = 0
    error: str = ""

    def merge(self, other: CsvProfile) -> CsvProfile:
        for key, tally in other.tallies.items():
            self.tallies[key] = self.tallies[key] + tally if key in self.tallies else tally
        for names, path in other.headers.items():
            self.headers[names] = min(path, self.headers.get(names, path))
        self.encodings |= other.encodings
        self.titled |= other.titled
        self.multiline |= other.multiline
        self.faults += other.faults
        self.error = self.error or other.error
        return self


def field_keys(dialect: Dialect) -> list[str]:
    return [name_key(name) for name in field_names(dialect.names)]


def field_names(names: Iterable[str]) -> list[str]:
    return [name or f"column_{at}" for at, name in enumerate(names, start=1)]


def profile_stretches(
    pieces: Iterable[Stretch], options: CsvOptions, known: Collection[str], labels: Collection[str]
) -> CsvProfile:
    """A refusal is returned in the survey, since Spark would retry a task that raised it."""
    survey = CsvProfile()
    try:
        for piece in pieces:
            observed = Observed()
            for records in read_records(piece, options, known, observed):
                survey.merge(_survey_records(records, options, set(map(name_key, labels))))
            survey.encodings |= observed.encodings
            if observed.multiline and piece.dialect:
                survey.multiline.add(piece.path)
    except BayesError as error:
        survey.error = str(error)
    return survey


def _survey_records(records: Records, options: CsvOptions, labels: set[str]) -> CsvProfile:
    dialect, codes = records.dialect, records.codes
    cells = read_cells(records.values, options.null_values)
    combinations, combination_of = np.unique(cells.flags, return_inverse=True)
    bits = (combinations[:, None] >> np.arange(len(Form)) & 1).astype(np.int64)
    # Fibonacci hashing: the top six bits of the product choose one bit of 64.
    value = cells.numbers.by_mark["point"].view(np.uint64)
    hashed = (value ^ value >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(58)
    variety = has(cells.flags, Form.NUMBER).astype(np.uint64) << hashed
    words, unsure = ~has(cells.flags, *_NOT_WORDS), has(cells.flags, *_UNSURE)

    def example(column: np.ndarray, wanted: np.ndarray, where: str = "") -> str:
        found = column[wanted[column]]
        return f'"{records.values[found[0]].as_py()[:60]}"{where}' if len(found) else ""

    def styles(column: np.ndarray) -> frozenset[str]:
        used = np.flatnonzero(np.bincount(column))
        return styles_of(records.values.take(used), cells.flags[used])

    tallies = {
        (dialect.separator, key): FormCounts(
            len(column),
            np.bincount(combination_of[column], minlength=len(combinations)) @ bits,
            int(np.bitwise_or.reduce(variety[column])),
            example(column, words),
            example(column, unsure, f" in {records.path}"),
            styles(column) if key in labels else frozenset(),
        )
        for key, column in zip(field_keys(dialect), codes, strict=True)
    }
    titled = {records.path: dialect.titles} if dialect.titles else {}
    return CsvProfile(
        tallies, {dialect.names: records.path}, titled=titled, faults=len(records.faults)
    )
