"""Each value's training counts, and the model's terms for it when no other column is known."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.explanations.wording import feature_name, finest_bins, value_names
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.encoding import Bins, Categories
from bayes_spark.features.schema import Schema
from bayes_spark.features.values import TYPES
from bayes_spark.model.block import Listing, Worded, parts
from bayes_spark.model.blocks.lookup import LookupBlock
from bayes_spark.model.model import Margin, Model
from bayes_spark.stats.counts import mutual_information

#: The log term of a value that rules a class out.
RULED_OUT = -100.0
_COLUMNS_AT_ONCE = 32
#: The rare values of a column from which their mean is taken.
_PROBED = 512


@dataclass(frozen=True)
class Evidence:
    """Some of a column's `size` values or ranges. The arrays are (classes, values).

    `examples` are the values as an input would hold them, with a typical number for a range;
    words and parts of the calendar have none. `weights` are ln P(value | class) / P(value | any
    other class), and a range has the mean over its training rows. So many `rare` values are not
    named: they are the last entry, with their mean, and count as one in `size`.
    """

    column: str
    size: int
    values: list[str]
    examples: pa.Array | None
    counts: np.ndarray
    weights: np.ndarray
    is_calendar: bool = False
    rare: int = 0

    @property
    def power(self) -> np.ndarray:
        """(classes,): the mean weight in the class's own rows, less that in all other rows."""
        own, others = self.counts, self.counts.sum(axis=0) - self.counts
        return ((_shares(own) - _shares(others)) * self.weights).sum(axis=1)


def evidence_of(model: Model, most_columns: int, most_values: int) -> list[Evidence]:
    """The chief values of the most informative columns, and the most telling words."""
    margins = [margin for margin in model.margins if margin.feature.column in model.features]
    margins.sort(key=lambda margin: -mutual_information(margin.counts[:, 1:]))
    margins, finest = margins[:most_columns], finest_bins(model)
    found: list[Evidence] = []
    for start in range(0, len(margins), _COLUMNS_AT_ONCE):
        found += _of_margins(model, margins[start : start + _COLUMNS_AT_ONCE], finest, most_values)
    found += _of_calendars(model)
    worded = [part for part in parts(model.blocks) if isinstance(part, Worded)]
    return found + [_of_words(model, x, most_values) for b in worded for x in b.listings()]


def posteriors_alone(model: Model, evidence: Sequence[Evidence]) -> tuple[list[float], list[Any]]:
    """The posterior with nothing known and, for each column, with each listed value alone."""
    examples = {e.column: e.examples for e in evidence if e.examples is not None}
    *rows, none = model.posterior(model.log_joint(_Probe(model, examples))).T.round(10).tolist()
    each = iter(rows)
    return none, [[next(each) for _ in examples.get(e.column, ())] for e in evidence]


def one_at_a_time(model: Model, examples: dict[str, pa.Array]) -> pa.RecordBatch:
    """A row for each example, and a last one, with every other column missing."""
    size = 1 + sum(map(len, examples.values()))
    columns, start = dict.fromkeys(model.features, pa.nulls(size)), 0
    for name, own in examples.items():
        gaps = (pa.nulls(n, own.type) for n in (start, size - start - len(own)))
        columns[name] = pa.concat_arrays([next(gaps), own, next(gaps)])
        start += len(own)
    # A batch without columns would have no rows.
    return pa.RecordBatch.from_pydict(columns or {"": pa.nulls(size)})


class _Probe(Batch):
    """Rows that each know one column. The others say nothing, even where missing is a value, and
    neither does the weekday of a date that stands for a range."""

    def __init__(self, model: Model, examples: dict[str, pa.Array]) -> None:
        records = one_at_a_time(model, examples)
        super().__init__(records, Binding.of(Schema(records.schema), model.features))
        self._knows = np.array([*examples, None]).repeat([*map(len, examples.values()), 1])

    def derive(self, key: object, compute: Callable[[Batch], Any]) -> Any:
        if isinstance(key, CalendarPart):
            return np.zeros(len(self), np.uint8)
        derived = super().derive(key, compute)
        if isinstance(key, Bins | Categories):
            return derived * (self._knows == key.column)
        return derived


