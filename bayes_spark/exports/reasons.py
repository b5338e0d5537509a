"""The reasons that `score` gives, as expressions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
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
from bayes_spark.exports.formulas import log_joint, posterior, shares, terms
from bayes_spark.exports.row import Row
from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.encoding import MISSING, Categories
from bayes_spark.model.blocks.lookup import LookupBlock
from bayes_spark.model.model import Model


def with_reasons(model: Model, row: Row, count: int, positive: Any) -> tuple[Expr, Expr]:
    """The posterior, and the `count` terms that most favour a class over its nearest rival."""
    wording, found = Wording.of(model), defaultdict(list)
    #: For each date or time, the shares of each part of the calendar; None stands for its range.
    parts: dict[str, dict[CalendarPart | None, list[Expr]]] = defaultdict(dict)
    for block in model.blocks:
        if not isinstance(block, LookupBlock):
            for name, term in terms(block, row):
                found[name].append(term)
            continue
        for owner, term in shares(block, row):
            if owner.column in wording.calendars:
                part = owner if isinstance(owner, CalendarPart) else None
                parts[owner.column].setdefault(part, []).append(own := row.by_class("part", term))
                term = own[row.c]
            found[owner.column].append(term)
    columns = [name for name in model.features if name in found]
    names = columns + [name for name in found if name not in columns]
    by_name = [row.summed("term", found[name]) for name in names]
    count = min(count, len(columns))
    joint = log_joint(model, row, (term[row.c] for term in by_name))
    chances = posterior(model, row, joint)

    chosen = explained_class(model, positive)
    favoured = named("favoured", _first_highest(chances) if chosen is None else constant(chosen))
    # Classes that are ruled out tie, however many of their terms say so.
    rivals = when(row.c.equals(favoured), -1e300, call("greatest", joint[row.c], RULED_OUT))
    against = named("against", _first_highest(row.by_class("rivals", rivals)))
    weights = _listed("weight", (_weight(t[favoured], t[against]) for t in by_name[: len(columns)]))

    places = _ranked(weights, count)
    values, own_values = [], []
    for name in columns:
        value, own = _values(model, row, name, wording)
        if name in parts:
            value = _strongest_part(parts[name], value, row, favoured, against)
        values.append(value)
        own_values.append(own)
    k = axis("k", count)
    weight, infinity = weights[places[k]], Expr("infinity", "real")
    members = (
        lookup(np.array(columns, object), places[k]),
        _listed("value", values)[places[k]],
        when(call("abs", weight) > -RULED_OUT, weight * infinity, weight),
        _listed("own", own_values)[places[k]],
    )
    return chances, vector(k, Expr("reason", "reason", members))


def _listed(prefix: str, items: Iterable[Expr]) -> Expr:
    """Each item is named, so that no one expression grows with the number of columns."""
    return named(f"{prefix}s", array([named(prefix, item) for item in items]))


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
    parts: Mapping[CalendarPart | None, list[Expr]],
    whole: Expr,
    row: Row,
    favoured: Expr,
    against: Expr,
) -> Expr:
    """A time in words: its hour, weekday or month, or the `whole` of it, whichever says most."""
    pushes, words = [], []
    for part, own in parts.items():
        pushes.append(total(share[favoured] - share[against] for share in own))
        states = np.array([MISSING, *(part.states() if part else ())], object)
        words.append(lookup(states, row.code(part)) if part else whole)
    return array(words)[_first_highest(array(pushes))]


def _values(model: Model, row: Row, column: str, wording: Wording) -> tuple[Expr, Expr]:
    """As `Wording.values` and `own_values`. The engine spells what training did not list."""
    kind, null = model.features[column], Expr("null", "text")
    raw = row.key(column) if kind == "string" else named("raw", Expr("raw", "text", data=column))
    is_absent = is_missing(raw if kind in ("string", "boolean") else row.number(column))
    missing = wording.missing.get(column, MISSING)
    value = when(is_absent, text(missing), raw)
    features = (margin.feature for margin in model.margins if margin.feature.column == column)
    if column in wording.ranges:
        bins, ranges = wording.ranges[column]
        value = lookup(ranges.to_numpy(zero_copy_only=False), row.code(bins))
    elif isinstance(feature := next(features, None), Categories):
        known = feature.values.cast(pa.string()).fill_null(missing).to_pylist()
        if kind == "timestamp":
            known = [time.removesuffix(".000000") for time in known]
        code = row.code(feature)
        listed = lookup(np.array([missing, *known], object), code)
        raw = value = named("word", when(code > 0, listed, value))  # in training's spelling
    return value, when(is_absent, null, raw)
