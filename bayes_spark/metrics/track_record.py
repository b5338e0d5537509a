"""Test, then learn: how a model did on each partition before it learned from it.

The record travels with a model and is no part of its version, so a retry changes neither.
"""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from bayes_spark.engine.classes import align
from bayes_spark.engine.keyed import ByColumns, ByKey, Keyed
from bayes_spark.engine.plan import Plan, ask, done, together
from bayes_spark.errors import BayesError
from bayes_spark.features.keys import beside_dates, in_order, partition_name
from bayes_spark.features.values import text
from bayes_spark.inference.planning import BudgetError
from bayes_spark.metrics.drift import growing_columns
from bayes_spark.metrics.losses import CountLabels, Tallies, tallies
from bayes_spark.metrics.outcomes import FLOOR
from bayes_spark.metrics.scores import DrawRows, ScoreSpread
from bayes_spark.model.blocks.network import through_blanket
from bayes_spark.model.history import Packed, Partition
from bayes_spark.model.model import Model

log = logging.getLogger("bayes_spark")

#: The tests that make the recent level, and those that a record holds.
RECENT, MOST_TESTS = 14, 2000
#: The partitions whose labels a record holds.
_TALLIED = 120
#: A loss is beyond chance if its root is above that of the level by this many standard errors:
#: of its own rows, or of the recent tests if those scatter more.
_BEYOND_CHANCE = 4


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
        series = beside_dates(places)  # A region's days are compared only with each other.
        for trial in new:
            earlier = [t for t in known[: places[trial.key]] if t.log_loss is not None]
            recent = [t for t in earlier if series[t.key] == series[trial.key]][-RECENT:]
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