def _of_margins(
    model: Model, margins: Sequence[Margin], finest: dict[str, Bins], most: int
) -> Iterator[Evidence]:
    candidates = [_candidates(model, margin, finest, most) for margin in margins]
    examples = {m.feature.column: own for m, (_, own) in zip(margins, candidates, strict=True)}
    probe = _Probe(model, examples)
    terms = np.zeros((len(model.classes), len(probe)))
    for _, term in model.terms(probe):
        terms += term
    terms = np.maximum(terms - np.maximum(terms.max(axis=0), -1e300), RULED_OUT)
    weights = _against_the_rest(terms[:, :-1] - terms[:, -1:], model.log_prior)
    pieces = np.hsplit(weights, np.cumsum([len(states) for states, _ in candidates]))
    for margin, (states, values), piece in zip(margins, candidates, pieces, strict=False):
        feature, names = margin.feature, value_names(margin.feature)
        kept, is_rare = np.arange(len(states)), model.rare_values(margin)
        if isinstance(feature, Bins):
            rows = _rows_between(model, margin, _edges(feature, finest))
            kept, piece = _means(states, piece, rows)
        elif is_rare.any():
            rows = margin.counts[:, 1 + states].sum(axis=0)
            kept, piece = _means(np.where(is_rare[states], -1, states), piece, rows)
        words, counts = [names[i] for i in states[kept]], margin.counts[:, 1 + states[kept]]
        if rare := int(is_rare.sum()):
            words[-1], counts[:, -1] = _pooled(rare), margin.counts[:, 1:] @ is_rare
        size = feature.size - max(rare - 1, 0)
        yield Evidence(feature.column, size, words, values.take(kept), counts, piece, rare=rare)


def _pooled(rare: int) -> str:
    return f"({rare:,} rare value{'s' * (rare > 1)})"


def _means(
    states: np.ndarray, weights: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each state, the candidate with rows that best stands for it, and its mean weights."""
    nearest, means = [], []
    for run in np.split(np.arange(len(states)), np.flatnonzero(np.diff(states)) + 1):
        shares = rows[run] if rows[run].any() else np.ones(len(run))
        means.append(mean := weights[:, run] @ shares / shares.sum())
        gaps = ((weights[:, run].T - mean) ** 2).sum(axis=1)
        nearest.append(run[np.where(shares > 1e-9, gaps, np.inf).argmin()])
    return np.array(nearest), np.array(means).T


def _rows_between(model: Model, margin: Margin, edges: list[float]) -> np.ndarray:
    """The share of the training rows between each two edges, and then 1 for missing values.

    The column's margin and its own tables each say how many rows lie below their cuts.
    """
    counted = [
        (block.features[table.family[0]], table.counts)
        for block in model.blocks
        if isinstance(block, LookupBlock)
        for table in block.lookups
        if len(table.family) == 1 and table.counts is not None
    ]
    below = {-np.inf: 0.0, np.inf: 1.0}
    for bins, counts in [*counted, (margin.feature, margin.counts)]:
        if isinstance(bins, Bins) and bins.column == margin.feature.column:
            reached = counts.sum(axis=0)[1 : len(bins.cuts) + 2].cumsum()
            below |= zip(bins.cuts, reached / max(reached[-1], 1e-300), strict=False)
    known = [place for place, edge in enumerate(edges) if edge in below]
    shares = np.interp(range(len(edges)), known, [below[edges[place]] for place in known])
    return np.append(np.diff(shares).clip(0), 1)


def _edges(bins: Bins, finest: dict[str, Bins]) -> list[float]:
    return [-np.inf, *sorted({*bins.cuts, *finest.get(bins.column, bins).cuts}), np.inf]


def _of_calendars(model: Model) -> Iterator[Evidence]:
    for block in (block for block in model.blocks if isinstance(block, LookupBlock)):
        for lookup in block.lookups:
            part, *others = (block.features[i] for i in lookup.family)
            if isinstance(part, CalendarPart) and not others and lookup.counts is not None:
                weights = _against_the_rest(lookup.evidence[:, 1:], model.log_prior)
                counts, name = lookup.counts[:, 1:].astype(float), feature_name(part)
                yield Evidence(name, part.size, part.states(), None, counts, weights, True)


def _of_words(model: Model, listing: Listing, most: int) -> Evidence:
    weights = _against_the_rest(np.maximum(listing.log_terms, RULED_OUT), model.log_prior)
    # Each class nominates the words whose weight for it counts in the most rows.
    telling = _shares(listing.counts) * weights
    ranks = np.argsort(np.argsort(-telling, axis=1, kind="stable"), axis=1).min(axis=0)
    order, is_rare = np.argsort(ranks, kind="stable"), model.is_rare(listing.counts)
    own = order[~is_rare[order]][:most]
    words, counts, shown = (
        listing.values.take(own).to_pylist(),
        listing.counts[:, own],
        weights[:, own],
    )
    if rare := int(is_rare.sum()):
        words, counts = [*words, _pooled(rare)], np.column_stack([counts, listing.counts @ is_rare])
        shares = _shares(listing.counts.sum(axis=0, keepdims=True) * is_rare)
        shown = np.hstack([shown, weights @ shares.T])
    size = len(listing.values) - max(rare - 1, 0)
    return Evidence(listing.column, size, words, None, counts, shown, rare=rare)


def _against_the_rest(log_terms: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """How far the terms move each class's log odds."""
    prior = np.maximum(log_prior, RULED_OUT)[:, None]
    return _log_odds(prior + log_terms) - _log_odds(prior)


def _log_odds(logs: np.ndarray) -> np.ndarray:
    nothing = np.full_like(logs[:1], -np.inf)
    before = np.logaddexp.accumulate(np.vstack([nothing, logs[:-1]]))
    after = np.logaddexp.accumulate(np.vstack([nothing, logs[:0:-1]]))[::-1]
    return logs - np.logaddexp(before, after)


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)


