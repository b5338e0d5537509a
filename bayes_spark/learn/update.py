"""Adds, replaces and removes partitions of a model that keeps statistics for each."""

from collections.abc import Iterator, Mapping
from typing import Any

from bayes_spark.errors import BayesError, listed
from bayes_spark.features.keys import Partitioning, PartitionKey, partition_name
from bayes_spark.features.schema import Kind, Schema, fold
from bayes_spark.features.values import text
from bayes_spark.learn.columns.roles import columns_read
from bayes_spark.learn.partitions import PartitionStatistics
from bayes_spark.model.model import Model
from bayes_spark.options.updating import Updating

#: A partition that loses more than this share of its rows is warned of.
_LARGE_FALL = 0.25


def check_keys(model: Model, given: Mapping[str, Any], named_by: str) -> None:
    keys = model.options.update_by
    if not keys:
        raise BayesError(
            "This model was trained without --update-by, so an update could count rows twice. "
            "Train it again with --update-by and the columns that name a partition."
        )
    if not model.settled:
        raise BayesError(
            "This is a copy for scoring, without the statistics that an update needs. Update the "
            "model that it was made from, or save or log that with statistics=True."
        )
    if given and sorted(map(fold, given)) != sorted(map(fold, keys)):
        raise BayesError(
            f"The model keeps statistics by {', '.join(keys)}, and {named_by} gives "
            f"{', '.join(given)}, so rows could be counted twice. Give exactly the model's keys."
        )


def partitioning(model: Model) -> Partitioning:
    return Partitioning.of(model.columns, model.options.update_by)


def describe(model: Model, key: PartitionKey) -> str:
    return partition_name(dict(zip(model.options.update_by, key, strict=True)))


def needed_columns(model: Model) -> dict[str, Kind]:
    """All that an update counts, which may be more than scoring reads."""
    assert model.settled
    return {c.name: c.kind for c in columns_read(model.settled.columns, model.options)}


def open_partitions(model: Model, options: Updating, window: int | None) -> PartitionStatistics:
    """The model's partitions, but for the one to drop."""
    check_keys(model, options.drop, "--drop")
    keys, history = partitioning(model), list(model.history)
    if options.drop:
        key = keys.key(options.drop, "--drop")
        known = [part.key for part in history]
        gone = [key] if key in known else keys.respelt([key], known)
        history, wanted = [part for part in history if part.key not in gone], keys.name(key)
        if len(history) == len(model.history):
            first, last = (describe(model, model.history[i].key) for i in (0, -1))
            raise BayesError(f"The model has no partition {wanted}. It has {first} to {last}.")
    return PartitionStatistics(keys, history, window, model.options.use_unlabelled)


def changes(model: Model, updated: Model, partitions: PartitionStatistics) -> dict[str, Any]:
    """What became of each partition, by name."""
    before, after = ({part.key: part.rows for part in m.history} for m in (model, updated))
    counted = [key for key in partitions.arrived if key in after]
    replaced = [key for key in counted if key in before]
    found = {
        "added": [key for key in counted if key not in before],
        "replaced": replaced,
        "too_old": [key for key in partitions.arrived if key not in after],
        "unlabelled": [key for key in counted if not partitions.teaches(key)],
        "dropped": [key for key in before if key not in after],
    }
    return {name: [describe(model, key) for key in keys] for name, keys in found.items()} | {
        "replaced_rows": [
            {"partition": describe(model, key), "before": before[key], "after": after[key]}
            for key in replaced
        ]
    }


def input_warnings(model: Model, schema: Schema) -> Iterator[str]:
    known = {fold(column.name) for column in model.columns}
    if new := [f'"{name}"' for name in schema.fields if fold(name) not in known]:
        yield (
            f"The input has columns that training did not: {listed(new, 30)}. An update does not "
            "learn from them. To use them, train again."
        )


def outcome_warnings(model: Model, updated: Model, found: Mapping[str, Any]) -> Iterator[str]:
    """What an update gained, lost or still lacks, given the `changes` that it made."""
    if new := [text(value) for value in updated.classes if value not in model.classes]:
        named = listed(new, quote='"')
        yield (
            f"The model has gained the class {named}, which takes probability from the "
            "others. If such rows have no label yet, update with them again under --null-values."
        )
    for rows in found["replaced_rows"]:
        if rows["after"] < (1 - _LARGE_FALL) * rows["before"]:
            yield (
                f"{rows['partition']} had {rows['before']:,} labelled rows, and now has "
                f"{rows['after']:,}. An update replaces a partition whole: if these are late "
                "rows, run it again with all of the partition's rows."
            )
    learned = {describe(updated, part.key) for part in updated.history if part.rows}
    if lacks := [name for name in model.lineage.lacks if name not in learned]:
        yield (
            f"Since version {model.version} was promoted, the model lacks partitions that the "
            f"version before it had learned: {listed(lacks, 30)}. To have them, update with their "
            "rows."
        )


def same_job(model: Model, other: Model) -> bool:
    """Whether two models have the same label, and name their partitions alike."""

    def job(one: Model) -> list[Any]:
        kinds = one.kinds(*one.options.update_by)
        return [one.options.label, *((name, kinds[name]) for name in one.options.update_by)]

    return job(model) == job(other)


def left_behind(model: Model, replaced: Model) -> list[str]:
    """The partitions that `replaced` had learned or lacked, and `model` has not learned.

    Those before the model's first do not count: it was meant to start there.
    """
    own = {describe(model, part.key) for part in model.history if part.rows}
    first, learned = model.history[0].key, (part.key for part in replaced.history if part.rows)
    keys = partitioning(model).in_order({first, *learned})
    later = keys[keys.index(first) + 1 :]
    names = [*(describe(model, key) for key in later), *replaced.lineage.lacks]
    return [name for name in dict.fromkeys(names) if name not in own]
