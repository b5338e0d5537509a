"""The reasons that `score` gives, as expressions."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.explanations.reasons import explained_class
from bayes_spark.explanations.wording import Wording
from bayes_spark.exports.expressions import (
    LOG_ZERO,
    Expr,
    array,
    axis,
    call,
    constant,
    fold,
    is_missing,
    lookup,
    named,
    text,
    total,
    vector,
    when,
)
from bayes_spark.exports.forest import RULED_OUT
from bayes_spark.exports.formulas import log_joint, posterior, terms
from bayes_spark.exports.row import Row
from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.encoding import MISSING, Categories
from bayes_spark.model.blocks.lookup import LookupBlock
from bayes_spark.model.model import Model


def with_reasons(model: Model, row: Row, count: int, positive: Any) -> tuple[Expr, Expr]:
    """The posterior, and the `count` terms that most favour a class over its nearest rival."""
    found = defaultdict(list)
    for block in model.blocks:
        for name, term in terms(block, row):
            found[name].append(term)
    columns = [name for name in model.features if name in found]
    names = columns + [name for name in found if name not in columns]
    by_name = [row.by_class("term", total(found[name])) for name in names]
    count = min(count, len(columns))
    joint = log_joint(model, row, (term[row.c] for term in by_name))
    chances = posterior(model, row, joint)

    chosen = explained_class(model, positive)
    favoured = named("favoured", _first_highest(chances) if chosen is None else constant(chosen))
    # Classes that are ruled out tie, however many of their terms say so.
    rivals = when(row.c.equals(favoured), -1e300, call("greatest", joint[row.c], RULED_OUT))
    against = named("against", _first_highest(row.by_class("rivals", rivals)))
    weights = named(
        "weights", array([_weight(t[favoured], t[against]) for t in by_name[: len(columns)]])
    )

    places = _ranked(weights, count)
    wording = Wording.of(model)
    values = [_value(model, row, name, wording) for name in columns]
    own = [named("exact", Expr("own", "text", data=name)) for name in columns]
    for i, name in enumerate(columns):
        if name in model.vocabularies:  # in training's spelling
            own[i] = when(is_missing(own[i]), own[i], values[i])
        if name in wording.calendars:
            values[i] = _strongest_part(wording.calendars[name], values[i], row, favoured, against)
    k = axis("k", count)
    weight, infinity = weights[places[k]], Expr("infinity", "real")
    members = (
        lookup(np.array(columns, object), places[k]),
        named("values", array(values))[places[k]],
        when(call("abs", weight) > -RULED_OUT, weight * infinity, weight),
        named("own", array(own))[places[k]],
    )
    return chances, vector(k, Expr("reason", "reason", members))


def _first_highest(values: Expr) -> Expr:
    return Expr("index", "int", (values, fold("max", values)))


def _weight(ours: Expr, theirs: Expr) -> Expr:
    """A term that rules out both classes favours neither."""
    ours, theirs = (when(term < RULED_OUT, LOG_ZERO, term) for term in (ours, theirs))
    return ours - theirs


def _ranked(weights: Expr, count: int) -> Expr:
    """The places of the strongest weights, in order."""
    assert weights.size is not None
    k, s, first = axis("k", weights.size), axis("s", weights.size), axis("k", count)
    is_ahead = when(
        weights[s].equals(weights[k]), when(s < k, 1.0, 0), when(weights[s] > weights[k], 1.0, 0)
    )
    numbers = np.arange(weights.size, dtype=float)
    ranks = fold("sum", vector(s, is_ahead))
    place = Expr("index", "int", (named("ranks", vector(k, ranks)), lookup(numbers, first)))
    return named("places", vector(first, place))


def _strongest_part(
    tables: Mapping[CalendarPart | None, LookupBlock],
    whole: Expr,
    row: Row,
    favoured: Expr,
    against: Expr,
) -> Expr:
    """A time in words: its hour, weekday or month, or the `whole` of it, whichever says most."""
    pushes, words = [], []
    for part, block in tables.items():
        own = row.by_class("part", total(term for _, term in terms(block, row)))
        pushes.append(own[favoured] - own[against])
        states = np.array([MISSING, *(part.states() if part else ())], object)
        words.append(lookup(states, row.code(part)) if part else whole)
    return array(words)[_first_highest(array(pushes))]


def _value(model: Model, row: Row, column: str, wording: Wording) -> Expr:
    """As `Wording.values`. The engine spells a value that training did not list."""
    if column in wording.ranges:
        bins, ranges = wording.ranges[column]
        return lookup(ranges.to_numpy(zero_copy_only=False), row.code(bins))
    raw = named("written", Expr("written", "text", data=column))
    is_text = model.features[column] in ("string", "boolean")
    missing = wording.missing.get(column, MISSING)
    written = when(is_missing(raw if is_text else row.number(column)), text(missing), raw)
    features = (margin.feature for margin in model.margins if margin.feature.column == column)
    if not isinstance(feature := next(features, None), Categories):
        return written
    known = feature.values.cast(pa.string()).fill_null(missing).to_pylist()
    if model.features[column] == "timestamp":
        known = [time.removesuffix(".000000") for time in known]
    code = row.code(feature)
    return when(code > 0, lookup(np.array([missing, *known], object), code), written)