def _listed(margin: Margin, is_rare: np.ndarray, most: int) -> np.ndarray:
    """Positions among a column's values, the commonest first, and last some of the rare ones.

    Where not all fit, the commonest take turns with those whose classes are the least usual.
    """
    counts = margin.counts[:, 1:]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1e-300)
    surprise = ((counts - expected) ** 2 / (expected + 1)).sum(axis=0)
    by_rows, by_surprise = (np.argsort(-x, kind="stable") for x in (counts.sum(axis=0), surprise))
    ranks = np.minimum(np.argsort(by_rows), np.argsort(by_surprise))
    order, rare = np.argsort(ranks, kind="stable"), by_rows[is_rare[by_rows]]
    named = by_rows[np.isin(by_rows, order[~is_rare[order]][:most])]
    return np.append(named, rare[:: len(rare) // _PROBED + 1])


def _candidates(
    model: Model, margin: Margin, finest: dict[str, Bins], most: int
) -> tuple[np.ndarray, pa.Array]:
    """Positions among the states, and values of the column in them.

    A range has a number for each finer range that the model tells apart within it.
    """
    bins = margin.feature
    if not isinstance(bins, Bins):
        assert isinstance(bins, Categories)
        return (listed := _listed(margin, model.rare_values(margin), most)), bins.values.take(
            listed
        )
    edges = _edges(bins, finest)
    is_whole = bins.kind in ("integer", "date", "timestamp")
    typical = [_typical(edges, i, is_whole) for i in range(len(edges) - 1)]
    numbers = np.array(typical + [np.nan] * bins.missing_is_value)
    return bins.lookup(numbers).astype(np.intp) - 1, _as_kind(
        pa.array(numbers, from_pandas=True), bins
    )


def _as_kind(values: pa.Array, bins: Bins) -> pa.Array:
    if bins.kind == "timestamp":
        return values.cast(pa.int64()).cast(pa.timestamp("s")).cast(TYPES["timestamp"])
    return values.cast(pa.int32()).cast(pa.date32()) if bins.kind == "date" else values


def _typical(edges: list[float], i: int, is_whole: bool) -> float:
    """A round number in range `i`."""
    low, high = edges[i], edges[i + 1]
    if len(edges) == 2:
        middle = 0.0
    elif i == 0:
        width = edges[2] - high if len(edges) > 3 else max(abs(high), 1.0)
        middle = high - (min(width, high) if high > 0 else width) / 2
    elif high == np.inf:
        middle = low + (low - edges[i - 1] if len(edges) > 3 else max(abs(low), 1.0)) / 2
    else:
        middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(3, 18))
    near = [floor(middle), ceil(middle)] if is_whole else rounded
    return float(next((number for number in near if low <= number < high), low))
