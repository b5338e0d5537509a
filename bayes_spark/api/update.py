"""Adding a partition to a model."""

import logging
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, cast

import pyarrow as pa

from bayes_spark.api.history import open_for
from bayes_spark.api.inputs import open_input
from bayes_spark.api.models import Address, baseline_for, writable_store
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
from bayes_spark.learn.periods import CountTimes
from bayes_spark.learn.repeated import both, csv_options, next_lineage, repeated_filter
from bayes_spark.learn.replay import replayed
from bayes_spark.learn.ripening import having_seen, ripened, time_column
from bayes_spark.learn.train import retrain
from bayes_spark.metrics.baseline import Baseline, check_guards
from bayes_spark.metrics.drift import ColumnCounts, Drift, label_drift
from bayes_spark.metrics.losses import CountLabels, Losses, SumLosses, Tallies, tallies
from bayes_spark.metrics.track_record import TrackRecord, Trial, described, loss_faults
from bayes_spark.model.blocks.network import through_blanket
from bayes_spark.model.lineage import Lineage
from bayes_spark.model.model import Model, bind, hints_for
from bayes_spark.options.declare import build, build_all, flag, takes
from bayes_spark.options.guards import Guards
from bayes_spark.options.reading import Reading
from bayes_spark.options.updating import Updating
from bayes_spark.spark.failures import plain_errors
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


@dataclass(frozen=True)
class _Tested:
    """The new rows, by partition, as the model saw them before it learned them."""

    columns: dict[Any, ColumnCounts]
    losses: dict[Any, Losses]
    drifts: list[Drift]
    labels: Tallies
    are_odd: bool


