"""What each column means, from its values: the one decision for every kind of input.

Text may spell numbers or dates, as `written.py` finds, or hold markers of a missing value. The
label then shows which numbers are only codes, and any column may be an id.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.engine.plan import Plan, ask, done, together
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.notation import forms_of, read_text
from bayes_spark.features.parsing.cells import MARKERS, missing_markers
from bayes_spark.features.parsing.conventions import FORM_OF
from bayes_spark.features.parsing.counts import FormCounts
from bayes_spark.features.parsing.forms import PADDING, Form, among, has
from bayes_spark.features.schema import Column, Kind, Notation, Role, fold
from bayes_spark.features.zones import UTC
from bayes_spark.learn.columns.encode import missing_policy
from bayes_spark.learn.columns.evidence import (
    CLEARLY,
    are_codes,
    are_surely_codes,
    beats_bins,
    gain,
)
from bayes_spark.learn.columns.ids import unless_id
from bayes_spark.learn.columns.roles import PROFILED, is_named, number_role, wants_numbers
from bayes_spark.learn.columns.written import Written, kind_for
from bayes_spark.model.model import Model
from bayes_spark.model.notices import Notice, quoting
from bayes_spark.options.declare import flag
from bayes_spark.options.training import Training
from bayes_spark.stats.profile import CountForms, Profile, SampleValues
from bayes_spark.stats.value_counts import ValueCounts

_FIGURE = re.compile(r"\b\d")
#: So few whole numbers in text are codes, and lose nothing as categories.
_FEW_CODES = 10
_SAMPLED_ROWS = 100_000


@dataclass(frozen=True)
class Meaning:
    """A column as it is to be read. It must be counted again if that changes its values."""

    column: Column
    recount: bool = False
    notice: Notice | None = None


@dataclass(frozen=True)
class ReadAs:
    """The rows with these columns read as they say, and not as the input's types do."""

    read: tuple[Column, ...]

    columns = ()

    def apply(self, rows: Rows) -> Rows:
        return replace(rows, batch=rows.batch.reading(self.read), splits={})


def as_in(model: Model, column: Column) -> Column:
    """The column with the meaning that an earlier model found in it."""
    profiled = {margin.feature.column for margin in model.margins}
    alike = [c for c in model.columns if c.name in profiled and fold(c.name) == fold(column.name)]
    if not (alike and column.provisional):
        return column
    notation = alike[0].notation
    if notation and (notation.presence or (notation.source == "text" and column.kind == "string")):
        role: Role = "categorical" if notation.presence else "numeric"
        return Column(column.name, alike[0].kind, role, notation=notation)
    if column.may_be_codes and alike[0].kind == "string":
        return Column(column.name, "string", "categorical", notation=notation or Notation())
    return replace(column, notation=column.notation or notation, provisional=False)


def find_meanings(
    columns: Sequence[Column], profile: Profile, options: Training
) -> Plan[tuple[Training, list[Meaning]]]:
    """One for each column, after the options with what follows from them.

    A pass is needed only for columns with too many values to hold.
    """
    undecided = [c for c in columns if c.provisional and c.role in PROFILED]
    texts = [c for c in undecided if c.kind == "string" and _may_spell(c, profile, options)]
    counted = yield from together(_forms(column, profile.columns[column.name]) for column in texts)
    written = Written({column.name: found for column, found in zip(texts, counted, strict=True)})
    names = {column.name for column in undecided}
    meanings = yield from together(
        _meaning(c, written, profile, options) if c.name in names else done(Meaning(c))
        for c in columns
    )
    read = {m.column.name: m.column.notation or Notation() for m in meanings}
    # That such a column has no value says something, which summing it out would lose.
    telling = {name: "value" for name, own in read.items() if own.presence or own.lenient}
    return replace(options, missing=telling | options.missing), meanings


def label_notices(profile: Profile, options: Training) -> tuple[str, ...]:
    """A class is never dropped unasked, though a CSV file's reader would take it for missing."""
    return tuple(
        f'The label "{options.label}" has the class "{value}". If that means no label, name it in '
        "--null-values."
        for value in profile.classes
        if value in MARKERS and not options.network
    )


def _spelt(column: Column, kind: Kind, written: Written, time_zone: str | None) -> Column:
    """The column of text as this kind, in the notation that its values and the others show."""
    kind, notation = written.read(column.name, kind, column.notation or Notation())
    found = written.forms[column.name]
    if kind == "timestamp":  # An offset marks an instant, and is no zone.
        zone = time_zone or (notation.zone or UTC) * bool(found.count(Form.ZONED))
        notation = replace(notation, zone=zone)
    elif kind == "date":
        notation = replace(notation, zone="")
    notation = replace(notation, source="text", lenient=bool(found.strays(FORM_OF[kind])))
    return replace(column, kind=kind, notation=notation)


def _may_spell(column: Column, profile: Profile, options: Training) -> bool:
    if wants_numbers(column.name, options) or column.name == options.time_column:
        return column.name not in (*options.categorical, *options.update_by)
    if is_named(column.name, options) or column.name in options.update_by:
        return False
    examples = profile.columns[column.name].examples
    figures = pa.array([text for text in examples if _FIGURE.search(text)], pa.string())
    return bool(len(figures) and forms_of(figures).count(Form.NUMBER, Form.DATE, Form.UNIT))


def _forms(column: Column, counts: ValueCounts) -> Plan[FormCounts]:
    if counts.dropped:
        return ask(CountForms(column.name, column.notation or Notation()))
    return done(forms_of(counts.values, column.notation))


