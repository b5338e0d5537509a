"""The columns of some CSV files. `learn/columns/written.py` says what their text spells."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.engine.runner import Gap
from bayes_spark.errors import BayesError
from bayes_spark.features.notation import forms_of
from bayes_spark.features.parsing.cells import missing_markers
from bayes_spark.features.parsing.conventions import FORM_OF, other_units, ruled_out
from bayes_spark.features.parsing.counts import FormCounts, may_merge
from bayes_spark.features.parsing.forms import Form
from bayes_spark.features.predicates import named_in
from bayes_spark.features.schema import NUMBERS, Hints, Kind, Names, Notation, fold
from bayes_spark.features.values import TYPES
from bayes_spark.formats.csv.dialect import SEPARATORS
from bayes_spark.formats.csv.profile import CsvProfile, Wanted, field_names
from bayes_spark.formats.types import INSTANT
from bayes_spark.learn.columns.written import Asked, Written, kind_for
from bayes_spark.storage.files import shown

_NOTICES = {
    "comma": "Numbers have a decimal comma",
    "thousands": "Commas in numbers separate thousands",
    "dmy": "Dates have the day first",
    "mdy": "Dates have the month first",
}


@dataclass(frozen=True)
class CsvColumn:
    """With no kind, it is text in which only an empty field is missing."""

    name: str
    kind: Kind | None = None
    type: pa.DataType = field(default_factory=pa.string)
    notations: Mapping[str, Notation] = field(default_factory=dict)  # by the file's separator
    unfit: Mapping[Form, str] = field(default_factory=dict)  # forms that make a row unreadable
    spared: tuple[str, ...] = ()  # markers of a missing value that are values here


@dataclass(frozen=True)
class CsvSchema:
    columns: Mapping[str, CsvColumn]  # by folded name
    notations: dict[str, Notation]  # for a model to keep
    suspect: bool  # some row may be unreadable
    notices: list[str]
    gaps: dict[str, Gap]

    @property
    def arrow(self) -> pa.Schema:
        return pa.schema((column.name, column.type) for column in self.columns.values())


def csv_schema(
    source: str, profile: CsvProfile, wanted: Wanted, hints: Hints, keys: Collection[str] = ()
) -> CsvSchema:
    """Without the partition `keys`, whose values come from the path."""
    if not profile.headers:
        raise BayesError(f"{source} is empty: it has no header and no rows. Check the export.")
    counts: dict[str, FormCounts] = {}
    for (_, key), found in profile.counts.items():
        counts[key] = counts[key].merge(found) if key in counts else found
    names, gaps = _names(profile, counts, wanted.known, set(map(fold, keys)))
    forms = {name: counts[key] for key, name in names.items()}
    given, find = wanted.notations(forms), Names(forms).find
    values = {find(name): known for name, known in hints.values.items()}
    filtered, asked = named_in(wanted.options.where or "", list(forms)), _asked(hints, forms)
    kinds = {name: kind for name, kind in (hints.expected or {}).items() if name in forms}
    for name in forms.keys() - kinds.keys():
        if hints.expected is None or name in filtered:
            kinds[name] = kind_for(forms[name], asked.get(name, ""), given[name], values.get(name))

    sources: dict[str, dict[str, FormCounts]] = {}
    for (separator, key), found in profile.counts.items():
        if kinds.get(names.get(key, "")) in FORM_OF:
            sources.setdefault(separator, {})[names[key]] = found
    notations: dict[str, dict[str, Notation]] = {name: {} for name in forms}
    for separator, own in sources.items():
        written = Written(own, hints.notations, separator)
        for name in own:
            kinds[name], notations[name][separator] = written.read(name, kinds[name], given[name])

    columns, kept, suspect = {}, {}, bool(profile.faults)
    for key, name in names.items():
        found, kind = forms[name], kinds.get(name)
        column = CsvColumn(name, kind, notations=notations[name])
        if kind in FORM_OF:
            kept[name] = _to_keep(column, found, given[name])
            unit = hints.notations.get(name, Notation()).unit
            unfit = ruled_out(given[name], FORM_OF[kind]) | other_units(unit)
            unfit |= {Form.TIME: "is not a date"} if kind == "date" else {}
            dtype = INSTANT if kind == "timestamp" and found.count(Form.ZONED) else TYPES[kind]
            column = replace(column, type=dtype, unfit=unfit)
            suspect |= bool(found.strays(FORM_OF[kind]) or found.count(*unfit))
        elif kind and asked.get(name) != "text":
            spared = _spared(found, given[name], values.get(name), name in wanted.known)
            column = replace(column, spared=spared)
        columns[key] = column
    notices = _dialect_notices(profile) + _convention_notices(kept, forms)
    for column in columns.values():
        notices += _column_notices(column, forms[column.name], hints, asked.get(column.name, ""))
    return CsvSchema(columns, kept, suspect, notices, gaps)


def _asked(hints: Hints, names: Collection[str]) -> dict[str | None, Asked]:
    """Of two options that name one column, the later here prevails."""
    find = Names(names).find
    groups: dict[Asked, Collection[str]] = {
        "mixed": hints.categories,
        "names": hints.labels,
        "text": hints.texts,
        "numbers": hints.numbers,
    }
    return {find(name): asked for asked, group in groups.items() for name in group}


def _to_keep(column: CsvColumn, found: FormCounts, given: Notation) -> Notation:
    """What all the files agree on. Plain numbers leave the model as a typed table would."""
    own = column.notations.values()
    decimal, order, unit = (
        said.pop() if len(said := {getattr(n, part) for n in own} - {None}) == 1 else None
        for part in ("decimal", "date_order", "unit")
    )
    is_plain = not (given.decimal or ";" in column.notations or found.count(Form.GROUPED))
    return Notation(
        given.null_values,
        None if decimal == "point" and is_plain else decimal,
        order,
        unit=unit or "",
        digits=found.count(Form.DIGITS) == found.count(Form.NUMBER) > 0,
    )


def _spared(
    found: FormCounts, given: Notation, known: pa.Array | None, is_trained: bool
) -> tuple[str, ...]:
    """No known value means missing. Nor does NA among codes, which a model's values decide, so
    that a row's score does not depend on the rows beside it."""
    if known is None:
        return ("NA",) if found.count(Form.NA) and found.holds_codes and not is_trained else ()
    markers = pa.array(filter(None, missing_markers(given.null_values)), pa.string())
    spared = tuple(known.filter(pc.is_in(known, markers)).to_pylist())
    if not (is_trained and found.count(Form.NA)):
        return spared
    trained = forms_of(known.drop_null()[:1000])
    return (*spared, "NA") if 2 * trained.count(Form.CAPITALS) > trained.rows else spared


