"""Adding a partition to a model."""

import logging
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import pyarrow as pa

from bayes_spark.api.history import open_for
from bayes_spark.api.inputs import open_input
from bayes_spark.api.models import Address, baseline_for, writable_store
from bayes_spark.api.ripeness import times_in_table
from bayes_spark.engine.keyed import ByColumns, Keyed
from bayes_spark.engine.plan import Plan, Request, ask, merged, together
from bayes_spark.engine.runner import Input, Target
from bayes_spark.engine.transforms import under
from bayes_spark.errors import BayesError, ConflictError, GuardError
from bayes_spark.features.predicates import named_in
from bayes_spark.learn import update as steps
from bayes_spark.learn.columns.idle import idle_kinds, with_notices, woken
from bayes_spark.learn.guards import lost_rows, odd_labels
from bayes_spark.learn.partitions import PartitionStatistics
from bayes_spark.learn.repeated import next_lineage, repeated_reading
from bayes_spark.learn.replay import replayed
from bayes_spark.learn.ripening import ripened
from bayes_spark.learn.train import retrain
from bayes_spark.learn.update import partitioning
from bayes_spark.metrics.baseline import Baseline, check_guards
from bayes_spark.metrics.drift import ColumnCounts, label_drift
from bayes_spark.metrics.losses import CountLabels, Losses, SumLosses, Tallies, tallies
from bayes_spark.metrics.track_record import TrackRecord, Trial, described, loss_faults
from bayes_spark.model.blocks.network import through_blanket
from bayes_spark.model.model import Model, bind, hints_for
from bayes_spark.options.declare import build_all, takes
from bayes_spark.options.guards import Guards
from bayes_spark.options.reading import Reading
from bayes_spark.options.updating import Updating
from bayes_spark.spark.failures import plain_errors
from bayes_spark.stats.histogram import Histogram
from bayes_spark.storage.store import Store

log = logging.getLogger("bayes_spark")

_ATTEMPTS = 3


@takes(Updating, Guards, Reading)
def update(model: Model | Address, data: Any = None, **options: Any) -> Model:
    """The model with the partitions in `data` added or replaced, reading those rows alone.

    Each partition is scored before it is learned. Given an address, the result is also stored
    there as the current version. The window, the CSV options and training's filter are repeated
    unless you give others or `forget` them. `data` may be left out to only `drop` a partition,
    narrow the `window` or `forget`. Under a label delay, only ripe rows are learned. The run's
    report is in `trained_on`.
    """
    updating, reading, guards = build_all([Updating, Reading, Guards], options)
    needs_rows = reading.partition or not (updating.drop or updating.window or updating.forget)
    if data is None and needs_rows:
        raise BayesError(
            "Give --input with the rows to add, or --drop, --window or --forget alone."
        )
    if isinstance(model, Model):
        return _Update(model, updating, reading, guards).run(data)
    with plain_errors():
        store = writable_store(model, reading.rejects)
        attempts_left = _ATTEMPTS
        while True:
            current = store.load()
            try:
                updated = _Update(current, updating, reading, guards, store).run(data)
                store.save(updated, promote=not updating.no_promote)
                return updated
            except BayesError as error:
                # A version that is no longer current may also have been pruned under this run.
                has_moved = store.versions().current != current.version
                attempts_left -= 1
                if not (attempts_left and (has_moved or isinstance(error, ConflictError))):
                    raise
                log.warning("Another run changed the model meanwhile; updating its version.")


