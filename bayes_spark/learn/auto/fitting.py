"""From a design and its counts to the model's blocks: weigh, correct, constrain and centre.

Training and every update end in this one function of the counts and the sample.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Plan, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.features.batch import Batch
from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.clock import Clock
from bayes_spark.features.crossed import Crossed
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.learn.auto import monotone
from bayes_spark.learn.auto.centring import CellValues, by_column, joined, purified
from bayes_spark.learn.auto.corrections import (
    CellFit,
    Problem,
    Setting,
    Start,
    choose_tables,
    fit_corrections,
)
from bayes_spark.learn.auto.design import Design, lookup_block
from bayes_spark.learn.auto.structure import Weighing, max_parents
from bayes_spark.learn.auto.timeline import Timeline, bounded, may_interact
from bayes_spark.learn.auto.totals import Totals, count_sample, margin
from bayes_spark.learn.task import Found, Task
from bayes_spark.learn.weighting.sample import FittingSample
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.weighted import WeightedBlock
from bayes_spark.stats.gradients import SumGradients
from bayes_spark.stats.kernel import cells_of, softmax

#: A pass over all rows refines the corrections if the sample holds less than this share of them.
_SAMPLED_SHARE = 0.6


@dataclass(frozen=True)
class Fitted:
    """Log odds are `offset` plus the tables, plus `others` times the design's remaining terms."""

    tables: list[CellValues]
    offset: np.ndarray
    setting: Setting = Setting()
    temper: float = 1.0
    base_rate: np.ndarray | None = None


def uncorrected(task: Task, design: Design, totals: Totals, fitting: FittingSample) -> Fitted:
    tables = list(design.dense_tables(totals))
    return Fitted(_constrained(task, tables, fitting), _offset(design, fitting))


def corrected(
    task: Task,
    weighing: Weighing,
    totals: Totals,
    fitting: FittingSample,
    timeline: Timeline | None,
    half_life: float | None,
) -> Plan[Fitted]:
    batch, prior = fitting.rows.batch, fitting.population.log_prior

    def start(seen: np.ndarray | None) -> Start:
        # Rows in no order are many observations, and would hardly change the weights.
        design, smooth, sparse = weighing.weighted(seen if timeline else None)
        counted = totals
        if seen is not None:
            families = (t for t in design.terms if t.weight)
            counts = {t.family: count_sample(design.features(t), fitting, seen) for t in families}
            counted = replace(totals, counts=counts)
            design = replace(design, units=dict.fromkeys(design.units, 1.0))
        bayesian = _scores(design.dense_tables(counted), batch) + smooth
        bayesian += (_offset(design, fitting) - prior)[:, None]
        return Start((prior[:, None] + sparse).astype(np.float32), bayesian.astype(np.float32))

    design, whole = weighing.weighted()[0], start(None)
    tables = list(design.dense_tables(totals))
    chosen = [design.features(t) for t in design.terms if t.weight or len(t.family) == 1]
    paired = {v for v in design.views if max_parents(task) and may_interact(v, fitting, timeline)}
    wanted = choose_tables(design.views, chosen, whole.at(1), fitting, paired)
    problem = Problem(wanted, fitting, timeline)
    setting, trial = fit_corrections(problem, start, whole, half_life)
    offset = prior + setting.start * (_offset(design, fitting) - prior)

    def with_corrections() -> list[CellValues]:
        found = [replace(t, values=t.values * setting.start) for t in tables if setting.start]
        values = problem.cells.values(trial.found[setting.start])
        for features, own in zip(wanted if setting.ridge < np.inf else [], values, strict=False):
            found.append(CellValues(features, own.reshape(-1, *(f.size + 1 for f in features))))
        return found

    is_partial = fitting.observations.sum() < _SAMPLED_SHARE * task.profile.rows
    if is_partial and setting.ridge < np.inf and not task.options.update_by:
        others = other_blocks(task, design, totals, Fitted([], offset, setting))
        yield from _on_all_rows(task, trial, setting, with_corrections(), offset, others)
    scores, coming = trial.predicted(setting)
    found = with_corrections()
    if task.options.monotone:
        scores = scores - _scores(found, batch)
        found = _constrained(task, found, fitting)
        scores = scores + _scores(found, batch)
        refit = CellFit.of(Problem([], fitting, timeline), Start(scores.astype(np.float32), 0))
        refit.fit(setting)
        _, coming = refit.predicted(setting)
    offset = offset + coming.level
    base_rate = None
    if timeline:
        chances, weights = (
            softmax(coming.applied(scores)),
            trial.outcomes(setting.half_life).weights,
        )
        base_rate = np.average(chances, axis=1, weights=weights)
    tempered = [replace(table, values=table.values * coming.temper) for table in found]
    return Fitted(tempered, offset * coming.temper, setting, coming.temper, base_rate)


