"""Training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bayes_spark.api.inputs import open_input
from bayes_spark.api.models import Address, as_model, writable_store
from bayes_spark.api.networks import declared_states, with_network
from bayes_spark.engine.plan import together
from bayes_spark.engine.runner import Target
from bayes_spark.features.batch import Binding
from bayes_spark.features.schema import Column, Hints
from bayes_spark.learn import train as plans
from bayes_spark.learn.columns.roles import assign_roles, columns_read, resolve
from bayes_spark.learn.registry import learner
from bayes_spark.metrics.track_record import with_track_record
from bayes_spark.model.model import Model
from bayes_spark.options.declare import build_all, takes
from bayes_spark.options.reading import Reading
from bayes_spark.options.training import Training
from bayes_spark.options.versions import Saving
from bayes_spark.spark.failures import plain_errors


@takes(Training, Saving, Reading)
def train(data: Any, *, model: Address | None = None, **options: Any) -> Model:
    """Learn a model from a raw table, and store it at `model` if that is given.

    `data` is a Spark DataFrame, a path, `table:NAME` or `sql:QUERY`; a table of pyarrow, pandas,
    Polars or DuckDB is learned in process. The options are those of `bayes-spark train`.
    """
    training, saving, reading = build_all([Training, Saving, Reading], with_sources_read(options))
    learner(training.classifier)
    with plain_errors():
        store = None if model is None else writable_store(model, reading.rejects)
        (trained,) = train_together(data, [training], reading)
        if store:
            store.save(trained, promote=not saving.no_promote)
    return trained


def with_sources_read(options: Mapping[str, Any]) -> dict[str, Any]:
    """Training options that hold the network and the prior model, in place of their addresses."""
    options = with_network(options)
    if options.get("prior_model") is not None:
        options["prior_model"] = as_model(options["prior_model"])
    return options


def train_together(data: Any, settings: Sequence[Training], reading: Reading) -> list[Model]:
    """A model for each setting, in shared passes. All have the same label and weight."""
    with open_input(data, reading, training_hints(settings[0])) as opened:
        schema, training = opened.schema, []
        read: dict[str, Column] = {}
        for options in (resolve(setting, schema) for setting in settings):
            columns = assign_roles(options, schema)
            label_type = schema.fields[options.label].type if options.label else None
            names = [column.name for column in columns_read(columns, options)]
            training.append(with_track_record(plans.train(options, columns, label_type), names))
            read |= {column.name: column for column in columns_read(columns, options)}
        kinds = {name: column.kind for name, column in read.items()}
        states = declared_states(options.network) if isinstance(options.network, Mapping) else {}
        binding = replace(Binding.of(schema, kinds, read.values(), states), spellings={})
        models = opened.run(together(training), Target(binding, options.label, options.weight))
    return [replace(model, trained_on=opened.origin | {"rows": model.rows}) for model in models]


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
        values=declared_states(network) if network else {},
    )
