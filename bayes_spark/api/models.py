"""Saving, loading and listing models."""

import os
from typing import Any, TypeAlias

from bayes_spark.api.addresses import keep_rejects_apart, open_address
from bayes_spark.errors import BayesError
from bayes_spark.explanations.summary import summarise
from bayes_spark.metrics.baseline import Baseline
from bayes_spark.model.model import Model
from bayes_spark.options.guards import Guards
from bayes_spark.spark.failures import plain_errors
from bayes_spark.storage.store import Store, split_address

Address: TypeAlias = str | os.PathLike[str]


def save(model: Model, uri: Address) -> None:
    """Store the model at `uri` as a new version, and make it current."""
    if not isinstance(model, Model):
        raise BayesError(
            f"Expected a trained model and then its address, and got a {type(model).__name__} "
            "first. Call bs.save(model, address)."
        )
    with plain_errors():
        writable_store(uri).save(model)


def load(uri: Address) -> Model:
    """The current version at `uri`, or the one that `uri@VERSION` names."""
    with plain_errors():
        store, version = open_store(uri)
        return store.load(version)


def show(model: Model | Address) -> dict[str, Any]:
    """The model's classes, columns, arcs and origin, in plain values."""
    return summarise(as_model(model))


def versions(model: Address) -> list[dict[str, Any]]:
    """Every stored version, oldest first, and which is current."""
    with plain_errors():
        return open_store(model)[0].versions()


def promote(model: Address) -> Model:
    """Make `M@VERSION` the current version."""
    with plain_errors():
        store, version = open_store(model)
        if version is None:
            raise BayesError("Name the version, as M@VERSION. `versions` lists them.")
        return store.promote(version)


def as_model(model: Model | Address) -> Model:
    if not isinstance(model, Model | str | os.PathLike):
        raise BayesError(f"Expected a model or its address, and got a {type(model).__name__}.")
    return model if isinstance(model, Model) else load(model)


def baseline_for(model: Model, guards: Guards) -> Baseline:
    fixed = model if guards.baseline is None else as_model(guards.baseline)
    return Baseline.for_guards(model, fixed, guards)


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
