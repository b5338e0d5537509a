"""A fitted value for each cell, added to the Bayesian estimate (after Zaidi and Webb).

Rows that a fit did not see choose its ridge, how fast rows fade, and whether the Bayesian tables
are a good start. With a time column those are later rows.
"""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from bayes_spark.features import hashing
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.learn.auto.cells import Cells
from bayes_spark.learn.auto.level import Forecast, forecast
from bayes_spark.learn.auto.resolutions import is_many_valued, joins_families, source_of
from bayes_spark.learn.auto.screen import Screen
from bayes_spark.learn.auto.timeline import Timeline
from bayes_spark.learn.weighting.sample import FittingSample
from bayes_spark.learn.weighting.weights import Observations
from bayes_spark.stats.kernel import log_softmax, softmax

Features = tuple[Feature, ...]

_RIDGES = (600.0, 150.0, 40.0, 10.0, 2.5, 0.6, 0.15)
#: Half-lives, as shares of the time that the rows span.
_HALF_LIVES = (1 / 3, 1 / 9, 1 / 27)
#: The share of the loss that each shorter one must remove.
_FADING_GAIN = 0.003
#: The periods before which a fit is made, each judged until the next.
_ORIGINS = (3, 5, 6)
#: The latest rows are the best guide to the next, so the judging rows fade too.
_JUDGES_HALF_LIFE = 0.15
#: The level has so many spells, of at least so many rows.
_SPELLS, _SPELL_ROWS = 256, 30
#: A small sample is judged on each of its folds, until so many rows have been held out.
_FOLDS, _JUDGED_ROWS = 4, 5000
#: Standard errors by which a fit must beat the Bayesian tables.
_CONFIDENCE = 1.0
#: The most tables, and the most tables times rows times classes and tables' cells times classes.
_TABLES, _ROW_CELLS, _TABLE_CELLS = 160, 2**26, 2**21
#: Pairs that only the corrections have: how many, from how many views, and the z-score needed.
_PAIRS, _PAIR_VIEWS, _PAIR_Z = 16, 48, 4.0


@dataclass(frozen=True)
class Setting:
    """`start` is the weight of the Bayesian tables. An infinite ridge leaves only the level."""

    start: float = 1.0
    ridge: float = np.inf
    half_life: float = np.inf


#: Settings, and the share of the log odds that the fit of each gives.
Mix = dict[Setting, float]


@dataclass(frozen=True)
class Start:
    """Scores, (classes, rows): of the prior and the sparse terms, and of the Bayesian tables."""

    fixed: np.ndarray
    bayesian: np.ndarray | float

    def at(self, weight: float) -> np.ndarray:
        return self.fixed + np.float32(weight) * self.bayesian


