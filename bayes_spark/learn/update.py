"""Adds, replaces and removes partitions of a model that keeps statistics for each."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import Kind, fold
from bayes_spark.features.values import TYPES, partition_name, text
from bayes_spark.learn.partitions import PartitionKey, PartitionStatistics
from bayes_spark.model.model import Model
from bayes_spark.options.updating import Updating


def check_keys(model: Model, given: Mapping[str, Any], named_by: str) -> None:
    keys = model.options.update_by
    if not keys:
        raise BayesError(
            "This model was trained without --update-by, so an update could count rows twice. "
            "Train it again with --update-by and the columns that name a partition."
        )
    if given and sorted(map(fold, given)) != sorted(map(fold, keys)):
        raise BayesError(
            f"The model keeps statistics by {', '.join(keys)}, and {named_by} gives "
            f"{', '.join(given)}, so rows could be counted twice. Give exactly the model's keys."
        )


def describe(model: Model, key: PartitionKey) -> str:
    return partition_name(dict(zip(model.options.update_by, key, strict=True)))


def needed_columns(model: Model) -> dict[str, Kind]:
    """All that an update counts, which may be more than scoring reads."""
    return {
        column.name: column.kind
        for column in model.settled["columns"]
        if column.role != "left out"
        or column.name in (*model.options.update_by, model.options.time_column)
    }


def open_partitions(model: Model, options: Updating) -> PartitionStatistics:
    """The model's partitions, but for the one to drop."""
    check_keys(model, options.drop, "--drop")
    history = list(model.history)
    if options.drop:
        given = {fold(name): value for name, value in options.drop.items()}
        kinds = needed_columns(model)
        key = tuple(_as_key(given[fold(name)], kinds[name]) for name in model.options.update_by)
        wanted = describe(model, key)
        history = [part for part in history if describe(model, part.key) != wanted]
        if len(history) == len(model.history):
            first, last = (describe(model, model.history[i].key) for i in (0, -1))
            raise BayesError(f"The model has no partition {wanted}. It has {first} to {last}.")
    return PartitionStatistics(
        model.options.update_by, history, options.window, model.options.use_unlabelled
    )


def _as_key(value: Any, kind: Kind) -> Any:
    """The value as a partition's key has it, or else as it was given."""
    if kind in TYPES:
        # A time with an offset is read in UTC, in which keys are kept.
        zoned = [pa.timestamp("us", "UTC")] if kind == "timestamp" else []
        for dtype in (TYPES[kind], *zoned):
            with suppress(pa.ArrowException):
                return pa.scalar(text(value)).cast(dtype).cast(TYPES[kind]).as_py()
    return value