def _names(
    profile: CsvProfile, counts: Mapping[str, FormCounts], known: Collection[str], skipped: set[str]
) -> tuple[dict[str, str], dict[str, Gap]]:
    """The columns of all files by key, in the first file's order and the model's spelling, and
    by name those that some files lack."""
    find = Names(counts).find
    spelt = {find(name): name for name in known} | {fold(name): name for name in known}
    names: dict[str, str] = {}
    alike: list[tuple[set[str], set[str]]] = []  # files, and their keys
    for header, paths in sorted(profile.headers.items(), key=lambda item: min(item[1])):
        alike.append((paths, keys := set()))
        for written, name in zip(header, field_names(header), strict=True):
            key = fold(name)
            filler = not written and counts[key].count(Form.EMPTY) == counts[key].rows
            if key not in skipped and (key in spelt or not filler):
                names.setdefault(key, spelt.get(key, name))
                keys.add(key)
    lacking: dict[str, list[str]] = {}
    for paths, keys in alike:
        absent = [name for key, name in names.items() if key not in keys]
        if 2 * len(absent) > len(names):
            raise BayesError(
                f"{min(paths)} lacks {_listed(absent)}, which other files have. "
                "Add the columns, or choose files with a pattern: *.csv."
            )
        for name in absent:
            lacking.setdefault(name, []).extend(paths)
    files = sum(map(len, profile.headers.values()))
    return names, {name: Gap(len(own), files, shown(min(own))) for name, own in lacking.items()}


def _dialect_notices(profile: CsvProfile) -> list[str]:
    separators = sorted({SEPARATORS.get(each, repr(each)) for each, _ in profile.counts})
    encodings = " and ".join(sorted(profile.encodings)) or "UTF-8"
    notices = [f"Read CSV as {encodings}, separated by {' and '.join(separators)}."]
    if profile.titled:
        path = min(profile.titled)
        others = f" and of {len(profile.titled) - 1} more" if len(profile.titled) > 1 else ""
        notices.append(f"Skipped {profile.titled[path]} title row(s) at the top of {path}{others}.")
    if profile.empty_rows:
        notices.append(f"Skipped {profile.empty_rows:,} row(s) that hold only separators.")
    return notices


def _convention_notices(kept: Mapping[str, Notation], forms: Mapping[str, FormCounts]) -> list[str]:
    noted: dict[str | None, list[str]] = {}
    for name, notation in kept.items():
        found = forms[name]
        if not notation.digits:
            is_grouped = notation.decimal == "point" and found.count(Form.UNSURE_COMMA)
            note = "thousands" if is_grouped else notation.decimal or notation.date_order
            noted.setdefault(note, []).append(name)
    return [f"{_NOTICES[n]} in {_listed(names)}." for n, names in noted.items() if n in _NOTICES]


def _column_notices(column: CsvColumn, found: FormCounts, hints: Hints, asked: Asked) -> list[str]:
    subject, kind = f'Column "{column.name}"', column.kind
    if "NA" in column.spared and found.count(Form.NA):
        return [f"{subject} holds codes, so NA is a value."]
    if kind == "float" and (hints.expected or {}).get(column.name) == "integer":
        return [f"{subject} held whole numbers in training, and has others."]
    if kind in FORM_OF and may_merge(found.styles, kind in NUMBERS):
        return [
            f"{subject} is read as {kind} and is written in several ways. "
            "Spellings of one value, such as 1 and 1.0, count as one."
        ]
    is_open = kind == "string" and hints.expected is None and not asked
    if is_open and found.count(Form.CODE) and not found.word:
        return [f"{subject} has leading zeros or long codes: text, unless --numeric."]
    return []


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(f'"{name}"' for name in names[:5]) + more