@dataclass
class _Update:
    """One attempt. Its steps return the model, and add to the `record`, `report` and `lineage`."""

    model: Model
    updating: Updating
    reading: Reading
    guards: Guards
    store: Store | None = None

    def __post_init__(self) -> None:
        steps.check_keys(self.model, self.reading.partition, "--partition")
        if self.updating.max_loss_ratio is not None and not self.model.options.label:
            raise BayesError("This model has no label to lose on. Leave out --max-loss-ratio.")
        #: What the learner goes on from. New rows are tested on `model` itself.
        self.previous = replayed(self.model)
        self.lineage = next_lineage(self.model, self.updating, self.reading)
        self.partitions = steps.open_partitions(self.previous, self.updating, self.lineage.window)
        self.record = TrackRecord.of(self.model)
        self.report: dict[str, Any] = {"rows": 0, "drift": [], "tests": []}
        self.warnings: list[str] = []

    def run(self, data: Any) -> Model:
        model, warnings = self.model, self.warnings
        updated = self._relearned(self.partitions) if data is None else self._with_rows(data)
        if model.recipe:
            updated = replace(updated, recipe=model.recipe).sealed()
        report = self.report | steps.changes(model, updated, self.partitions)
        warnings += steps.outcome_warnings(model, updated, report)
        for warning in warnings:
            log.warning("%s", warning)
        carried = {"training_where": self.lineage.where, "window": self.lineage.window}
        report |= {name: value for name, value in carried.items() if value}
        report |= {"warnings": warnings, "parent": model.version}
        if updated.classes != model.classes:
            self.record = replace(self.record, scores=None)
        return self.record.attached_to(replace(updated, trained_on=report, lineage=self.lineage))

    def _with_rows(self, data: Any) -> Model:
        model, options = self.model, self.model.options
        takes_sql = isinstance(data, str | os.PathLike) or hasattr(type(data), "sparkSession")
        reading = repeated_reading(model, self.lineage, self.reading, takes_sql)
        hints = hints_for(model, steps.needed_columns(model))
        period = [*options.update_by, *filter(None, [options.time_column])]
        # Whether the run chooses its partitions, and does not just take what the table has.
        is_named = bool(reading.partition or named_in(self.reading.where or "", period))
        table = times_in_table(model, data, reading) if options.labels_lag and is_named else []
        if options.labels_lag and not is_named:
            hints = replace(hints, since=self.lineage.since)
        with open_for(model, data, reading, hints) as opened:
            self.warnings += steps.input_warnings(model, opened.schema)
            plan = self._test_then_learn(list(idle_kinds(model, opened.schema)))
            plan = self._on_the_ripe(plan, table, is_named) if options.labels_lag else plan
            updated = opened.run(plan, self._target(opened))
        self.report = opened.origin | self.report
        return updated

    def _on_the_ripe(
        self, plan: Plan[Model], table: list[Histogram], is_named: bool
    ) -> Plan[Model]:
        model, takes_young = self.model, "young-labels" in self.updating.accept
        ripe, self.lineage, left = yield from ripened(
            model, self.lineage, table, is_named, takes_young
        )
        for name, keys in left.items():
            self.report[name] = [
                steps.describe(model, k) for k in partitioning(model).in_order(keys)
            ]
        if ripe:
            return (yield from under(ripe, plan))
        log.warning(
            "No rows have ripened under --label-delay %s, so none was learned. To learn a "
            "partition again, name it with --partition. If young rows are final, give "
            "--accept young-labels.",
            model.options.label_delay,
        )
        is_cut = self.updating.drop or self.updating.window
        return self._relearned(self.partitions) if is_cut else model

    def _test_then_learn(self, idle: list[str]) -> Plan[Model]:
        """One plan, so that a stream is read once and every pass sees the same rows."""
        model, partitions = self.model, self.partitions
        baseline = baseline_for(model, self.guards)
        plans: list[Plan[Any]] = [self._test(baseline), retrain(self.previous, partitions)]
        plans.append(woken(model, idle))
        (columns, losses, labels, are_odd), updated, due = yield from together(plans)
        updated = with_notices(updated, due)
        self.warnings += (notice.text for notice in due)
        self.updating.guard(lost_rows(model, updated, partitions, bool(self.reading.partition)))
        counted = {part.key for part in updated.history if part.rows} & losses.keys()
        learned = counted & {part.key for part in model.history if part.rows}
        fresh = {key: losses[key] for key in sorted(counted - learned, key=repr)}
        tested = fresh | (yield from self._held_out(set(filter(partitions.has_changed, learned))))
        new = [baseline.trial(key, model, columns[key], own) for key, own in tested.items()]
        record = self.record.tallying(labels, updated, are_odd)
        self.record = record.learning(record.with_levels(new), counted)
        # A retry finds its partition learned already, and is judged by the first run's trial.
        trials = [trial for trial in self.record.trials if trial.key in counted]
        self._check_losses(trials)
        if fresh:
            spread = merged(own.scores for own in fresh.values())
            self.record = self.record.adding(spread, float(updated.class_counts.sum()))
        self.report["tests"] = [described(trial, "tested", model) for trial in trials]
        return updated

    def _test(
        self, baseline: Baseline
    ) -> Plan[tuple[dict[Any, ColumnCounts], dict[Any, Losses], Tallies, bool]]:
        """Each new partition's columns, losses and labels, and whether any of those labels are odd.

        It is in the first pass, so that a guard on the columns stops the run before the others.
        """
        model = self.model
        asked: list[Request[Any]] = [baseline.request(model), CountLabels()]
        requests = [Keyed(request, ByColumns(model.options.update_by)) for request in asked]
        requests += [_losses_under(model)] if model.options.label else []
        columns, labels, *losses = yield requests
        if not columns.parts:
            check_guards(self.guards, 0, [])
            raise BayesError(
                "There are no labelled rows to add, so the model is unchanged. "
                "Check the input, --where and --partition."
            )
        found = merged(columns.parts.values())
        drifts = baseline.column_drift(found)
        if model.options.label:
            is_alike = baseline.model.labels.type == model.labels.type
            before = baseline if is_alike else Baseline.of(model, model)
            drifts.append(label_drift(before.model, found, before.mixes))
        check_guards(self.guards, found.rows, drifts)
        self.report |= {"rows": found.rows, "drift": [asdict(drift) for drift in drifts]}
        self.report["baseline_version"] = baseline.model.version
        labels = tallies(labels, model)
        self.updating.guard(odd := [*odd_labels(model, self.record, labels)])
        return columns.parts, losses[0].parts if losses else {}, labels, bool(odd)

    def _held_out(self, keys: set[Any]) -> Plan[dict[Any, Losses]]:
        """Partitions that were learned before, scored in one more pass by a model of the rest."""
        others = [part for part in self.previous.history if part.key not in keys]
        without = None
        with suppress(BayesError):  # The rest may be too little to make a model of.
            if keys and others:
                without = self._relearned(PartitionStatistics(partitioning(self.model), others))
        if without is None:
            return {}
        found = (yield from ask(_losses_under(without))).parts
        return {key: found[key] for key in keys if without.classes == self.model.classes}

    def _check_losses(self, trials: list[Trial]) -> None:
        ratio = self.updating.max_loss_ratio
        if faults := loss_faults(trials, ratio, self.model):
            if self.store:
                record = TrackRecord.of(self.model).refusing(list(faults))
                self.store.keep_record(record.attached_to(self.model))
            advice = (
                "Nothing was learned. If the labels are wrong, mend them and update again. If the "
                "change is real, train again, or accept it by an update without the guard."
            )
            raise GuardError("\n".join([*faults.values(), advice]))
        if ratio is not None and all(trial.recent_log_loss is None for trial in trials):
            log.info("--max-loss-ratio has no new loss and earlier level to compare in this run.")

    def _relearned(self, partitions: PartitionStatistics) -> Model:
        """The model of stored partitions alone."""
        nothing = pa.table({name: pa.nulls(0) for name in steps.needed_columns(self.model)})
        with open_input(nothing, Reading()) as opened:
            return opened.run(retrain(self.previous, partitions), self._target(opened))

    def _target(self, opened: Input) -> Target:
        kinds = idle_kinds(self.model, opened.schema) | steps.needed_columns(self.model)
        binding = bind(self.model, opened.schema, kinds)
        return Target(binding, self.model.options.label, self.model.options.weight)


def _losses_under(model: Model) -> Keyed[Any]:
    scoring = through_blanket(model.for_scoring())
    return Keyed(SumLosses(scoring), ByColumns(model.options.update_by))
