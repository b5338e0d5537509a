"""Matches the named states of a variable to the values of a column."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.encoding import Categories, Feature, Groups
from bayes_spark.features.frames import as_column
from bayes_spark.features.schema import Kind, Notation, Schema, kind_of
from bayes_spark.features.spellings import Spellings
from bayes_spark.features.values import TYPES
from bayes_spark.network.variables import Variable, state_name

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TEXT_MAY_MEAN: tuple[Kind, ...] = ("string", "boolean", "float")
_ALSO_WRITTEN_AS = {"integer": pa.float64(), "timestamp": pa.timestamp("us", "UTC")}


def categories_for(column: str, kind: Kind, states: Sequence[str]) -> Categories:
    """The feature whose codes are these states in order, each read as a value of the column."""
    try:
        if kind == "boolean":
            values = pa.array([_TRUTHS[state.lower()] for state in states])
        else:
            values = pa.array(states, pa.string()).cast(TYPES[kind])
        if len(values.unique()) == len(states):
            return Categories(column, values, len(values))
    except (KeyError, pa.ArrowInvalid):
        pass
    raise BayesError(
        f'Column "{column}" is {kind}, which cannot hold the states that the network gives it: '
        f"{', '.join(states[:12])}. Make it a column of those names, or change the states."
    )


def code_of(variable: Variable, value: Any) -> int:
    """The code of the state that has this name, or that scoring gives this value. 0 is missing."""
    name, states, state = variable.name, variable.states, state_name(value)
    if isinstance(value, str) and value in states:  # Without Arrow, which would import pandas.
        return states.index(value) + 1
    column = as_column(name, value)
    if column.null_count:
        return 0
    if state in states:
        return states.index(state) + 1
    own = kind_of(column.type)
    for kind in _TEXT_MAY_MEAN if own == "string" else {own} & TYPES.keys():
        with suppress(BayesError):
            if code := code_in(categories_for(name, kind, states), kind, column):
                return code
    # A boolean also names "TRUE" where the other states are no truths.
    if code := code_in(categories_for(name, "string", states), "string", pa.array([state])):
        return code
    raise BayesError(f'"{name}" has no state "{state}". {suggest(state, states)}')


def code_in(feature: Feature, kind: Kind, value: pa.Array, zone: str = "") -> int:
    """The code that scoring gives a one-row column, or 0 if it is unseen or of another kind."""
    name = feature.column
    known = feature.categories if isinstance(feature, Groups) else feature
    spellings = {}
    if kind == "string" and isinstance(known, Categories):
        spellings[name] = Spellings(known.values)
    if value.type == pa.string() and kind in TYPES:
        value = _parsed(value, kind)
    records = pa.record_batch([value], [name])
    try:
        binding = Binding.of(Schema(records.schema), {name: kind})
        binding = replace(binding, spellings=spellings, notations={name: Notation(zone=zone)})
        return int(Batch(records, binding).codes(feature)[0])
    except BayesError:
        return 0


def _parsed(written: pa.Array, kind: Kind) -> pa.Array:
    """A command line has only text. What is no value of this kind stays text."""
    if kind == "boolean" and (word := written[0].as_py().lower()) in _TRUTHS:
        return pa.array([_TRUTHS[word]])
    for dtype in TYPES[kind], _ALSO_WRITTEN_AS.get(kind, pa.string()):
        with suppress(pa.ArrowInvalid):
            return written.cast(dtype)
    return written
