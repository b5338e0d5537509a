"""Warns of a column that alone gives the label away, the usual sign that it was written later."""

from collections.abc import Iterable

import numpy as np

from bayes_spark.stats.histogram import Histogram
from bayes_spark.stats.profile import Profile
from bayes_spark.stats.value_counts import ValueCounts

#: A column leaks if it leaves at most this share of the errors of guessing the commonest class.
_ERRORS_LEFT = 0.02
#: With fewer rows outside the commonest class, a column may be perfect by chance.
_LEAST_ROWS = 20
_ADVICE = (
    "If it is not known when rows are scored, it leaks the answer: leave it out with --ignore."
)


def leakage_warnings(profile: Profile, columns: Iterable[str]) -> list[str]:
    """A warning for each of these columns that predicts the label almost perfectly."""
    total = profile.class_counts.sum()
    row = total / profile.rows
    guessing = total - profile.class_counts.max()
    if guessing < _LEAST_ROWS * row:
        return []
    return [
        f'Warning: column "{name}" alone predicts the label almost perfectly. {_ADVICE}'
        for name in columns
        if _errors(profile.columns[name], profile.class_counts, row) <= _ERRORS_LEFT * guessing
    ]


def _errors(column: ValueCounts | Histogram, class_counts: np.ndarray, row: float) -> float:
    """The weight of the rows that the commonest class of their value gets wrong.

    Missing is a value too. A row must not vouch for itself, so where one `row` decides a value's
    class, the guess is that of the next lower number, or else the commonest of all.
    """
    uncounted = np.maximum(class_counts - column.counts.sum(axis=1) - column.missing, 0)
    counts = np.column_stack([column.counts, column.missing, uncounted])
    guesses = counts.argmax(axis=0)
    fallback = np.full(len(guesses), class_counts.argmax())
    if isinstance(column, Histogram):
        fallback[1:-2] = guesses[:-3]
        fallback[0] = guesses[1]
    guesses = np.where(2 * counts.max(axis=0) - counts.sum(axis=0) > 1.5 * row, guesses, fallback)
    return float(counts.sum() - counts[guesses, np.arange(len(guesses))].sum())
