"""The tables as they will be for later rows, and what doubt of the future does to the scores."""

from dataclasses import dataclass

import numpy as np

from bayes_spark.learn.auto import constants
from bayes_spark.learn.auto.drift import recency
from bayes_spark.learn.auto.solver import Fit
from bayes_spark.learn.auto.table import Table
from bayes_spark.learn.smoothing import normalised
from bayes_spark.stats.coded import View
from bayes_spark.stats.kernel import softmax

#: The rows times classes on which the shifts are measured, and the steps of iterative scaling.
_CELLS, _STEPS = 2**19, 24


@dataclass(frozen=True)
class Lasting:
    """A table without its spell: the `means` and `doubts` that its cells will have, (channels,
    cells), and their `counts`. `drift` is the part of a row's doubt that is due to time."""

    views: list[View]
    keys: np.ndarray
    means: np.ndarray
    doubts: np.ndarray
    counts: np.ndarray
    variance: float
    drift: float = 0.0


@dataclass(frozen=True)
class Forecast:
    """Scores are multiplied by `temper` (MacKay, 1992), and `shift` is added. `level` is how far
    the base rate will lie from its past mean. Both are by class, and `omitted` is by channel."""

    tables: list[Lasting]
    temper: float
    shift: np.ndarray
    level: np.ndarray
    omitted: np.ndarray


def forecast(fit: Fit, units: np.ndarray, history: float, shifted: np.ndarray) -> Forecast:
    """Of all tables but the offers. `shifted` is as `shifts` gives it."""
    tables, level = [], np.zeros(fit.channels)
    for table in (table for table in fit.tables.values() if not table.is_offer and len(table.keys)):
        counts = fit.counts(table) * units[:, None]
        tables.append(own := _lasting(table, counts, history))
        if table.spell and not own.views:
            level += own.means[:, 0] - table.means @ normalised(counts.sum(axis=0) + 1e-9)
    drift = sum(table.drift for table in tables)
    temper = (1 + constants.TEMPER * drift / min(fit.channels, 2) * np.pi / 8) ** -0.5
    shift = np.array([np.interp(temper, constants.TEMPERS, own) for own in shifted])
    return Forecast(tables, temper, shift, fit.by_class(level), np.full(fit.channels, fit.omitted))


def shifts(fit: Fit, history: float) -> np.ndarray:
    """What keeps each class's mean probability on the rows in hand, (classes, tempers), once the
    scores are tempered and have lost what no forecast knows.

    Bursts of fraud are fitted by the cells of their own spells. Later ones are in no cell, and
    without this the mean score would leave them out."""
    rows = slice(_CELLS // fit.classes)
    scores, weights = fit.scores[:, rows] - fit.offsets[:, None], fit.weights[rows].astype(float)
    for table in fit.tables.values():
        if table.drift and table.views[1:]:
            kept = table.drift.kept(_horizon(table, history), table.drift.gaps[:, 0] - 1)[:, 0]
            lost = (table.means * (1 - kept)).take(table.cells[rows], axis=1)
            scores -= lost if table.factors is None else lost * table.factors[:, rows]
    wanted = softmax(fit.by_class(fit.scores[:, rows].astype(float))) @ weights + 1e-9
    found = np.ones((len(constants.TEMPERS), fit.classes))
    for temper, scale in zip(constants.TEMPERS, found, strict=True):
        chances = softmax(fit.by_class(temper * scores + fit.offsets[:, None]))
        for _ in range(_STEPS):
            scale *= wanted / (scale * (chances @ (weights / (scale @ chances))) + 1e-9)
    return np.log(found.T) - np.log(found).mean(axis=1)


def _horizon(table: Table, history: float) -> float:
    return history * constants.HORIZON / table.views[-1].width


def _lasting(table: Table, counts: np.ndarray, history: float) -> Lasting:
    """Each cell's latest value decays toward 0, over the stretch of time that is to come."""
    if (spell := table.spell) is None or table.drift is None:
        return Lasting(table.views, table.keys, table.means, table.doubts, counts, table.variance)
    groups, spells = np.divmod(table.keys, spell.size)
    last = np.flatnonzero(np.diff(groups, append=-1))
    kept = table.drift.kept(_horizon(table, history), spell.size - 1 - spells[last])
    means, doubts = table.drift.forecast(last, kept)
    # The other tables were fitted beside as much of this one as its recent cells did reveal.
    recent = (counts.sum(axis=0) + 1e-12) * recency(1 - spells / spell.size)
    revealed = np.average((table.means**2).mean(axis=0), weights=recent)
    lately = revealed / table.variance if table.views[1:] else 1
    counts = np.add.reduceat(counts, np.append(0, last[:-1] + 1), axis=1)
    drift = lately * float(doubts.mean(axis=0) @ normalised(counts.sum(axis=0) + 1e-9))
    return Lasting(table.views[:-1], groups[last], means, doubts, counts, table.variance, drift)
