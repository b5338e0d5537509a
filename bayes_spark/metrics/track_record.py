"""Test, then learn: how a model did on each partition before it learned from it.

The record travels with a model and is no part of its version, so a retry changes neither.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np

from bayes_spark.engine.classes import align
from bayes_spark.engine.keyed import ByColumns, ByKey, Keyed
from bayes_spark.engine.plan import Plan, Request, ask, done, merged, together
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.keys import in_order, partition_name
from bayes_spark.features.values import text
from bayes_spark.inference.planning import BudgetError
from bayes_spark.metrics.assess import slices
from bayes_spark.metrics.drift import growing_columns
from bayes_spark.metrics.labels import NO_CLASS, match_labels
from bayes_spark.metrics.outcomes import FLOOR
from bayes_spark.metrics.ranking import Ranking
from bayes_spark.metrics.scores import DrawRows, ScoreSpread
from bayes_spark.model.blocks.network import through_blanket
from bayes_spark.model.history import Packed, Partition
from bayes_spark.model.model import Model

log = logging.getLogger("bayes_spark")

#: The tests that make the recent level, and those that a record holds.
RECENT, MOST_TESTS = 14, 2000
_RANKING_KEYS = 2048
#: The partitions whose labels a record holds.
_TALLIED = 120
#: A loss is beyond chance if its root is above that of the level by this many standard errors:
#: of its own rows, or of the recent tests if those scatter more.
_BEYOND_CHANCE = 4

#: For each partition, the rows of each class.
Tallies = Mapping[tuple[Any, ...], Mapping[Any, float]]


@dataclass(frozen=True)
class Trial:
    """One partition's labelled rows, scored by a version that had not learned them.

    `base_rate` and `mean_score` are those of the class named `positive`. The loss is like a sum of
    rare events, each of which adds `grain`. Chance alone might have taken it to `chance_log_loss`.
    """

    key: tuple[Any, ...]
    model_version: str
    rows: int
    log_loss: float | None = None
    recent_log_loss: float | None = None
    base_rate: float | None = None
    mean_score: float | None = None
    auc: float | None = None
    drift: float | None = None
    drift_column: str | None = None
    score_drift: float | None = None
    positive: str | None = None
    chance_log_loss: float | None = None
    grain: float = 0.0


@dataclass(frozen=True)
class TrackRecord:
    """`scores` are those of the rows that the model has learned.

    `refused` trials stopped an update. `inherited` ones were made by the models that this one
    replaced: they are shown, but its own loss is not held against them. `growing` are the
    columns that moved on with time in training, where that could be told. `labels` are those of
    the latest partitions, of which the last `unproven` came by updates, and were not vouched for.
    """

    scores: ScoreSpread | None = None
    trials: tuple[Trial, ...] = ()
    refused: tuple[Trial, ...] = ()
    inherited: tuple[Trial, ...] = ()
    growing: tuple[str, ...] | None = None
    labels: Tallies = field(default_factory=dict)
    unproven: int = 0

    @classmethod
    def of(cls, model: Model) -> "TrackRecord":
        found = model.track_record.unpacked() if model.track_record else cls()
        if found is None:
            log.warning(
                "The record of version %s's tests and scores is missing or damaged. "
                "Its next update starts a new one.",
                model.version,
            )
        return found or cls()

    def attached_to(self, model: Model) -> Model:
        return replace(model, track_record=Packed.of(self))

    def with_levels(self, new: Iterable[Trial]) -> list[Trial]:
        """Each trial with the mean loss of the latest before it, those of `new` among them."""
        levelled: list[Trial] = []
        new = _in_order(new)
        known = _in_order([*self.trials, *new])
        places = {trial.key: i for i, trial in enumerate(known)}
        for trial in new:
            series = _series(trial.key)
            earlier = [t for t in known[: places[trial.key]] if t.log_loss is not None]
            recent = [t for t in earlier if _series(t.key) == series][-RECENT:]
            total = sum((t.log_loss or 0) * t.rows for t in recent)
            if rows := sum(t.rows for t in recent):
                error = (trial.grain * (1 + trial.rows / rows)) ** 0.5 / 2
                root = (total / rows) ** 0.5
                squares = sum(((t.log_loss or 0) ** 0.5 - root) ** 2 * t.rows for t in recent)
                chance = (root + _BEYOND_CHANCE * max(error, (squares / rows) ** 0.5)) ** 2
                trial = replace(trial, recent_log_loss=total / rows, chance_log_loss=chance)
            levelled.append(trial)
        return levelled

    def learning(self, trials: Sequence[Trial], keys: Iterable[Any]) -> "TrackRecord":
        """The record once the partitions with these keys have been learned."""
        learned = set(keys)
        refused = tuple(trial for trial in self.refused if trial.key not in learned)
        return replace(self, trials=_in_order([*self.trials, *trials]), refused=refused)

    def tallying(self, new: Tallies, model: Model, are_proven: bool) -> "TrackRecord":
        """With the labels of partitions that `model` has now learned."""
        every = {**self.labels, **new}
        keys = [part.key for part in model.history if every.get(part.key)][-_TALLIED:]
        unproven = 0 if are_proven else self.unproven + len(new.keys() - self.labels.keys())
        return replace(self, labels={key: every[key] for key in keys}, unproven=unproven)

    def adding(self, new: ScoreSpread, total: float) -> "TrackRecord":
        """With the scores of new rows, among rows of this `total` weight."""
        rest = max(total - float(new.weights.sum()), 0.0)
        scores = self.scores.scaled_to(rest).merge(new) if self.scores else new
        return replace(self, scores=scores if scores.weights.any() else None)

    def refusing(self, trials: Sequence[Trial]) -> "TrackRecord":
        return replace(self, refused=_in_order([*self.refused, *trials]))

    def after(self, other: "TrackRecord") -> "TrackRecord":
        """The record of a model that takes the place of the one with `other`."""
        own = {trial.key for trial in self.trials}
        theirs = (*self.inherited, *other.inherited, *other.trials, *other.refused)
        return replace(self, inherited=_in_order(t for t in theirs if t.key not in own))


def _in_order(trials: Iterable[Trial]) -> tuple[Trial, ...]:
    """The last given of each partition."""
    latest = {trial.key: trial for trial in trials}
    return tuple(latest[key] for key in in_order(latest)[-MOST_TESTS:])


def _series(key: tuple[Any, ...]) -> tuple[Any, ...]:
    """The keys beside a date, such as a region, whose days are compared only with each other."""
    others = tuple(value for value in key if not isinstance(value, date))
    return others if len(others) < len(key) else ()


def loss_faults(trials: Iterable[Trial], ratio: float | None, model: Model) -> dict[Trial, str]:
    """The trials that `--max-loss-ratio` refuses, each with the reason."""
    return {
        trial: f"The log loss on {described(trial, '', model)['partition']} is {loss:.4f}, which "
        f"is {loss / max(level, FLOOR):.3g} times the recent level of {level:.4f}, and "
        f"--max-loss-ratio is {ratio:g}."
        for trial in trials
        if (loss := trial.log_loss) is not None and (level := trial.recent_log_loss) is not None
        if ratio is not None and loss > max(ratio * level, trial.chance_log_loss or 0)
    }


@dataclass(frozen=True)
class Losses:
    """Weighted sums over the rows whose label is one of the model's classes."""

    weight: float
    log_loss: float
    squares: float
    expected: np.ndarray
    observed: np.ndarray
    rankings: tuple[Ranking, ...]
    scores: ScoreSpread

    def merge(self, other: "Losses") -> "Losses":
        return Losses(
            self.weight + other.weight,
            self.log_loss + other.log_loss,
            self.squares + other.squares,
            self.expected + other.expected,
            self.observed + other.observed,
            tuple(a.merge(b) for a, b in zip(self.rankings, other.rankings, strict=True)),
            self.scores.merge(other.scores),
        )

    def figures(self, model: Model) -> dict[str, Any]:
        if not self.weight:
            return {}
        areas = [area for ranking in self.rankings if (area := ranking.auc) is not None]
        figures: dict[str, Any] = {
            "log_loss": self.log_loss / self.weight,
            "grain": self.squares / (self.log_loss or 1.0) / self.weight,
            "auc": float(np.mean(areas)) if areas else None,
        }
        if (positive := model.positive_index()) is not None:
            figures["positive"] = model.class_names[positive]
            figures["base_rate"] = float(self.observed[positive] / self.weight)
            figures["mean_score"] = float(self.expected[positive] / self.weight)
        return figures


