"""Adding a partition to a model."""

import logging
from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa

from bayes_spark.api.inputs import open_input
from bayes_spark.api.models import Address, writable_store
from bayes_spark.engine.plan import Plan, ask, together
from bayes_spark.engine.runner import Target
from bayes_spark.errors import BayesError, ConflictError
from bayes_spark.learn.train import retrain
from bayes_spark.learn.update import check_keys, describe, needed_columns, open_partitions
from bayes_spark.metrics.drift import CountColumns, check_guards, column_drift, label_drift
from bayes_spark.model.model import Model, bind, hints_for
from bayes_spark.options.declare import build_all
from bayes_spark.options.guards import Guards
from bayes_spark.options.reading import Reading
from bayes_spark.options.updating import Updating
from bayes_spark.spark.failures import plain_errors

log = logging.getLogger("bayes_spark")

_ATTEMPTS = 3


def update(model: Model | Address, data: Any = None, **options: Any) -> Model:
    """The model with the partitions in `data` added or replaced, reading those rows alone.

    Given an address, the result is also stored there as the current version. `data` may be left
    out to only `drop` a partition or narrow the `window`. The run's report is in `trained_on`.
    """
    updating, reading, guards = build_all([Updating, Reading, Guards], options)
    if data is None and (reading.partition or not (updating.drop or updating.window)):
        raise BayesError("Give --input with the rows to add, or --drop or --window alone.")
    if isinstance(model, Model):
        return _update(model, data, updating, reading, guards)
    with plain_errors():
        store = writable_store(model, reading.rejects)
        attempts_left = _ATTEMPTS
        while True:
            updated = _update(store.load(), data, updating, reading, guards)
            try:
                store.save(updated)
                return updated
            except ConflictError:
                if not (attempts_left := attempts_left - 1):
                    raise
                log.warning("Another run changed the model meanwhile; updating its version.")


def _update(model: Model, data: Any, updating: Updating, reading: Reading, guards: Guards) -> Model:
    check_keys(model, reading.partition, "--partition")
    partitions = open_partitions(model, updating)
    kinds = needed_columns(model)
    # An update's own `where` is not training's.
    where = model.trained_on.get("training_where" if "parent" in model.trained_on else "where")
    if where and data is not None and not reading.where:
        log.warning(
            'The model was trained with --where "%s", and this update has none, so it learns from '
            "every row. If that filter still applies, run the update again with it.",
            where,
        )
    report: dict[str, Any] = {"rows": 0, "drift": []}

    def inspect() -> Plan[None]:
        found = yield from ask(CountColumns.of(model))
        drifts = column_drift(model, found)
        drifts += [label_drift(model, found)] if model.options.label else []
        check_guards(guards, found.rows, drifts)
        if not found.rows:
            raise BayesError(
                "There are no labelled rows to add, so the model is unchanged. "
                "Check the input, --where and --partition."
            )
        report.update(rows=found.rows, drift=[asdict(drift) for drift in drifts])

    plans: list[Plan[Any]] = [] if data is None else [inspect()]
    rows = pa.table({name: pa.nulls(0) for name in kinds}) if data is None else data
    with open_input(rows, reading, hints_for(model, kinds)) as opened:
        target = Target(
            bind(model, opened.schema, kinds), model.options.label, model.options.weight
        )
        *_, updated = opened.run(together([*plans, retrain(model, partitions)]), target)

    before, after = ({part.key for part in m.history} for m in (model, updated))
    changes = {
        "added": [key for key in partitions.arrived if key in after - before],
        "replaced": [key for key in partitions.arrived if key in after & before],
        "too_old": [key for key in partitions.arrived if key not in after],
        "unlabelled": [
            key for key in partitions.arrived if key in after and not partitions.teaches(key)
        ],
        "dropped": [part.key for part in model.history if part.key not in after],
    }
    report |= {name: [describe(model, key) for key in keys] for name, keys in changes.items()}
    ancestors = (*model.trained_on.get("ancestors", ()), model.version)
    origin = {} if data is None else opened.origin
    report |= {"training_where": where} if where else {}
    trained_on = origin | report | {"parent": model.version, "ancestors": ancestors}
    return replace(updated, trained_on=trained_on)
