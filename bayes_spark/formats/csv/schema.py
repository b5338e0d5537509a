"""Decide from a profile what each column is, and how its values are spelt."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from bayes_spark.engine.runner import Gap
from bayes_spark.errors import BayesError
from bayes_spark.features.parsing.cells import CELL_TYPES
from bayes_spark.features.parsing.conventions import Spelling, ruled_out, settle_spellings
from bayes_spark.features.parsing.counts import FormCounts, may_merge
from bayes_spark.features.parsing.forms import Form
from bayes_spark.features.parsing.numbers import CURRENCIES
from bayes_spark.features.schema import Names, fold
from bayes_spark.formats.csv.dialect import SEPARATORS
from bayes_spark.formats.csv.kinds import Wanted, choose_kinds, spared_markers
from bayes_spark.formats.csv.profile import CsvProfile, field_names
from bayes_spark.formats.scan import shown
from bayes_spark.options.reading import CsvOptions

FORM_OF = {
    "boolean": Form.BOOLEAN,
    "integer": Form.NUMBER,
    "float": Form.NUMBER,
    "date": Form.DATE,
    "timestamp": Form.DATE,
}


@dataclass(frozen=True)
class CsvColumn:
    name: str
    kind: str  # a key of CELL_TYPES
    spellings: Mapping[str, Spelling] = field(default_factory=dict)  # by the file's separator
    spared: tuple[str, ...] = ()  # markers of a missing value that are values here


@dataclass(frozen=True)
class CsvSchema:
    columns: Mapping[str, CsvColumn]  # by fold
    folders: tuple[str, ...]
    suspect: bool  # some row may be unreadable
    notices: list[str]
    gaps: dict[str, Gap]
    skipped: int  # rows of separators alone

    @property
    def arrow(self) -> pa.Schema:
        fields = [(column.name, CELL_TYPES[column.kind]) for column in self.columns.values()]
        return pa.schema(fields + [(name, pa.string()) for name in self.folders])


def decide_schema(
    source: str, profile: CsvProfile, options: CsvOptions, wanted: Wanted
) -> CsvSchema:
    if profile.error:
        raise BayesError(profile.error)
    if not profile.headers:
        raise BayesError(f"{source} is empty: it has no header and no rows. Check the export.")
    counts: dict[str, FormCounts] = {}
    for (_, key), found in profile.counts.items():
        counts[key] = counts[key] + found if key in counts else found
    notices = _dialect_notices(profile)
    names, gaps = _names(profile, counts, wanted)
    kinds = choose_kinds(names, counts, options, wanted)
    spared = spared_markers(counts, options, wanted)
    forms = {key: FORM_OF[kind] for key, kind in kinds.items() if kind in FORM_OF}
    spellings = settle_spellings(profile.counts, forms, names, options, notices)
    columns = {}
    for key, name in names.items():
        kind = kinds[key]
        if kind == "integer" and _has_fractions(profile, key, spellings[key]):
            kind = "float"
            if name in (wanted.expected or ()):
                notices.append(f'Column "{name}" held whole numbers in training, and has others.')
        columns[key] = CsvColumn(name, kind, spellings.get(key, {}), spared.get(key, ()))
        notices += _column_notices(columns[key], counts[key], wanted)
    strays = any(counts[key].strays(form) for key, form in forms.items())
    clocks = any(kinds[key] == "date" and counts[key].count(Form.TIME) for key in forms)
    contrary = {form: sign for form, (sign, _) in ruled_out(options).items()}
    defied = any(counts[key].count(contrary[f]) for key, f in forms.items() if f in contrary)
    suspect = bool(profile.faults or strays or clocks or defied)
    return CsvSchema(columns, wanted.folders, suspect, notices, gaps, profile.empty_rows)


def _names(
    profile: CsvProfile, counts: Mapping[str, FormCounts], wanted: Wanted
) -> tuple[dict[str, str], dict[str, Gap]]:
    """The columns of all files by key, in the first file's order and the model's spelling, and
    by name those that some files lack."""
    keys_found = Names(counts)
    spelt = {keys_found.find(name): name for name in wanted.known} | {
        fold(name): name for name in wanted.known
    }
    from_folders = {fold(name) for name in wanted.folders}
    names: dict[str, str] = {}
    alike: list[tuple[set[str], set[str]]] = []  # files, and their keys
    for header, paths in sorted(profile.headers.items(), key=lambda item: min(item[1])):
        alike.append((paths, keys := set()))
        for written, name in zip(header, field_names(header), strict=True):
            key = fold(name)
            filler = not written and counts[key].count(Form.EMPTY) == counts[key].rows
            if key not in from_folders and (key in spelt or not filler):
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


def _has_fractions(profile: CsvProfile, key: str, spellings: Mapping[str, Spelling]) -> bool:
    return any(
        profile.counts[separator, key].count(
            Form.FRACTION_IF_POINT if spelling == "point" else Form.FRACTION_IF_COMMA
        )
        for separator, spelling in spellings.items()
    )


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


def _column_notices(column: CsvColumn, found: FormCounts, wanted: Wanted) -> list[str]:
    currencies = [symbol for form, symbol in CURRENCIES.items() if found.count(form)]
    if column.kind in ("integer", "float") and len(currencies) > 1:
        raise BayesError(
            f'Column "{column.name}" mixes amounts in {" and ".join(currencies)}. '
            "Convert them to one currency, or put the currency in a column of its own."
        )
    if column.kind == "string" and "NA" in column.spared and found.count(Form.NA):
        hint = "" if fold(column.name) in map(fold, wanted.values) else "; see --null-values"
        return [f'Column "{column.name}" holds codes, so NA is a value{hint}.']
    if column.kind != "string" and may_merge(found.styles, column.kind in ("integer", "float")):
        return [
            f'Column "{column.name}" is read as {column.kind} and is written in several ways. '
            "Spellings of one value, such as 1 and 1.0, count as one."
        ]
    if column.kind != "string" or wanted.expected is not None:
        return []
    if fold(column.name) in map(fold, wanted.texts):
        return []
    values = found.rows - found.count(Form.MISSING, Form.NA)
    if found.count(Form.CODE) and not found.word:
        return [f'Column "{column.name}" has leading zeros or long codes: text, unless --numeric.']
    if found.word and found.count(Form.NUMBER, Form.UNIT, Form.DATE) > 0.8 * values:
        return [f'Column "{column.name}" is read as text, because of values like {found.word}.']
    return []


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return (
        "the column" + "s" * (len(names) > 1) + " " + ", ".join(f'"{n}"' for n in names[:5]) + more
    )
