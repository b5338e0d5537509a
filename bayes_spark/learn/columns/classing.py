"""Chooses a scorecard's bins and groups, each from its own column's counts."""

import numpy as np
import pyarrow as pa

from bayes_spark.features.coarse import LEAST_SHARE, MOST_BINS, Grouping, best_runs
from bayes_spark.features.cuts import isotonic
from bayes_spark.features.encoding import Categories
from bayes_spark.features.schema import NUMBERS, Column
from bayes_spark.options.training import Training
from bayes_spark.stats.histogram import Histogram
from bayes_spark.stats.value_counts import ValueCounts

#: The places that a cut may take, and the share of the rows that its rounding may leave in doubt.
_PLACES, _MOST_DOUBT = 100, 0.002
#: The fewest rows of a special code, and of a value that is named in a group.
_LEAST_ROWS, _LEAST_NAMED = 30, 10
#: Values with less of the rows are one group, if together they are enough for one.
_RARE = 0.004


def way_of(column: str, options: Training, positive: int | None) -> int:
    """1 or -1 if the second class's rate may only rise or fall with the column, and else 0."""
    way = {"increasing": 1, "decreasing": -1}.get(options.monotone.get(column, ""), 0)
    return way if positive else -way


def coarse_cuts(
    column: Column, histogram: Histogram, options: Training, way: int
) -> tuple[float, ...]:
    counts, values, most = histogram.counts, histogram.values, options.max_bins or MOST_BINS
    weights = counts.sum(axis=0)
    total = weights.sum() + histogram.missing.sum()
    may_have_codes = column.kind in NUMBERS and not way and most > 3
    start, stop = _ordinary(values, weights) if may_have_codes else (0, len(values))
    special = [split for split in (start, stop) if 0 < split < len(values)]
    reached = np.cumsum(weights[start:stop])
    near = np.searchsorted(reached, reached[-1] * np.arange(1, _PLACES) / _PLACES)
    splits = np.unique([*near, *near + 1]) + start
    splits = splits[(splits > start) & (splits < stop)]
    found: dict[int, tuple[float, float]] = {}
    for split in splits.tolist():
        cut, place, doubt = _round_cut(column, histogram, split, _MOST_DOUBT * total)
        if start < place < stop:
            found.setdefault(place, (cut, doubt))
    places = sorted(found)
    within = np.add.reduceat(counts[:, :stop], [start, *places], axis=1)
    doubts = [0, *(found[place][1] for place in places)]
    chosen = best_runs(_leaning(within, way), LEAST_SHARE * total, most - len(special), doubts)
    cuts = [found[places[i - 1]][0] for i in chosen]
    return tuple(sorted({*cuts, *(_round_cut(column, histogram, s, 0)[0] for s in special)}))


def _ordinary(values: np.ndarray, weights: np.ndarray) -> tuple[int, int]:
    """The span of the values without special codes: up to three at an end, further from the rest
    than those are wide, such as 98 and 99; or the only negative ones, such as -1 and -9."""
    start, stop = 0, len(values)
    for codes in range(1, min(4, len(values) - 4)):
        if weights[:codes].sum() >= _LEAST_ROWS and values[codes - 1] < 0 <= values[codes]:
            start = codes
        gap, width = values[-codes] - values[-codes - 1], values[-codes - 1] - values[0]
        if weights[-codes:].sum() >= _LEAST_ROWS and gap > width:
            stop = len(values) - codes
    return start, stop


def _round_cut(
    column: Column, histogram: Histogram, split: int, most_doubt: float
) -> tuple[float, int, float]:
    """A cut of few digits near a split, its own split, and the rows of a bucket that it parts."""
    values, (exact,) = histogram.values, histogram.cuts([split])
    weights = histogram.counts.sum(axis=0)
    for digits in range(1, 8) if column.kind in NUMBERS else ():
        for near in (values[split], exact):
            cut = float(f"{near:.{digits}g}")
            place = int(np.searchsorted(values, cut))
            is_edge = not histogram.shift or cut in values[place : place + 1]
            doubt = 0.0 if is_edge else float(weights[place - 1])
            moved = weights[min(place, split) : max(place, split)].sum()
            if np.isfinite(cut) and doubt + moved <= most_doubt:
                return cut, place, doubt
    return exact, split, 0.0


def coarse_groups(
    feature: Categories, profile: ValueCounts, options: Training, way: int
) -> Grouping:
    """Neighbours in the order of --ordered, or else of their rates. Missing may stand alone."""
    rows, values = profile.by_code(feature).sum(axis=0), feature.values
    total, is_null = rows.sum(), values.is_null().to_numpy(zero_copy_only=False)
    is_rare = (rows[1:] < max(_RARE * total, _LEAST_NAMED)) & ~is_null & (not way)
    is_rare &= feature.column not in options.ordered
    if not (pools := rows[0] + rows[1:][is_rare].sum() >= LEAST_SHARE * total):
        is_rare &= rows[1:] < _LEAST_NAMED
    if rows[1:][~is_rare & ~is_null].sum() < LEAST_SHARE * total:
        is_rare = ~is_null
    base = Categories(feature.column, values.filter(pa.array(~is_rare)), int((~is_rare).sum()))
    counts = profile.by_code(base)
    order = np.array([code for code in range(1, base.size + 1) if code != base.missing_code], int)
    if feature.column not in options.ordered and not way:
        rates = (counts[1] + 10 * counts[1].sum() / total) / (counts.sum(axis=0) + 10)
        order = order[np.argsort(rates[order].round(9), kind="stable")]
    most = options.max_bins or MOST_BINS
    splits = best_runs(_leaning(counts[:, order], way), LEAST_SHARE * total, most)
    groups = np.zeros(base.size + 1, int)
    groups[order] = np.searchsorted(splits, np.arange(len(order)), "right") + 1
    if base.missing_code:
        groups[base.missing_code] = groups.max() + 1
    if pools and not way:
        groups[0] = groups.max() + 1
    return Grouping(base, tuple(groups.tolist()))


def _leaning(counts: np.ndarray, way: int) -> np.ndarray:
    """The same rows at the nearest rates that move only one way, if a way is given."""
    if not way:
        return counts
    rows = counts.sum(axis=0) + 1e-9
    rates = way * isotonic(way * counts[1] / rows, rows)
    return np.array([1 - rates, rates]) * rows