@dataclass(frozen=True)
class _Update:
    model: Model
    updating: Updating
    reading: Reading
    guards: Guards
    store: Store | None = None

    def run(self, data: Any) -> Model:
        model, lineage = self.model, next_lineage(self.model, self.updating, self.reading)
        warnings: list[str] = []
        steps.check_keys(model, self.reading.partition, "--partition")
        if self.updating.max_loss_ratio is not None and not model.options.label:
            raise BayesError("This model has no label to lose on. Leave out --max-loss-ratio.")
        partitions = steps.open_partitions(self._previous, self.updating, lineage.window)
        record = TrackRecord.of(model)
        if data is None:
            updated, report = self._relearned(partitions), {"rows": 0, "drift": [], "tests": []}
        else:
            hints = hints_for(model, steps.needed_columns(model))
            reading = self._reading(data, lineage)
            if model.options.labels_lag and self._is_named:
                lineage = self._looking_ahead(data, reading, lineage)
            elif model.options.labels_lag:
                hints = replace(hints, since=lineage.since)
            with open_for(model, data, reading, hints) as opened:
                warnings += steps.input_warnings(model, opened.schema)
                idle = list(idle_kinds(model, opened.schema))
                plan = self._learn_the_ripe(partitions, record, lineage, idle)
                updated, record, report, lineage = opened.run(plan, self._target(opened))
            report = opened.origin | report
            warnings += cast(list[str], report.pop("warnings", []))
        if model.recipe:
            updated = replace(updated, recipe=model.recipe).sealed()
        report |= steps.changes(model, updated, partitions)
        warnings += steps.outcome_warnings(model, updated, report)
        for warning in warnings:
            log.warning("%s", warning)
        carried = {"training_where": lineage.where, "window": lineage.window}
        report |= {name: value for name, value in carried.items() if value}
        report |= {"warnings": warnings, "parent": model.version}
        record = record if updated.classes == model.classes else replace(record, scores=None)
        return record.attached_to(replace(updated, trained_on=report, lineage=lineage))

    @cached_property
    def _previous(self) -> Model:
        """What the learner goes on from. New rows are tested on `model` itself."""
        return replayed(self.model)

    def _reading(self, data: Any, lineage: Lineage) -> Reading:
        """This run's options, with those that it repeats."""
        where = repeated_filter(self.model, lineage.where, self.reading.where)
        if where and not (
            isinstance(data, str | os.PathLike) or hasattr(type(data), "sparkSession")
        ):
            raise BayesError(
                f"The model learns from the rows where {where}, which is Spark SQL and cannot be "
                'applied to data in memory. Filter the rows yourself and give where="", or drop '
                'the filter for good with forget="where".'
            )
        repeated = {
            name: lineage.csv[name] for name in lineage.csv.keys() - csv_options(self.reading)
        }
        for name, value in sorted((repeated | {"where": where}).items()):
            if value:
                log.info(
                    "Repeating %s %s. To stop, give --forget %s.", flag(name), value, flag(name)[2:]
                )
        csv = csv_options(build(Reading, repeated))
        return replace(self.reading, where=both(where, self.reading.where), **csv)

    @property
    def _is_named(self) -> bool:
        """Whether the run chooses its partitions, and does not just take what the table has."""
        options = self.model.options
        period = [*options.update_by, *filter(None, [options.time_column])]
        return bool(self.reading.partition or named_in(self.reading.where or "", period))

    def _looking_ahead(self, data: Any, reading: Reading, lineage: Lineage) -> Lineage:
        """The table's later partitions tell whether the chosen ones are ripe."""
        if not (isinstance(data, str | os.PathLike) or hasattr(type(data), "columns")):
            return lineage  # A stream may be readable only once.
        column = time_column(self.model)
        kinds = {column.name: column.kind}
        hints = replace(hints_for(self.model, kinds), since=lineage.since)
        whole = replace(reading, partition={}, where=None, rejects=None)
        # A fault in another partition is no reason to stop.
        with suppress(BayesError), open_input(data, whole, hints) as opened:
            target = Target(bind(self.model, opened.schema, kinds), None, None)
            if found := opened.run(ask(CountTimes(column.name, False)), target).read(column):
                return having_seen(self.model, lineage, [found[1]])
        return lineage

    def _learn_the_ripe(
        self,
        partitions: PartitionStatistics,
        record: TrackRecord,
        lineage: Lineage,
        idle: list[str],
    ) -> Plan[tuple[Model, TrackRecord, dict[str, Any], Lineage]]:
        model, ripe, left = self.model, None, dict[str, list[Any]]()
        if model.options.labels_lag:
            takes_young = "young-labels" in self.updating.accept
            ripe, lineage, left = yield from ripened(model, lineage, self._is_named, takes_young)
        in_order = steps.partitioning(model).in_order
        passed = {n: [steps.describe(model, k) for k in in_order(own)] for n, own in left.items()}
        if left and not ripe:
            log.warning(
                "No rows have ripened under --label-delay %s, so none was learned. To learn a "
                "partition again, name it with --partition. If young rows are final, give "
                "--accept young-labels.",
                model.options.label_delay,
            )
            is_cut = self.updating.drop or self.updating.window
            updated = self._relearned(partitions) if is_cut else model
            return updated, record, {"rows": 0, "drift": [], "tests": []} | passed, lineage
        updated, record, report = yield from under(
            ripe, self._test_then_learn(partitions, record, idle)
        )
        return updated, record, report | passed, lineage

    def _test_then_learn(
        self, partitions: PartitionStatistics, record: TrackRecord, idle: list[str]
    ) -> Plan[tuple[Model, TrackRecord, dict[str, Any]]]:
        """One plan, so that a stream is read once and every pass sees the same rows."""
        model, baseline = self.model, baseline_for(self.model, self.guards)
        plans: list[Plan[Any]] = [self._test(baseline, record), retrain(self._previous, partitions)]
        plans.append(woken(model, idle))
        tested, updated, due = yield from together(plans)
        updated = with_notices(updated, due)
        self.updating.guard(lost_rows(model, updated, partitions, bool(self.reading.partition)))
        record = record.tallying(tested.labels, updated, tested.are_odd)
        counted = {part.key for part in updated.history if part.rows} & tested.losses.keys()
        learned = counted & {part.key for part in model.history if part.rows}
        fresh, changed = counted - learned, set(filter(partitions.has_changed, learned))
        new = [baseline.trial(k, model, tested.columns[k], tested.losses[k]) for k in fresh]
        for key, losses in (yield from self._held_out(changed)).items():
            new.append(baseline.trial(key, model, tested.columns[key], losses))
        record = record.learning(record.with_levels(new), counted)
        # A retry finds its partition learned already, and is judged by the first run's trial.
        trials = [trial for trial in record.trials if trial.key in counted]
        self._check_losses(trials)
        if fresh:
            spread = merged(tested.losses[key].scores for key in sorted(fresh, key=repr))
            record = record.adding(spread, float(updated.class_counts.sum()))
        report = {
            "rows": sum(counts.rows for counts in tested.columns.values()),
            "drift": [asdict(drift) for drift in tested.drifts],
            "baseline_version": baseline.model.version,
            "warnings": [notice.text for notice in due],
            "tests": [described(trial, "tested", model) for trial in trials],
        }
        return updated, record, report

    def _test(self, baseline: Baseline, record: TrackRecord) -> Plan[_Tested]:
        """In the first pass, so that a guard on the columns stops the run before the others."""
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
        labels = tallies(labels, model)
        self.updating.guard(odd := [*odd_labels(model, record, labels)])
        return _Tested(columns.parts, losses[0].parts if losses else {}, drifts, labels, bool(odd))

    def _held_out(self, keys: set[Any]) -> Plan[dict[Any, Losses]]:
        """Partitions that were learned before, scored in one more pass by a model of the rest."""
        others = [part for part in self._previous.history if part.key not in keys]
        without = None
        with suppress(BayesError):  # The rest may be too little to make a model of.
            if keys and others:
                without = self._relearned(
                    PartitionStatistics(steps.partitioning(self.model), others)
                )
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
            return opened.run(retrain(self._previous, partitions), self._target(opened))

    def _target(self, opened: Input) -> Target:
        kinds = idle_kinds(self.model, opened.schema) | steps.needed_columns(self.model)
        binding = bind(self.model, opened.schema, kinds)
        return Target(binding, self.model.options.label, self.model.options.weight)


def _losses_under(model: Model) -> Keyed[Any]:
    scoring = through_blanket(model.for_scoring())
    return Keyed(SumLosses(scoring), ByColumns(model.options.update_by))
