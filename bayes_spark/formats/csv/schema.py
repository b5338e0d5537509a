"""Decide from a survey what each column is, and how its values are spelt."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.formats.csv.dialect import SEPARATORS, name_key
from bayes_spark.formats.csv.forms import Form
from bayes_spark.formats.csv.kinds import Wanted, choose_kinds, count_strays, spared_markers
from bayes_spark.formats.csv.numbers import CURRENCIES
from bayes_spark.formats.csv.profile import CsvProfile, FormCounts, field_names
from bayes_spark.formats.csv.spelling import Spelling, ruled_out, settle_spellings
from bayes_spark.formats.csv.styles import may_merge
from bayes_spark.options.reading import CsvOptions

TYPES = {
    "verbatim": pa.string(),  # text in which only an empty field is missing
    "string": pa.string(),
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
}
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
    kind: str  # a key of TYPES
    spellings: Mapping[str, Spelling] = field(default_factory=dict)  # by the file's separator
    spared: tuple[str, ...] = ()  # markers of a missing value that are values here


@dataclass(frozen=True)
class CsvSchema:
    columns: Mapping[str, CsvColumn]  # by name_key
    folders: tuple[str, ...]
    suspect: bool  # some row may be unreadable
    notices: list[str]

    @property
    def arrow(self) -> pa.Schema:
        fields = [(column.name, TYPES[column.kind]) for column in self.columns.values()]
        return pa.schema(fields + [(name, pa.string()) for name in self.folders])


def decide_schema(
    source: str, survey: CsvProfile, options: CsvOptions, wanted: Wanted
) -> CsvSchema:
    if survey.error:
        raise BayesError(survey.error)
    if not survey.headers:
        raise BayesError(f"{source} is empty: it has no header and no rows. Check the export.")
    tallies: dict[str, FormCounts] = {}
    for (_, key), tally in survey.tallies.items():
        tallies[key] = tallies[key] + tally if key in tallies else tally
    notices = _dialect_notices(survey)
    names = _names(survey, tallies, wanted, notices)
    kinds = choose_kinds(names, tallies, options, wanted)
    spared = spared_markers(tallies, options, wanted)
    forms = {key: FORM_OF[kind] for key, kind in kinds.items() if kind in FORM_OF}
    spellings = settle_spellings(survey.tallies, forms, names, options, notices)
    columns = {}
    for key, name in names.items():
        kind = kinds[key]
        if kind == "integer" and _has_fractions(survey, key, spellings[key]):
            kind = "float"
            if name in (wanted.expected or ()):
                notices.append(f'Column "{name}" held whole numbers in training, and has others.')
        columns[key] = CsvColumn(name, kind, spellings.get(key, {}), spared.get(key, ()))
        notices += _column_notices(columns[key], tallies[key], wanted)
    strays = any(count_strays(tallies[key], form) for key, form in forms.items())
    clocks = any(kinds[key] == "date" and tallies[key].count(Form.TIME) for key in forms)
    contrary = {form: sign for form, (sign, _) in ruled_out(options).items()}
    defied = any(tallies[key].count(contrary[f]) for key, f in forms.items() if f in contrary)
    suspect = bool(survey.faults or strays or clocks or defied)
    return CsvSchema(columns, wanted.folders, suspect, notices)


def _names(
    survey: CsvProfile, tallies: Mapping[str, FormCounts], wanted: Wanted, notices: list[str]
) -> dict[str, str]:
    """The columns of all files by key, in the first file's order and the model's spelling."""
    spelt = {name_key(name): name for name in wanted.known}
    from_folders = {name_key(name) for name in wanted.folders}
    names: dict[str, str] = {}
    keys_by_file: dict[str, set[str]] = {}
    for header, path in sorted(survey.headers.items(), key=lambda item: item[1]):
        keys_by_file[path] = keys = set()
        for written, name in zip(header, field_names(header), strict=True):
            key = name_key(name)
            filler = not written and tallies[key].count(Form.EMPTY) == tallies[key].rows
            if key not in from_folders and (key in spelt or not filler):
                names.setdefault(key, spelt.get(key, name))
                keys.add(key)
    for path, keys in keys_by_file.items():
        absent = [key for key in names if key not in keys]
        lacks = f"{path} lacks {_listed([names[key] for key in absent])}, which other files have"
        if 2 * len(absent) > len(names) or any(key in spelt for key in absent):
            raise BayesError(f"{lacks}. Add the columns, or choose files with a pattern: *.csv.")
        if absent:
            notices.append(f"{lacks}: read as missing there.")
    return names


def _has_fractions(survey: CsvProfile, key: str, spellings: Mapping[str, Spelling]) -> bool:
    return any(
        survey.tallies[separator, key].count(
            Form.FRACTION_IF_POINT if spelling == "point" else Form.FRACTION_IF_COMMA
        )
        for separator, spelling in spellings.items()
    )


def _dialect_notices(survey: CsvProfile) -> list[str]:
    separators = sorted({SEPARATORS.get(each, repr(each)) for each, _ in survey.tallies})
    encodings = " and ".join(sorted(survey.encodings)) or "UTF-8"
    notices = [f"Read CSV as {encodings}, separated by {' and '.join(separators)}."]
    if survey.titled:
        path = min(survey.titled)
        others = f" and of {len(survey.titled) - 1} more" if len(survey.titled) > 1 else ""
        notices.append(f"Skipped {survey.titled[path]} title row(s) at the top of {path}{others}.")
    return notices


def _column_notices(column: CsvColumn, tally: FormCounts, wanted: Wanted) -> list[str]:
    currencies = [symbol for form, symbol in CURRENCIES.items() if tally.count(form)]
    if column.kind in ("integer", "float") and len(currencies) > 1:
        raise BayesError(
            f'Column "{column.name}" mixes amounts in {" and ".join(currencies)}. '
            "Convert them to one currency, or put the currency in a column of its own."
        )
    if column.kind == "string" and "NA" in column.spared and tally.count(Form.NA):
        hint = (
            "" if name_key(column.name) in map(name_key, wanted.values) else "; see --null-values"
        )
        return [f'Column "{column.name}" holds codes, so NA is a value{hint}.']
    if column.kind != "string" and may_merge(tally.styles, column.kind in ("integer", "float")):
        return [
            f'Column "{column.name}" is read as {column.kind} and is written in several ways. '
            "Spellings of one value, such as 1 and 1.0, count as one."
        ]
    if column.kind != "string" or wanted.expected is not None:
        return []
    if name_key(column.name) in map(name_key, wanted.texts):
        return []
    values = tally.rows - tally.count(Form.MISSING, Form.NA)
    if tally.count(Form.CODE) and not tally.word:
        return [f'Column "{column.name}" has leading zeros or long codes: text, unless --numeric.']
    if tally.word and tally.count(Form.NUMBER, Form.UNIT, Form.DATE) > 0.8 * values:
        return [f'Column "{column.name}" is read as text, because of values like {tally.word}.']
    return []


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return (
        "the column" + "s" * (len(names) > 1) + " " + ", ".join(f'"{n}"' for n in names[:5]) + more
    )