@dataclass
class Problem:
    """The tables to correct, and the spells of time that each have a level."""

    tables: list[Features]
    fitting: FittingSample
    timeline: Timeline | None
    cuts: np.ndarray = field(init=False)
    spells: np.ndarray = field(init=False)
    cells: Cells = field(init=False)

    def __post_init__(self) -> None:
        rows = self.fitting.rows
        self.cuts, self.spells = np.zeros(0), np.zeros(len(rows), np.intp)
        if self.timeline:
            self.cuts, self.spells = self.timeline.spells(
                min(_SPELLS, len(rows) // _SPELL_ROWS + 1)
            )
        self.cells = Cells.of(self.tables, rows.batch, self.spells)


@dataclass
class CellFit:
    """Fits on the `seen` rows, each of which starts from the last with the same `start`."""

    problem: Problem
    seen: np.ndarray
    start: Start
    cells: Cells
    found: dict[float, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, problem: Problem, start: Start, is_seen: np.ndarray | None = None) -> "CellFit":
        if is_seen is None:
            return cls(problem, np.arange(len(problem.spells)), start, problem.cells)
        seen = np.flatnonzero(is_seen)
        return cls(problem, seen, start, problem.cells.take(seen))

    def outcomes(self, half_life: float = np.inf) -> Observations:
        every, timeline = self.problem.fitting.population, self.problem.timeline
        weights = every.weights[self.seen]
        if timeline:
            times = timeline.times[self.seen]
            weights = weights * np.exp2((times - times.max()) / half_life).astype(np.float32)
        return Observations(every.labels[self.seen], weights, every.classes)

    def fit(
        self, setting: Setting, unsampled: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray:
        start, outcomes = (
            self.start.at(setting.start)[:, self.seen],
            self.outcomes(setting.half_life),
        )
        earlier = self.found.get(setting.start)
        ridge = min(setting.ridge, 1e12)
        self.found[setting.start] = self.cells.fit(start, outcomes, ridge, earlier, unsampled)
        return self.found[setting.start]

    def predicted(self, setting: Setting) -> tuple[np.ndarray, Forecast]:
        """Every row's scores under the last fit, without a level; and the level to come."""
        coefficients, spells = self.found[setting.start], self.problem.spells
        scores = self.start.at(setting.start) + self.problem.cells.scores(coefficients)
        levels = self.cells.values(coefficients)[-1]
        coming = Forecast(levels[:, 0], 1.0)
        if spells[self.seen].any():
            coming = forecast(levels, spells[self.seen], scores[:, self.seen], self.outcomes())
        return scores - levels[:, spells], coming


class Validation:
    """Each setting's scores on the rows that its fits did not see."""

    def __init__(self, problem: Problem, start: Callable[[np.ndarray], Start]) -> None:
        splits = list(_splits(problem))
        self.trials = [(CellFit.of(problem, start(seen), seen), judged) for seen, judged in splits]
        rows = np.concatenate([np.zeros(0, np.intp), *(judged for _, judged in splits)])
        every, observed = problem.fitting.population, problem.fitting.observed
        self._labels, self._weights = every.labels[rows], every.weights[rows]
        self._stands_for = self._weights / np.maximum(observed.weights[rows], 1)
        if timeline := problem.timeline:
            ages = timeline.times.max() - timeline.times[rows]
            self._weights = self._weights * np.exp2(-ages / (_JUDGES_HALF_LIFE * timeline.span))
        self._scores: dict[Setting, np.ndarray] = {}
        self.coefficients: dict[Setting, np.ndarray] = {}

    def scores(self, setting: Setting) -> np.ndarray:
        if setting not in self._scores:
            parts = []
            for trial, judged in self.trials:
                self.coefficients[setting] = trial.fit(setting)
                scores, coming = trial.predicted(setting)
                parts.append(coming.applied(scores[:, judged]).astype(np.float32))
            self._scores[setting] = np.hstack(parts)
        return self._scores[setting]

    def loss(self, mix: Mix) -> float:
        return round(float((self._losses(mix) * self._weights).sum(dtype=float)), 2)

    def beats(self, mix: Mix, other: Mix) -> bool:
        gains = self._losses(other) - self._losses(mix)
        noise = np.sqrt((gains**2 * self._weights * self._stands_for).sum(dtype=float))
        return self.loss(other) - self.loss(mix) > _CONFIDENCE * noise

    def descend(self, settings: Sequence[Setting], share: float = 1e-4) -> Setting:
        """The last of these that removes a `share` of the loss of the one before."""
        best = settings[0]
        for setting in settings[1:]:
            if (1 - share) * self.loss({best: 1}) <= self.loss({setting: 1}):
                break
            best = setting
        return best

    def _losses(self, mix: Mix) -> np.ndarray:
        scores = np.sum([share * self.scores(setting) for setting, share in mix.items()], 0)
        return -log_softmax(scores)[self._labels, np.arange(len(self._labels))]


def fit_corrections(
    problem: Problem, start: Callable[[np.ndarray], Start], whole: Start, half_life: float | None
) -> tuple[Setting, CellFit]:
    """The fit of all rows that held-out rows speak for, and its setting.

    `start` gives the scores that only the marked rows would lead to, and `whole` those of all.
    """
    judge, final = Validation(problem, start), CellFit.of(problem, whole)
    plain = Setting(half_life=half_life or np.inf)
    mix: Mix = {plain: 1}
    if judge.trials and problem.tables:
        mix = _choose(judge, plain, problem.timeline, half_life is None)
    found = []
    for setting, share in mix.items():
        if setting in judge.coefficients:
            final.found[setting.start] = judge.coefficients[setting]
        found.append(np.float32(share) * final.fit(setting))
    # A ridge's centre is linear in the start, so the mix is nearly the fit of this one setting.
    start_weight = sum(share * setting.start for setting, share in mix.items())
    ridge = float(np.prod([setting.ridge**share for setting, share in mix.items()]))
    final.found = {start_weight: np.sum(found, 0)}
    return replace(setting, start=start_weight, ridge=ridge), final


def _choose(judge: Validation, plain: Setting, timeline: Timeline | None, may_fade: bool) -> Mix:
    if not timeline:
        judge.scores(plain)
        best = judge.descend([replace(plain, ridge=ridge) for ridge in _RIDGES])
        return {best: 1} if judge.beats({best: 1}, {plain: 1}) else {plain: 1}
    # Under a strong ridge no fit could follow a change, so the half-life is chosen first.
    best = replace(plain, ridge=_RIDGES[2])
    if may_fade:
        faded = (replace(best, half_life=share * timeline.span) for share in _HALF_LIVES)
        best = judge.descend([best, *faded], _FADING_GAIN)

    def best_ridge(start: float) -> Setting:
        settings = [replace(best, start=start, ridge=ridge) for ridge in _RIDGES]
        found = judge.descend(settings[2:])
        return judge.descend(settings[2::-1]) if found is settings[2] else found

    # Counts credit a column with whatever happened while it had some value, so a fit that starts
    # without them errs differently.
    best, afresh = best_ridge(1.0), best_ridge(0.0)
    mixes: list[Mix] = [{best: share, afresh: 1 - share} for share in (0.25, 0.5, 0.75)]
    return min([*mixes, {best: 1}, {afresh: 1}], key=judge.loss)


def _splits(problem: Problem) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Which rows a fit sees, and the indices of those that judge it."""
    if problem.timeline:
        periods = problem.timeline.periods
        origins = sorted({min(origin, periods.max()) for origin in _ORIGINS})
        for origin, end in zip(origins, [*origins[1:], np.inf], strict=True):
            yield periods < origin, np.flatnonzero((periods >= origin) & (periods < end))
        return
    folds = hashing.mix(problem.fitting.hashes) % np.uint64(_FOLDS)
    for fold in range(min(_FOLDS, -(-_JUDGED_ROWS * _FOLDS // len(folds)))):
        if 0 < (folds == fold).sum() < len(folds):
            yield folds != fold, np.flatnonzero(folds == fold)


def choose_tables(
    views: Sequence[Feature],
    chosen: Sequence[Features],
    scores: np.ndarray,
    fitting: FittingSample,
    paired: Set[Feature],
) -> list[Features]:
    """Each column of the `chosen` tables at its finest, their interactions, and the pairs of
    `paired` views in which the errors of `scores` cluster: as many as the budget allows."""
    dense = sorted((view for view in views if not is_many_valued(view)), key=lambda v: v.size)
    finest = {source_of(view): view for view in dense}
    used = dict.fromkeys(source_of(feature) for features in chosen for feature in features)
    tables: list[Features] = [(finest[source],) for source in used if source in finest]
    tables += _pairs([view for view in dense if view in paired], list(used), scores, fitting)
    tables += [features for features in chosen if len(features) > 1]
    tables = list({frozenset(features): features for features in tables}.values())
    classes = len(scores)
    cells = np.cumsum([classes * prod(f.size + 1 for f in features) for features in tables])
    most = min(_TABLES, _ROW_CELLS // scores.size, int((cells <= _TABLE_CELLS).sum()))
    return tables[:most]


def _pairs(
    views: Sequence[Feature],
    first: list[tuple[str, str]],
    scores: np.ndarray,
    fitting: FittingSample,
) -> list[Features]:
    small = [v for v in views if joins_families(v) and not (isinstance(v, Bins) and v.size > 10)]
    by_source = {source_of(view): view for view in small}
    order = [source for source in dict.fromkeys([*first, *by_source]) if source in by_source]
    tried = [by_source[source] for source in order[: _PAIR_VIEWS if len(scores) < 50 else 0]]
    if len(tried) < 2:
        return []
    codes = {i: fitting.rows.batch.codes(view) for i, view in enumerate(tried)}
    screen = Screen.of(
        codes, [v.size + 1 for v in tried], softmax(scores), fitting.population, fitting.observed
    )
    z = np.array([list(screen.extensions((i,)).values()) for i in codes])
    z = np.round(np.triu(np.minimum(z, z.T), 1), 3)
    best = np.argsort(-z, axis=None, kind="stable")[:_PAIRS]
    return [(tried[i], tried[j]) for i, j in (divmod(b, len(z)) for b in best) if z[i, j] > _PAIR_Z]
