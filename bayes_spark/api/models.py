"""Saving, loading and listing models."""

import os
from dataclasses import replace
from typing import Any, TypeAlias

from bayes_spark import codec
from bayes_spark.api.addresses import keep_rejects_apart, open_address
from bayes_spark.errors import BayesError
from bayes_spark.explanations.summary import summarise
from bayes_spark.metrics.baseline import Baseline
from bayes_spark.metrics.track_record import TrackRecord, monitor_table
from bayes_spark.model.file_format import write_model
from bayes_spark.model.lineage import Lineage
from bayes_spark.model.model import Model
from bayes_spark.options.declare import build, takes
from bayes_spark.options.guards import Guards
from bayes_spark.options.versions import Promoting, Pruning
from bayes_spark.spark.failures import plain_errors
from bayes_spark.storage.prune import pruned
from bayes_spark.storage.store import Store, split_address
from bayes_spark.storage.versions import LATEST

Address: TypeAlias = str | os.PathLike[str]


def save(model: Model, uri: Address, *, statistics: bool = True) -> None:
    """Store the model at `uri` as a new version, and make it current.

    Without `statistics` it is a copy for scoring elsewhere: it has the same version and scores,
    holds nothing of any one partition, and cannot be updated.
    """
    if not isinstance(model, Model):
        raise BayesError(
            f"Expected a trained model and then its address, and got a {type(model).__name__} "
            "first. Call bs.save(model, address)."
        )
    with plain_errors():
        store = writable_store(uri)
        if not statistics and store.log.head() and store.load(LATEST).history:
            raise BayesError(
                f"{store.name} holds a model with its statistics, which would stay there. Save the "
                "copy to a folder of its own."
            )
        store.save(model if statistics else _scoring_copy(model))


def _scoring_copy(model: Model) -> Model:
    write_model(model)  # which refuses one that was changed
    margins = tuple(margin for margin in model.margins if margin.feature.column in model.features)
    copy = replace(model.for_scoring(), margins=margins, trained_on={}, lineage=Lineage(), seal="")
    record = TrackRecord.of(model)
    record = TrackRecord(record.scores, growing=record.growing)
    return record.attached_to(replace(copy, seal=codec.digest(copy)))


def load(uri: Address) -> Model:
    """The current version at `uri`, or the one that `uri@VERSION` or `uri@ALIAS` names."""
    with plain_errors():
        store, version = open_store(uri)
        return store.load(version)


def show(model: Model | Address) -> dict[str, Any]:
    """The model's classes, columns, arcs and origin, in plain values."""
    return summarise(as_model(model))


def versions(model: Address) -> list[dict[str, Any]]:
    """Every stored version, oldest first, and which is current."""
    with plain_errors():
        return open_store(model)[0].versions().listed()


@takes(Promoting)
def promote(model: Address, **options: Any) -> Model:
    """Make `M@VERSION` the current version or, given an `alias`, name it instead."""
    promoting = build(Promoting, options)
    with plain_errors():
        store, version = open_store(model)
        if promoting.remove_alias is not None:
            if promoting.alias is not None or version is not None:
                raise BayesError("Give --remove-alias with no --alias, and no @ in the address.")
            return store.remove_alias(promoting.remove_alias)
        if promoting.alias is not None:
            return store.add_alias(promoting.alias, version)
        if version is None:
            raise BayesError("Name the version, as M@VERSION. `versions` lists them.")
        return store.promote(version)


@takes(Pruning)
def prune(model: Address, **options: Any) -> dict[str, Any]:
    """Remove all but the `keep` newest versions, the current one and those with an alias.

    Statistics that no kept version needs go too. Returns what was `kept` and `removed`.
    """
    pruning = build(Pruning, options)
    if pruning.keep is None:
        raise BayesError("Give --keep, the number of versions to keep.")
    with plain_errors():
        return pruned(writable_store(model), pruning.keep, pruning.dry_run)


def monitor(model: Model | Address) -> list[dict[str, Any]]:
    """For each partition, how the model did on it before it learned it. Reads no data."""
    loaded = as_model(model)
    if not loaded.history:
        raise BayesError(
            "This model was trained without --update-by, or is a copy for scoring, so it has no "
            "partitions to monitor. "
            "Train it with --update-by, or measure it with `evaluate --by`."
        )
    with plain_errors():
        return monitor_table(loaded)


def as_model(model: Model | Address) -> Model:
    if not isinstance(model, Model | str | os.PathLike):
        raise BayesError(f"Expected a model or its address, and got a {type(model).__name__}.")
    return model if isinstance(model, Model) else load(model)


def baseline_for(model: Model, guards: Guards, priors: Any = None) -> Baseline:
    fixed = model if guards.baseline is None else as_model(guards.baseline)
    return Baseline.for_guards(model, fixed, guards, priors)


def open_store(address: Address) -> tuple[Store, str | None]:
    if not isinstance(address, str | os.PathLike):
        raise BayesError(
            f"Expected a model's address, and got a {type(address).__name__}. Give a path or a "
            "URI, and check the order of the arguments."
        )
    uri, version = split_address(os.fspath(address))
    return Store(open_address(uri)), version


def writable_store(address: Address, rejects: str | None = None) -> Store:
    store, version = open_store(address)
    if version is not None:
        raise BayesError(f"A version never changes. Leave @{version} out of the model's address.")
    keep_rejects_apart(rejects, store.folder.uri, "--model")
    store.check_writable()
    return store