@dataclass(frozen=True)
class SumLosses(Request[Losses]):
    model: Model

    @property
    def columns(self) -> Iterable[str]:
        return self.model.features

    def measure(self, rows: Rows) -> Losses:
        return merged(map(self._measure, slices(rows, len(self.model.classes))))

    def _measure(self, rows: Rows) -> Losses:
        classes = len(self.model.classes)
        actual = match_labels(rows.classes, self.model.classes)[rows.labels]
        if len(known := np.flatnonzero(actual != NO_CLASS)) < len(rows):
            rows, actual = rows.take(known), actual[known]
        try:
            posterior = self.model.posterior(self.model.log_joint(rows.batch))
        except BudgetError:  # A network that is too dense to score with can still learn.
            return self._measure(rows.take(known[:0]))
        weights, own = rows.weights_or_ones, posterior[actual, np.arange(len(rows))]
        limit = max(_RANKING_KEYS // classes, 64)
        positive = self.model.positive_index()
        ranked = range(classes) if positive is None else [positive]
        losses = -weights * np.log(np.maximum(own, FLOOR))
        # A count is so many rows, and a sampling weight is one row that counts for more.
        copies = weights if self.model.options.weight_kind == "count" else 1
        return Losses(
            float(weights.sum()),
            float(losses.sum()),
            float(losses @ (losses / copies)),
            posterior @ weights,
            np.bincount(actual, weights, classes).astype(np.float64),
            tuple(Ranking.rounded(posterior[c], actual == c, rows.weights, limit) for c in ranked),
            ScoreSpread.of(posterior, rows.weights, actual),
        )


@dataclass(frozen=True)
class Labels:
    """The rows of each class, and their weight."""

    rows: Counter[Any]
    weights: Counter[Any]

    def merge(self, other: "Labels") -> "Labels":
        return Labels(self.rows + other.rows, self.weights + other.weights)


@dataclass(frozen=True)
class CountLabels(Request[Labels]):
    columns = ()

    def measure(self, rows: Rows) -> Labels:
        counts = np.bincount(rows.labels), np.bincount(rows.labels, rows.weights)
        return Labels(*(Counter(dict(zip(rows.classes, n.tolist(), strict=True))) for n in counts))


def tallies(found: ByKey[Labels], model: Model) -> Tallies:
    are_counts = model.options.weight_kind == "count"
    return {key: dict(own.weights if are_counts else own.rows) for key, own in found.parts.items()}


def with_track_record(
    training: Plan[Model], columns: Iterable[str], keys: tuple[str, ...] = ()
) -> Plan[Model]:
    """The trained model, with what some rows that its first pass set aside show of it."""
    plans: list[Plan[Any]] = [training, ask(DrawRows(tuple(columns)))]
    plans.append(ask(Keyed(CountLabels(), ByColumns(keys))) if keys else done(ByKey({})))
    model, drawn, labels = yield from together(plans)
    record = TrackRecord(growing=growing_columns(model, drawn.read_by(model)))
    record = record.tallying(tallies(labels, model), model, are_proven=True)
    # A network may be learned that is too dense to score with.
    with suppress(BudgetError):
        record = replace(record, scores=drawn.spread(through_blanket(model)))
    return record.attached_to(model)


def monitor_table(model: Model) -> list[dict[str, Any]]:
    """A row for each partition that the model holds or was tested on, in order."""
    record = TrackRecord.of(model)
    found = {trial.key: (trial, "tested") for trial in (*record.inherited, *record.trials)}
    found |= {trial.key: (trial, "refused") for trial in record.refused}
    found |= {p.key: (_untested(p, model), "trained") for p in model.history if p.key not in found}
    return [described(*found[key], model) for key in in_order(found)]


def described(trial: Trial, status: str, model: Model) -> dict[str, Any]:
    figures = {name: value for name, value in vars(trial).items() if name != "grain"}
    name = partition_name(dict(zip(model.options.update_by, figures.pop("key"), strict=True)))
    figures["model_version"] = trial.model_version or None
    figures["positive"] = positive = None if model.positive is None else text(model.positive)
    if trial.positive not in (None, positive):  # An inherited trial may be of another class.
        is_the_other = {trial.positive, positive} == set(model.class_names)
        for rate in ("base_rate", "mean_score"):
            figures[rate] = 1 - figures[rate] if is_the_other else None
    return {"partition": name, "status": status, **figures}


def _untested(partition: Partition, model: Model) -> Trial:
    trial = Trial(partition.key, "", partition.rows)
    if not partition.rows or (positive := model.positive_index()) is None:
        return trial
    with suppress(BayesError):
        profile = partition.statistics()["profile"]
        weight = align(profile.class_counts, profile.classes, model.classes)[positive]
        return replace(trial, base_rate=float(weight / profile.class_counts.sum()))
    return trial
