"""What training fixes and updates keep: the views of each column, and the lengths of spells."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from bayes_spark.features.calendar import CalendarPart, calendar_parts
from bayes_spark.features.cuts import mdl_splits, odd_splits
from bayes_spark.features.encoding import Bins, Categories, Feature
from bayes_spark.features.standardised import Standardised
from bayes_spark.learn.auto import constants
from bayes_spark.learn.auto.search import MOST_CELLS
from bayes_spark.learn.smoothing import log_bayes_factors
from bayes_spark.learn.task import Task
from bayes_spark.model.block import Block
from bayes_spark.options.times import DAY
from bayes_spark.stats.coded import Coded, View

#: The axis of time. Offers, and after them spells, are numbered from here.
TIME, OFFERS, SPELLS = -1, 10**6, 2 * 10**6
#: A monotone column's tables are written out over its finest bins, so those are few.
_MONOTONE_BINS = 32
_CLOCK_ROWS = 4096


@dataclass(frozen=True)
class Axis:
    """A category has only its `column`, since its values come and go. A number has `levels`, from
    coarse to fine, and a `slope` with the normal score of each bin. A part of a date is a level.
    """

    column: str
    keeps_missing: bool = False
    levels: tuple[Any, ...] = ()
    slope: Bins | None = None
    scores: tuple[float, ...] = ()

    def grid(self, task: Task) -> Feature:
        """The feature that tells apart all that any view of the axis does."""
        if self.levels:
            return self.levels[-1]
        (values,) = (feature for feature in task.features if feature.column == self.column)
        assert isinstance(values, Categories)
        kept = values.values if self.keeps_missing else values.values.drop_null()
        own = values.own - (0 if self.keeps_missing else values.values[: values.own].null_count)
        return Categories(self.column, kept[: MOST_CELLS // 8 // len(task.classes)], own)


@dataclass(frozen=True)
class Design:
    """`widths` are the lengths of spells, and `loadings` tie stand-in rows together. `offers` name
    the evidence of other models, and `sides`, with their `classes`, give it for the next rows;
    `scales` are the numbers of the discriminants. A
    class's sampling weights are divided by its `units`. It was all chosen on so many `rows`."""

    axes: tuple[Axis, ...]
    offers: tuple[str, ...] = ()
    widths: tuple[float, ...] = ()
    scales: tuple[Standardised, ...] = ()
    loadings: np.ndarray | None = None
    units: Mapping[Any, float] = field(default_factory=dict)
    sides: tuple[Block, ...] = ()
    classes: tuple[Any, ...] = ()
    rows: int = 0

    def views(self, grids: tuple[Feature, ...], span: tuple[float, float]) -> dict[int, View]:
        """By numbers that last, in the order of their axes and from coarse to fine."""
        found: list[View] = []
        for i, (axis, grid) in enumerate(zip(self.axes, grids, strict=True)):
            if slope := axis.slope:
                scores = np.array([0, *axis.scores, 0], np.float32)[grid.translate(slope)]
                found.append(View("slope", i, 1, slope, scores[None]))
            for level in axis.levels[:-1]:
                codes = grid.translate(level).astype(np.min_scalar_type(level.size))
                found.append(View("cells", i, level.size + 1, level, codes))
            found.append(View("cells", i, grid.size + 1, grid))
        views = dict(enumerate(found))
        views |= {OFFERS + i: View("offer", i) for i in range(len(self.offers))}
        for i, width in enumerate(self.widths):
            last = int(span[1] // width)
            first = max(int(span[0] // width), last - 2**20)
            views[SPELLS + i] = View(
                "spell", TIME, last - first + 1, width=width, ends=(first, last)
            )
        return views


def choose_axes(task: Task) -> Iterator[Axis]:
    options = task.options
    for feature in task.features:
        keeps_missing = bool(_missing_says_something(task, feature))
        if not isinstance(feature, Bins):
            yield Axis(feature.column, keeps_missing)
            continue
        # Later rows all lie in the last range of the time column.
        if feature.column != options.time_column:
            keeps_missing &= feature.missing_is_value
            yield _number(task, replace(feature, missing_is_value=keeps_missing))
        if feature.column not in (*options.cuts, *options.monotone):
            for part in calendar_parts(feature.column, feature.kind, task.clock):
                if _recurs(part, task):
                    yield Axis(feature.column, levels=(part,))


def _recurs(part: CalendarPart, task: Task) -> bool:
    """Until the months have come round again, each is only a spell of time."""
    if part.part != "month" or not task.clock or part.kind not in ("date", "timestamp"):
        return True
    profile: Any = task.profile.columns[part.column]
    return profile.high - profile.low > constants.SEASON_DAYS * (1 if part.kind == "date" else DAY)


def _number(task: Task, bins: Bins) -> Axis:
    histogram: Any = task.profile.columns[bins.column]
    weights = histogram.counts.sum(axis=0)
    middles = np.round((np.cumsum(weights) - weights / 2) / weights.sum(), 9)
    scores = ndtri(middles.clip(0.01, 0.99))
    scores -= np.average(scores, weights=weights)

    def cut(splits: Any) -> Bins:
        return replace(bins, cuts=histogram.cuts([s for s in splits if 0 < s < len(weights)]))

    if task.options.bins or task.options.max_bins or bins.column in task.options.cuts:
        levels, slope = [bins], bins
    else:
        levels = [cut(splits) for splits in _splits(task, bins.column, histogram.counts, middles)]
        slope = cut(np.flatnonzero(np.diff(np.round(scores / constants.SCORE_STEP))) + 1)
    has_slope = len(slope.cuts) > 3
    cuts = {at for own in (*levels, *[slope] * has_slope) for at in own.cuts}
    levels.append(replace(bins, cuts=tuple(sorted(cuts))))
    ladder = tuple(
        sorted((own for own in dict.fromkeys(levels) if own.size > 1), key=lambda b: b.size)
    )
    if not has_slope:
        return Axis(bins.column, levels=ladder or (bins,))
    codes = slope.lookup(histogram.values) - 1
    totals, sums = (np.bincount(codes, w, len(slope.cuts) + 1) for w in (weights, weights * scores))
    means = np.round(sums / np.maximum(totals, 1e-300), 3)
    return Axis(bins.column, levels=ladder, slope=slope, scores=tuple(means.tolist()))


def _splits(task: Task, column: str, counts: np.ndarray, middles: np.ndarray) -> Iterator[Any]:
    """Bins of equal weight, twice as many at each level, and a few cut where the class changes.

    Cuts move from one level to the next, so that their sum is smoother than either."""
    rows = counts.sum() * task.to_rows
    room = MOST_CELLS // 16 // len(task.features) // len(task.classes)
    most = min(max(rows / constants.ROWS_A_BIN, 8), constants.MOST_BINS, max(room, 8))
    most = min(most, _MONOTONE_BINS) if column in task.options.monotone else most
    for level in range(1, int(np.log2(most)) + 1):
        if len(middles) <= 2**level:
            yield range(len(middles))
            break
        shares = (np.arange(2**level) + (2 - level % 2) / 3) / 2**level if level > 1 else [0.5]
        yield np.unique(np.searchsorted(middles, shares))
    yield mdl_splits(counts * task.to_rows, constants.SUPERVISED_BINS)
    yield odd_splits(counts * task.to_rows, middles, constants.SUPERVISED_BINS)


def _missing_says_something(task: Task, feature: Feature) -> bool:
    """Whether the user says so, it is common, or some classes lack the column more often."""
    if feature.column in task.options.missing or "*" in task.options.missing:
        return True
    missing = task.profile.columns[feature.column].missing
    if missing.sum() > constants.OFTEN_MISSING * task.profile.class_counts.sum():
        return True
    counts = np.column_stack([missing, np.maximum(task.profile.class_counts - missing, 0)])
    counts = counts * task.to_rows
    return missing.any() and log_bayes_factors(counts, counts.sum(axis=0) / counts.sum()).max() > 1


def is_clock(task: Task, axis: Axis, codes: np.ndarray, times: np.ndarray) -> bool:
    """Whether a number follows the time, as a timestamp does its partition's date. Later rows
    would all get the value of its last bin, for ever."""
    is_asked = axis.column in (*task.options.cuts, *task.options.monotone)
    if is_asked or not (task.clock and axis.levels and isinstance(axis.levels[-1], Bins)):
        return False
    known = np.flatnonzero(~np.isnan(times) & (codes > 0))[:_CLOCK_ROWS]
    ranks = [np.searchsorted(np.sort(own), own) for own in (codes[known], times[known])]
    return all(own.any() for own in ranks) and float(np.corrcoef(ranks).min()) > constants.CLOCK


def spell_widths(task: Task, rows: Coded, span: tuple[float, float]) -> tuple[float, ...]:
    """Powers of four days, from half the history down. An updatable model also gets longer ones,
    for the history that it will have."""
    if task.clock is None:
        return ()
    unit, known = (
        1.0 if task.clock.is_counter else DAY,
        np.unique(rows.times[~np.isnan(rows.times)]),
    )
    history = max(span[1] - span[0], 0) or unit
    longest = int(np.floor(np.log2(history / unit) / 2)) + 2 * bool(task.options.update_by)
    widths: list[float] = []
    filled, width = 0, unit * 4.0**longest
    while width >= history * constants.SHORTEST_SPELL:
        spells = len(np.unique(known // width))
        is_finer = 1.2 * filled < spells and 1 < spells < rows.copies.sum() / constants.ROWS_A_SPELL
        if is_finer or (task.options.update_by and width >= history / 2):
            widths, filled = [*widths, width], spells
        width /= 4
    return tuple(widths)
