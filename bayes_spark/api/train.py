"""Training."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from bayes_spark.api.inputs import open_input
from bayes_spark.api.knowledge import with_prior_model
from bayes_spark.api.models import Address, writable_store
from bayes_spark.api.networks import with_network
from bayes_spark.features.batch import Binding
from bayes_spark.features.hints import Hints
from bayes_spark.features.schema import Column, Schema
from bayes_spark.learn import train as plans
from bayes_spark.learn.registry import learner
from bayes_spark.learn.roles import assign_roles, resolve
from bayes_spark.model.model import Model
from bayes_spark.options.declare import build_all
from bayes_spark.options.reading import Reading
from bayes_spark.options.training import Training
from bayes_spark.spark.failures import plain_errors
from bayes_spark.stats.runner import Target


def train(data: Any, *, model: Address | None = None, **options: Any) -> Model:
    """Learn a model from a raw table, and store it at `model` if that is given.

    `data` is a Spark DataFrame, a path, `table:NAME` or `sql:QUERY`; a pyarrow.Table or a
    pandas.DataFrame is learned in process. The options are those of `bayes-spark train`.
    """
    training, reading = build_all([Training, Reading], with_prior_model(with_network(options)))
    learner(training.classifier)
    with plain_errors():
        store = None if model is None else writable_store(model, reading.rejects)
    with open_input(data, reading, training_hints(training)) as opened:
        training = resolve(training, opened.schema)
        columns = assign_roles(training, opened.schema)
        label_type = opened.schema.fields[training.label].type if training.label else None
        plan = plans.train(training, columns, label_type)
        trained = opened.run(plan, training_target(training, columns, opened.schema))
        trained = replace(trained, trained_on=opened.origin | {"rows": trained.rows})
        if store:
            store.save(trained)
    return trained


def training_hints(options: Training) -> Hints:
    categories = [*options.categorical, *options.text, *options.sequence, *options.ignore]
    categories += options.network if isinstance(options.network, Mapping) else ()
    categories += [options.label] if options.label else ()
    numbers = [*options.numeric, *options.gaussian, *filter(None, [options.weight])]
    return Hints(categories=categories, numbers=numbers)


def training_target(options: Training, columns: Iterable[Column], schema: Schema) -> Target:
    read = {c.name: c.kind for c in columns if c.role != "left out" or c.name in options.update_by}
    return Target(Binding.of(schema, read), options.label, options.weight)
