"""What a column's counts say about which of its values are to be told apart."""

import numpy as np

from bayes_spark.features.cuts import mdl_splits
from bayes_spark.features.notation import read_text
from bayes_spark.features.parsing.cells import typed_cells
from bayes_spark.features.schema import Kind, Notation
from bayes_spark.stats.profile import Profile
from bayes_spark.stats.value_counts import ValueCounts, add_columns

#: Nats. Chance alone gains as much in under one column of 500.
CLEARLY = 4.0
_STRENGTHS = (2.0, 16.0, 128.0)
#: Numbers stay categories if those tell this many times as much about the label as bins do.
_BETTER_THAN_BINS = 1.25
#: Of the label's entropy. No amount or count in 25 public tables told so much beyond that.
_FAIR_SHARE = 0.05
_TREND_BINS, _ROWS_PER_CODE = 8, 10
#: The share of neighbouring numbers with unlike counts that no quantity has.
_UNLIKE_NEIGHBOURS = 0.15


def gain(counts: np.ndarray, profile: Profile) -> float:
    """The nats that knowing the value saves on these rows, each predicted from all the others.

    `counts` is (classes, values), and small weights count as whole rows.
    """
    counts = _as_rows(counts, profile)
    by_class = counts.sum(axis=1, keepdims=True)
    prior = (by_class + 0.5) / (by_class + 0.5).sum()

    def log_likelihood(cells: np.ndarray, strength: float) -> float:
        own = np.minimum(cells, 1)
        predicted = (cells - own + strength * prior) / (cells.sum(axis=0) - own + strength)
        return float((cells * np.log(predicted)).sum())

    best = max(log_likelihood(counts, strength) for strength in _STRENGTHS)
    return round(best - log_likelihood(by_class, _STRENGTHS[-1]), 4)


def are_codes(counts: ValueCounts, kind: Kind, notation: Notation, profile: Profile) -> bool:
    """Whether numbers only name things, as those of shops or diagnoses do.

    They do if they tell clearly more as categories. So do whole numbers whose counts are uneven,
    or that recur and show no trend.
    """
    cells = read_text(counts.values, notation)
    values = typed_cells(cells, "float", notation.decimal)[0].to_numpy(False)
    ascending, places = np.unique(values, return_inverse=True)  # with one NaN, last
    by_number = add_columns(counts.counts, places, len(ascending))
    known = int((~np.isnan(ascending)).sum())
    as_bins = _gain_in_bins(by_number, known, profile)
    recur = counts.rows >= _ROWS_PER_CODE * len(counts.values)
    rows = by_number[:, :known].sum(axis=0) * counts.rows / counts.totals.sum()
    if kind == "integer" and (_are_uneven(rows) or (recur and as_bins < CLEARLY)):
        return True
    return gain(counts.counts, profile) > _BETTER_THAN_BINS * max(as_bins, 0) + CLEARLY


def beats_bins(by_number: np.ndarray, profile: Profile, times: float = 1, by: float = 0) -> bool:
    """Whether categories tell clearly more than bins. `by_number` is (classes, sorted numbers)."""
    lead = gain(by_number, profile) - CLEARLY - by
    return lead > 0 and lead > times * _gain_in_bins(by_number, by_number.shape[1], profile)


def are_surely_codes(by_number: np.ndarray, low: float, high: float, profile: Profile) -> bool:
    """Whether digits that no type calls text are codes.

    Amounts that recur tell a little more as categories too. So unless the numbers have one width,
    as codes mostly do, they must tell far more than bins, and a fair share of all there is to tell.
    """
    if len(f"{low:.0f}") == len(f"{high:.0f}") > 2:
        return beats_bins(by_number, profile, _BETTER_THAN_BINS)
    by_class = _as_rows(by_number, profile).sum(axis=1)
    to_tell = -float(by_class @ np.log(np.maximum(by_class, 1) / by_class.sum()))
    return beats_bins(by_number, profile, 2, _FAIR_SHARE * to_tell)


def _as_rows(counts: np.ndarray, profile: Profile) -> np.ndarray:
    return counts * max(profile.rows / profile.class_counts.sum(), 1.0)


def _gain_in_bins(by_number: np.ndarray, known: int, profile: Profile) -> float:
    starts = [0, *mdl_splits(by_number[:, :known], _TREND_BINS), *range(known, by_number.shape[1])]
    return gain(np.add.reduceat(by_number, starts, axis=1), profile)


def _are_uneven(rows: np.ndarray) -> bool:
    """Whether a number's rows say little of the next one's. Ages and amounts vary smoothly."""
    low, high = np.minimum(rows[1:], rows[:-1]), np.maximum(rows[1:], rows[:-1])
    unlike = (high > 3 * low) & (high - low > 2.5 * np.sqrt(high + low))
    enough = high + low >= 12
    return bool((unlike & enough).sum() > max(_UNLIKE_NEIGHBOURS * enough.sum(), 2))