def _meaning(
    column: Column, written: Written, profile: Profile, options: Training
) -> Plan[Meaning]:
    meaning = Meaning(column)
    if column.name in written.forms:
        meaning = _of_figures(column, written, profile, options)
    if meaning.column.kind == "string":
        meaning = replace(_of_markers(column, profile, options), notice=meaning.notice)
    is_given = is_named(column.name, options) or column.name in map(
        str, options.pseudo_counts or ()
    )
    if meaning.recount or is_given:
        return meaning
    decided = yield from unless_id(meaning.column, profile, options)
    if decided is meaning.column and (yield from _are_codes(column, profile, options)):
        codes = replace(column, kind="string", role="categorical", may_be_codes=False)
        notice = (
            f'Column "{column.name}" holds whole numbers that tell more as codes, and is read as '
            "text. To read it as numbers, name it in --numeric."
        )
        return Meaning(codes, True, Notice("column", notice))
    return Meaning(decided, bool(decided.notation and decided.notation.presence), meaning.notice)


def _are_codes(column: Column, profile: Profile, options: Training) -> Plan[bool]:
    """Whether the digits of a file without types are to be text."""
    name, found = column.name, profile.columns[column.name]
    is_key = name in (options.time_column, *options.update_by)
    if not column.may_be_codes or is_key or options.classifier == "network" or found.low < 0:
        return False
    if (by_number := found.counts).shape[1] <= _FEW_CODES:
        return False
    if found.shift:
        # Groups of neighbouring codes still differ, so only a likely column costs a pass.
        if not beats_bins(by_number, profile):
            return False
        sample = yield from ask(SampleValues(name, -(-found.rows // _SAMPLED_ROWS)))
        sampled = sample.columns[name]
        by_number = sampled.counts[:, np.argsort(sampled.values.to_numpy())]
    return are_surely_codes(by_number, found.low, found.high, profile)


def _of_figures(column: Column, written: Written, profile: Profile, options: Training) -> Meaning:
    """Text as the numbers or dates that it spells."""
    name, found, counts = column.name, written.forms[column.name], profile.columns[column.name]
    asked_by = wants_numbers(name, options)
    kind = kind_for(found, "", Notation())
    if asked_by and kind in ("string", "boolean"):
        if not found.count(Form.NUMBER) or found.word:
            raise BayesError(
                f'{flag(asked_by)} names "{name}", which holds {found.word or "no numbers"}; '
                "expected numbers or dates. Correct such values, or name them in --null-values."
                + " For categories that have an order, give --ordered."
                * (asked_by == "monotone")
            )
        kind = "integer"
    figures = found.count(Form.NUMBER, Form.DATE)
    if kind in ("string", "boolean"):
        is_near = found.word and figures + found.count(Form.UNIT) > max(_FEW_CODES, found.rows / 2)
        advice = "If such values mean missing, name them in --null-values."
        notice = f'Column "{name}" is read as text, because of values like {found.word}. {advice}'
        return Meaning(column, notice=_quoting(notice, found) if is_near else None)
    try:
        read = _spelt(column, kind, written, options.time_zone)
    except BayesError as error:
        if asked_by or name == options.time_column:
            raise
        return Meaning(column, notice=_quoting(f"{error} Until then it is read as text.", found))
    kind, form, notation = read.kind, FORM_OF[kind], read.notation or Notation()
    is_open = not (asked_by or name == options.time_column or counts.dropped)
    # A network's variables tell of each other, so the label cannot show which are codes.
    may_be_codes = figures <= _FEW_CODES or options.classifier == "network"
    are_named = may_be_codes and (kind == "integer" or notation.lenient)
    if is_open and (
        are_named or (form is Form.NUMBER and are_codes(counts, kind, notation, profile))
    ):
        return Meaning(column)
    notice = (
        f'Column "{name}" is text, and is read as {"numbers" if form is Form.NUMBER else "dates"}'
    )
    notice += f", with values like {found.word} as missing" if notation.lenient else ""
    notice += "." if asked_by else ". To keep it as text, name it in --categorical."
    return Meaning(replace(read, role=number_role(name, options)), True, _quoting(notice, found))


def _quoting(notice: str, found: FormCounts) -> Notice:
    if found.unsure and f"holds {found.unsure}" in notice:
        return quoting(notice, f"holds {found.unsure}", "holds a value")
    return quoting(notice, f"values like {found.word}", "values that are no numbers or dates")


def _of_markers(column: Column, profile: Profile, options: Training) -> Meaning:
    """Text in which N/A and its kin are missing, as in a CSV file, unless the classes differ."""
    name, counts = column.name, profile.columns[column.name]
    notation = column.notation or Notation()
    if notation.null_values is not None or options.network:
        return Meaning(column)
    markers = ("", *missing_markers(None))
    marked = among(pc.utf8_trim(counts.values, PADDING), markers)
    written = counts.values.filter(pa.array(marked)).to_pylist()
    if "NA" in written and _mostly_codes(counts):
        markers = tuple(marker for marker in markers if marker != "NA")
        marked &= ~among(counts.values, ("NA",))
        written.remove("NA")
    if (
        written
        and gain(np.column_stack([counts.counts[:, marked], counts.missing]), profile) > CLEARLY
    ):
        return Meaning(column)
    # Where missing is no value, a marker that training never saw says as little as null does.
    if not written and not (counts.missing.any() and missing_policy(name, options) == "value"):
        return Meaning(column)
    notation = replace(notation, null_values=tuple(dict.fromkeys([*markers, *sorted(written)])))
    return Meaning(replace(column, notation=notation), recount=bool(written))


def _mostly_codes(counts: ValueCounts) -> bool:
    """Whether NA is Namibia or North America here: most other rows have codes like it."""
    flags = read_text(counts.values, Notation()).flags
    others = counts.totals[~has(flags, Form.MISSING, Form.NA)].sum()
    return bool(2 * counts.totals[has(flags, Form.CAPITALS)].sum() >= others > 0)
