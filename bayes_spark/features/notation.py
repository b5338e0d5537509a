"""Reads a column as a model does, whatever the type and the spelling that it comes in."""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.parsing.cells import Readings, read_cells, typed_cells
from bayes_spark.features.parsing.conventions import (
    FORM_OF,
    QUESTIONS,
    convention,
    fractions,
    other_units,
    unsettled,
)
from bayes_spark.features.parsing.counts import FormCounts, count_forms
from bayes_spark.features.parsing.forms import PADDING, Form, has
from bayes_spark.features.schema import (
    NUMBERS,
    Kind,
    Names,
    Notation,
    holds_instants,
    kind_of,
    value_type,
)
from bayes_spark.features.values import TYPES, conform, distinct, misfit, valid_text
from bayes_spark.features.zones import UTC, as_written, wall_clock
from bayes_spark.options.reading import CsvOptions

PRESENT = "present"
NOUNS = {
    "boolean": "true or false",
    "integer": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "date": "a date",
    "timestamp": "a date and time",
}


def read_as(array: pa.Array, kind: Kind, name: str, notation: Notation) -> pa.Array:
    """The array in its kind's own type, with null for whatever means missing."""
    found, is_instant = kind_of(array.type), holds_instants(array.type)
    if notation.presence:
        own: Kind = "float" if found in NUMBERS else found
        values = read_as(array, own, name, Notation(notation.null_values))
        return pc.if_else(values.is_valid(), PRESENT, pa.scalar(None, pa.string()))
    if found == "string" != kind and kind in TYPES:
        array = _parsed(array, kind, name, notation)
    array = conform(array, kind, name)
    if notation.null_values and len(markers := null_values_as(notation, kind)):
        array = _without(array, markers)
    return wall_clock(array, notation.zone or UTC) if is_instant and kind == found else array


@lru_cache(256)
def null_values_as(notation: Notation, kind: Kind) -> pa.Array:
    """Those of the notation's null values that are of this kind, in its type."""
    written = pa.array(notation.null_values or (), pa.string())
    if kind == "string":
        return written
    if kind not in TYPES or kind == "boolean" or not len(written):
        return pa.nulls(0, TYPES.get(kind))
    cells = read_cells(written).marked(())
    return typed_cells(cells, kind, convention(notation, FORM_OF[kind]))[0].drop_null()


def at_width(notation: Notation, dtype: pa.DataType) -> Notation:
    """With each null value also as a narrow float holds it, which -999.9 is not exactly."""
    if not (notation.null_values and value_type(dtype) in (pa.float16(), pa.float32())):
        return notation
    with np.errstate(over="ignore"):
        width = value_type(dtype).bit_width
        held = null_values_as(notation, "float").to_numpy().astype(f"float{width}")
    written = (f"{number:.17e}" for number in held[np.isfinite(held)].tolist())
    return replace(notation, null_values=tuple(dict.fromkeys([*notation.null_values, *written])))


def given_notations(names: Collection[str], options: CsvOptions) -> dict[str, Notation]:
    """What the options for reading say of each of these columns."""
    markers, find = dict(options.null_values or {}), Names(names).find
    common = Notation(markers.pop("*", None), options.decimal, options.date_order)
    given = dict.fromkeys(names, common)
    for name, own in markers.items():
        if found := find(name):
            both = (*(common.null_values or ()), *own)
            given[found] = replace(common, null_values=both)
    return given


def combined(stored: Notation | None, given: Notation, known: pa.Array | None) -> Notation:
    """A model's notation and a run's. No text that the model knows means missing."""
    stored = stored or Notation()
    markers = stored.null_values
    if given.null_values is not None:
        markers = tuple(dict.fromkeys([*(markers or ()), *given.null_values]))
    if markers and known is not None and known.type == pa.string():
        spared = known.filter(pc.is_in(known, pa.array(markers))).to_pylist()
        markers = tuple(marker for marker in markers if marker not in spared)
    decimal, order = given.decimal or stored.decimal, given.date_order or stored.date_order
    return replace(stored, null_values=markers, decimal=decimal, date_order=order)


def read_text(values: pa.Array, notation: Notation) -> Readings:
    """Every reading of each of these strings."""
    return read_cells(pc.utf8_trim(values, PADDING)).marked(notation.null_values)


def forms_of(values: pa.Array, notation: Notation | None = None) -> FormCounts:
    cells = read_text(values, notation or Notation())
    return count_forms(cells, [np.arange(len(values))], [False])[0]


def _parsed(array: pa.Array, kind: Kind, name: str, notation: Notation) -> pa.Array:
    values, indices = distinct(valid_text(array))
    cells = read_text(values.fill_null(""), notation)
    used = np.bincount(indices, minlength=len(values) + 1)[:-1] > 0
    form = Form.NUMBER if kind in NUMBERS else Form.DATE
    chosen = convention(notation, form)
    if kind != "boolean" and (unsure := unsettled(cells.flags * used, form, chosen)).any():
        example = values[int(unsure.argmax())]
        raise BayesError(f'Column "{name}" holds "{example}", {QUESTIONS[form]}')
    for sign, fault in other_units(notation.unit).items():
        if (unfit := has(cells.flags, sign) & used).any():
            raise BayesError(
                f'"{values[int(unfit.argmax())]}" in column "{name}" {fault}. '
                "Convert such values, or train again."
            )
    # Fractions and times of day are left to `conform`, as they are in a typed column.
    is_whole = kind == "integer" and not has(cells.flags[used], fractions(chosen)).any()
    wide = "float" if kind in NUMBERS and not is_whole else kind
    typed, wrong = typed_cells(cells, wide, chosen)
    if kind == "timestamp":
        typed = as_written(typed, cells.dates, notation.zone)
    if notation.lenient:
        wrong &= has(cells.flags, form)
    if (wrong := wrong & used).any():
        stray, noun = (
            values[int(wrong.argmax())].as_py()[:100],
            NOUNS["float" if kind in NUMBERS else kind],
        )
        raise BayesError(
            f'{misfit(name, kind, "string")}, and "{stray}" is not {noun}. '
            "Correct it, or name it in --null-values."
        )
    return pa.concat_arrays([typed, pa.nulls(1, typed.type)]).take(indices)


def _without(array: pa.Array, markers: pa.Array) -> pa.Array:
    if pa.types.is_string(array.type):  # It is encoded later in any case, and this hashes less.
        array = array.dictionary_encode()
    is_dictionary = pa.types.is_dictionary(array.type)
    values = array.dictionary if is_dictionary else array
    marked = pc.is_in(values, markers.cast(values.type))
    if not pc.any(marked).as_py():
        return array
    if not is_dictionary:
        return pc.if_else(marked, None, array)
    indices = pc.if_else(marked.take(array.indices), None, array.indices)
    return pa.DictionaryArray.from_arrays(indices, values)
