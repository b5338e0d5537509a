"""The first pass: count the forms in each column, so that no type rests on a sample."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress

from bayes_spark.features.notation import given_notations
from bayes_spark.features.parsing.cells import DASHES, missing_markers, read_cells
from bayes_spark.features.parsing.conventions import FORM_OF
from bayes_spark.features.parsing.counts import FormCounts, count_forms
from bayes_spark.features.schema import Hints, Names, Notation, fold
from bayes_spark.formats.csv.dialect import Dialect
from bayes_spark.formats.csv.records import Records, Seen, Stretch, read_records
from bayes_spark.options.reading import Reading


@dataclass(frozen=True)
class Wanted:
    """What the tasks need to know of a reading."""

    options: Reading
    known: Collection[str] = ()  # a model's columns
    markers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of its typed columns
    labels: Collection[str] = ()

    @classmethod
    def of(cls, options: Reading, hints: Hints) -> Wanted:
        known = hints.expected or {}
        typed = {name: own for name, own in hints.notations.items() if known.get(name) in FORM_OF}
        markers = {name: own.null_values for name, own in typed.items() if own.null_values}
        return cls(options, list(known), markers, hints.labels)

    def notations(self, names: Collection[str]) -> dict[str, Notation]:
        """What the options say of these columns, with the null values that the model adds."""
        given, find = given_notations(names, self.options), Names(names).find
        for name, stored in self.markers.items():
            if found := find(name):
                own = given[found].null_values
                own = (*missing_markers(None), *DASHES) if own is None else own
                given[found] = replace(given[found], null_values=(*own, *stored))
        return given


@dataclass
class CsvProfile(Seen):
    """What some pieces hold. Files that share a separator are taken to share their spelling."""

    #: By separator and name.
    counts: dict[tuple[str, str], FormCounts] = field(default_factory=dict)
    headers: dict[tuple[str, ...], set[str]] = field(default_factory=dict)  # each with its files
    titled: dict[str, int] = field(default_factory=dict)  # title rows, by file
    faults: int = 0

    def merge(self, other: CsvProfile) -> CsvProfile:
        for key, found in other.counts.items():
            self.counts[key] = self.counts[key].merge(found) if key in self.counts else found
        for names, paths in other.headers.items():
            self.headers.setdefault(names, set()).update(paths)
        self.encodings |= other.encodings
        self.titled |= other.titled
        self.multiline |= other.multiline
        self.faults += other.faults
        self.empty_rows += other.empty_rows
        return self


def field_keys(dialect: Dialect) -> list[str]:
    return [fold(name) for name in field_names(dialect.names)]


def field_names(names: Iterable[str]) -> list[str]:
    return [name or f"column_{at}" for at, name in enumerate(names, start=1)]


def profile_stretches(pieces: Iterable[Stretch], wanted: Wanted) -> CsvProfile:
    profile = CsvProfile()
    for piece in pieces:
        for records in read_records(piece, wanted.options, wanted.known, profile):
            profile.merge(_profile_records(records, wanted))
    return profile


def _profile_records(records: Records, wanted: Wanted) -> CsvProfile:
    dialect, cells = records.dialect, read_cells(records.values)
    counts: dict[tuple[str, str], FormCounts] = {}
    keys = field_keys(dialect)
    labels = set(map(Names(keys).find, wanted.labels))
    markers = [notation.null_values for notation in wanted.notations(keys).values()]
    for shared in dict.fromkeys(markers):
        chosen = [own == shared for own in markers]
        alike, codes = list(compress(keys, chosen)), compress(records.codes, chosen)
        are_labels = [key in labels for key in alike]
        found = count_forms(cells.marked(shared), codes, are_labels, f" in {records.path}")
        counts |= {(dialect.separator, key): own for key, own in zip(alike, found, strict=True)}
    titled = {records.path: dialect.titles} if dialect.titles else {}
    return CsvProfile(
        counts, {dialect.names: {records.path}}, titled=titled, faults=len(records.faults)
    )
