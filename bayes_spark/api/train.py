"""Training."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bayes_spark.api.history import open_tables
from bayes_spark.api.models import Address, as_model, writable_store
from bayes_spark.api.networks import declared_states, with_network
from bayes_spark.api.recipes import Drafter
from bayes_spark.engine.plan import Plan, together
from bayes_spark.engine.transforms import under
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import Hints, fold
from bayes_spark.learn.registry import learner
from bayes_spark.learn.repeated import csv_options
from bayes_spark.learn.ripening import reaching
from bayes_spark.learn.setup import Setup, prepare, shared_target
from bayes_spark.metrics.track_record import with_track_record
from bayes_spark.model.lineage import Lineage
from bayes_spark.model.model import Model
from bayes_spark.options.accepting import Guard
from bayes_spark.options.declare import build_all, takes
from bayes_spark.options.history import Deriving
from bayes_spark.options.reading import Reading
from bayes_spark.options.training import Training
from bayes_spark.options.versions import Saving
from bayes_spark.spark.failures import plain_errors
from bayes_spark.storage.store import Store


@takes(Training, Deriving, Saving, Reading)
def train(data: Any, *, model: Address | None = None, **options: Any) -> Model:
    """Learn a model from a raw table, and store it at `model` if that is given.

    `data` is a Spark DataFrame, a path, `table:NAME` or `sql:QUERY`; a table of pyarrow, pandas,
    Polars or DuckDB is learned in process. The options are those of `bayes-spark train`.
    """
    groups: list[type] = [Training, Deriving, Saving, Reading]
    training, deriving, saving, reading = build_all(groups, with_sources_read(options))
    learner(training.classifier)
    with plain_errors():
        store = None if model is None else writable_store(model, reading.rejects)
        if store and not saving.no_promote:
            saving.guard(_other_label(store, training.label))
        (trained,) = train_together(data, [training], reading, deriving)
        if store:
            store.save(trained, promote=not saving.no_promote)
    return trained


def with_sources_read(options: Mapping[str, Any]) -> dict[str, Any]:
    """Training options that hold the network and the prior model, in place of their addresses."""
    options = with_network(options)
    if options.get("prior_model") is not None:
        options["prior_model"] = as_model(options["prior_model"])
    return options


def train_together(
    data: Any, settings: Sequence[Training], reading: Reading, deriving: Deriving | None = None
) -> list[Model]:
    """A model for each setting, in shared passes. All have the same label and weight."""
    with open_tables(data, reading, training_hints(settings[0])) as tables:
        if drafter := Drafter.of(tables, settings[0], deriving or Deriving()):
            recipe = drafter.selected()
            settings = [drafter.options_for(options, recipe) for options in settings]
        opened = tables.derive(recipe) if drafter and recipe.links else tables.main
        setups = [prepare(options, opened.schema) for options in settings]
        plans = [setup.surveyed(_tracked) for setup in setups]
        states = network_states(setups[0].options)
        models = opened.run(together(plans), shared_target(setups, opened.schema, states))
    models = [drafter.attached(model, recipe) for model in models] if drafter else models
    lineages = (replace(m.lineage, where=reading.where, csv=csv_options(reading)) for m in models)
    return [
        replace(m, trained_on=opened.origin | {"rows": m.rows}, lineage=lineage)
        for m, lineage in zip(models, lineages, strict=True)
    ]


def _tracked(setup: Setup) -> Plan[Model]:
    """The model of the ripe rows, with what its first update will need to know of them."""
    ripe, keys = setup.found.ripe, setup.options.update_by
    plan = with_track_record(setup.plan(), [column.name for column in setup.read], keys)
    model = yield from under(ripe, plan)
    if not (ripe and keys):
        return model
    whole = [part.key for part in model.history if ripe.clock.column in keys]
    lineage = reaching(Lineage(latest=setup.found.latest), ripe.until, keys, whole, [])
    return replace(model, lineage=lineage)


def _other_label(store: Store, label: str | None) -> Iterator[tuple[Guard, str]]:
    with suppress(BayesError):  # There is no current version, or training is to mend it.
        current = store.load().options.label
        if fold(current or "") != fold(label or ""):
            was, now = (f'"{name}"' if name else "no label" for name in (current, label))
            yield (
                "new-label",
                f"The current model at {store.name} predicts {was}, and this one would take its "
                f"place and predict {now}. Check --label and --model.",
            )


def network_states(options: Training) -> dict[str, Any]:
    return declared_states(options.network) if isinstance(options.network, Mapping) else {}


def training_hints(options: Training) -> Hints:
    network = options.network if isinstance(options.network, Mapping) else {}
    labels = [*options.categorical, *filter(None, [options.label])]
    texts = [*options.text, *options.sequence]
    return Hints(
        categories=[*labels, *texts, *options.ignore, *network],
        numbers=[
            *options.numeric,
            *options.gaussian,
            *options.cuts,
            *filter(None, [options.weight]),
        ],
        labels=labels,
        texts=texts,
        values=network_states(options),
    )