def blocks_of(
    task: Task, design: Design, totals: Totals, fitting: FittingSample, fitted: Fitted
) -> Found:
    """Centres the tables. The prior gets whatever constant the columns cannot fairly carry.

    A row with nothing known must score the base rate, which is not the mean of log odds. So a known
    value also carries its column's share of the difference, as a weight of evidence does.
    """
    shares = fitting.population.weights / fitting.rows.weights_or_ones
    shares *= task.profile.class_counts.sum() / fitting.population.weights.sum(dtype=float)

    def counts(features: tuple[Feature, ...]) -> np.ndarray:
        """Exact where the profile has them. An updatable model's has only the coarse bins."""
        first = features[0]
        is_fine = isinstance(first, Bins) and task.options.update_by and first not in task.features
        if features[1:] or is_fine or isinstance(first, CalendarPart | Crossed):
            return count_sample(features, fitting, shares).round().astype(np.float32)
        return margin(task.profile, first)

    constant, variance = fitted.offset.copy(), 0.0
    pieces: list[CellValues] = []
    for table in joined(by_column(fitted.tables)):
        weights = count_sample(table.features, fitting, shares).sum(axis=0)
        mean, spread, own = purified(table, weights, task.options.monotone)
        constant, variance, pieces = constant + mean, variance + spread, pieces + own
    tables = list(by_column(pieces))
    base = fitting.population.log_prior
    prior = base if fitted.base_rate is None else np.log(np.maximum(fitted.base_rate, 1e-30))
    excess = constant - prior - (constant - prior).mean()
    alone = [table for table in tables if len(table.features) == 1]
    spreads = np.array([_variance(table, counts(table.features).sum(axis=0)) for table in alone])
    carried = min(1, 4 * (variance + variance**0.5) / (np.ptp(excess) + 1e-12)) * bool(alone)
    for table, share in zip(alone, (spreads + 1e-12) / (spreads + 1e-12).sum(), strict=True):
        table.values[:, 1:] += carried * share * excess[:, None]
    offset = np.round(prior - base + (1 - carried) * excess, 6)

    sparse = [replace(t, values=t.values * fitted.temper) for t in design.sparse_tables(totals)]
    # Single precision hides the order in which any sum was taken.
    tables = [replace(t, values=_rounded(t.values)) for t in by_column([*tables, *sparse])]
    tables = list(monotone.tilted(tables, monotone.signs(task)))
    block = replace(lookup_block(tables, len(base), counts), is_centred=True)
    return Found([block, *other_blocks(task, design, totals, fitted)[1:]], offset=offset)


def other_blocks(task: Task, design: Design, totals: Totals, fitted: Fitted) -> list[Block]:
    """The terms that get no corrections: the sparse tables first."""
    weights = {name: weight * fitted.temper for name, weight in design.sides.items()}
    return [
        lookup_block(list(design.sparse_tables(totals)), len(task.classes)),
        *design.discriminants(totals, fitted.temper * fitted.setting.start),
        *(WeightedBlock(block, weights) for block in task.side_blocks),
    ]


@dataclass(frozen=True)
class _Predictor:
    """The corrected model with the level of each row's own time, for the pass over all rows."""

    classes: Classes
    offset: np.ndarray
    blocks: list[Block]
    unit: float
    spells: Bins | None
    levels: np.ndarray
    span: tuple[float, float]
    half_life: float
    clock: Clock | None

    @property
    def columns(self) -> Iterable[str]:
        names = [name for block in self.blocks for name in block.columns]
        return names + ([self.spells.column] if self.spells else [])

    def scores(self, batch: Batch) -> np.ndarray:
        spells = (
            self.spells.lookup(self._times(batch)) - 1 if self.spells else np.zeros(len(batch), int)
        )
        scores = self.offset[:, None] + self.levels.take(spells, axis=1)
        for rows, chunk in batch.chunks(len(self.classes)):
            for block in self.blocks:
                for _, term in block.terms(chunk):
                    scores[:, rows] += term
        return scores

    def weights(self, rows: Rows) -> np.ndarray:
        ages = self.span[1] - self._times(rows.batch) if self.spells else 0
        return rows.weights_or_ones / self.unit * np.exp2(-ages / self.half_life)

    def _times(self, batch: Batch) -> np.ndarray:
        assert self.clock is not None
        return bounded(self.clock.times(batch), *self.span)


def _on_all_rows(
    task: Task,
    trial: CellFit,
    setting: Setting,
    tables: list[CellValues],
    offset: np.ndarray,
    others: list[Block],
) -> Plan[None]:
    """One Newton step with the gradient of all rows, and the sample's curvature between cells."""
    problem, timeline = trial.problem, trial.problem.timeline
    population = problem.fitting.population
    column = task.options.time_column
    model = _Predictor(
        task.classes,
        offset.astype(float),
        [lookup_block(joined(by_column(tables)), len(offset)), *others],
        float(task.profile.class_counts.sum() / population.weights.sum(dtype=float)),
        Bins(column, tuple(problem.cuts.tolist())) if timeline and column else None,
        problem.cells.values(trial.found[setting.start])[-1],
        (timeline.times.min(), timeline.times.max()) if timeline else (0, 0),
        setting.half_life,
        task.clock,
    )
    request = SumGradients(model, tuple(problem.tables))
    every = yield from ask(request)
    rows = replace(problem.fitting.rows, weights=population.weights * model.unit)
    sampled = request.measure(rows)
    padding = (0, model.levels.shape[1]), (0, 0)
    pull = np.pad(every.slopes - sampled.slopes, padding)
    stiffness = np.pad(np.maximum(every.curvatures - sampled.curvatures, 0), padding)
    trial.fit(setting, (pull.astype(np.float32), stiffness.astype(np.float32)))


def _constrained(task: Task, tables: list[CellValues], fitting: FittingSample) -> list[CellValues]:
    if not task.options.monotone:
        return tables
    return monotone.constrained(
        tables, monotone.signs(task), lambda feature: count_sample([feature], fitting).sum(axis=0)
    )


def _offset(design: Design, fitting: FittingSample) -> np.ndarray:
    offsets = [design.offsets.get(value, 0.0) for value in fitting.rows.classes]
    return fitting.population.log_prior + offsets


def _scores(tables: Iterable[CellValues], batch: Batch) -> np.ndarray:
    scores = np.zeros((1, len(batch)))
    for table in tables:
        flat = table.values.reshape(len(table.values), -1)
        scores = scores + flat.take(cells_of(batch, table.features), axis=1)
    return scores


def _variance(table: CellValues, counts: np.ndarray) -> float:
    return float(np.average(table.values**2, axis=1, weights=counts + 1e-9).mean())


def _rounded(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).astype(float)
