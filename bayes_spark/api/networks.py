"""Finds the network or the model that a caller names."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import pyarrow as pa

from bayes_spark.api.addresses import open_address
from bayes_spark.api.inputs import log, open_input
from bayes_spark.api.models import Address, as_model
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import Hints
from bayes_spark.limits import MAX_NETWORK_BYTES
from bayes_spark.model.model import Model, hints_for
from bayes_spark.network.files import parse_variables
from bayes_spark.network.network import Network, network_from
from bayes_spark.network.target import for_target
from bayes_spark.network.variables import Variable, declare, definitions_of
from bayes_spark.options.reading import Reading
from bayes_spark.spark.failures import plain_errors
from bayes_spark.storage.files import local_folder, redacted

Source: TypeAlias = Network | Model | Address | Mapping[str, Any]


def as_network_or_model(source: Source) -> Network | Model:
    """An address is a network file if it is a file or is named like one, and else a model."""
    if isinstance(source, Network):
        return source
    if isinstance(source, Mapping):
        return Network(source)
    if isinstance(source, str | os.PathLike):
        address = os.fspath(source)
        is_named_so = address.lower().removesuffix(".gz").endswith((".bif", ".toml"))
        if is_named_so or os.path.isfile(address):
            return network_from(read_network_file(address))
    return as_model(source)


def either(network: Source | None, model: Source | None) -> Network | Model:
    given = [source for source in (network, model) if source is not None]
    if len(given) != 1:
        raise BayesError("Give either --network, a .bif or .toml file, or --model, a saved model.")
    return as_network_or_model(given[0])


def model_to_score(source: Source, target: str | None, data: Any, reading: Reading) -> Model:
    """The model itself or, for a `target`, the one that predicts it from the columns of `data`."""
    model = as_network_or_model(source)
    if target is not None:
        model = _retargeted(model, target, data, reading)
    if isinstance(model, Network):
        raise BayesError("A network has no label. Name the variable to score with --target.")
    return model


def _retargeted(found: Network | Model, target: str, data: Any, reading: Reading) -> Model:
    if isinstance(found, Network):
        hints = Hints(categories=found.variables, values=declared_states(found.definitions()))
    else:
        hints = hints_for(found, found.kinds(found.options.label))
    with open_input(data, reading, replace(hints, schema_only=True), is_main=False) as opened:
        model = for_target(found, target, opened.schema)
    for notice in model.notices:
        log.info("%s", notice)
    return model


def declared_states(definitions: Mapping[str, Any]) -> dict[str, pa.Array]:
    """The states of each variable that lists them."""
    return {v.name: pa.array(v.states) for v in declare(definitions) if v.states}


def with_network(options: Mapping[str, Any]) -> dict[str, Any]:
    """Training options in which a given network has been read, and implies its classifier."""
    network = options.get("network")
    if network is None:
        return dict(options)
    if options.get("classifier") not in (None, "network"):
        raise BayesError(f"--network is for --classifier network, not {options['classifier']}.")
    if isinstance(network, str | os.PathLike):
        network = definitions_of(read_network_file(os.fspath(network)))
    return {**options, "network": network, "classifier": "network"}


def read_network_file(uri: str) -> tuple[Variable, ...]:
    """The variables in a file on any storage that Spark can reach."""
    with plain_errors():
        # spark-submit's --files puts it on local disk, whatever the default file system is.
        file = local_folder(uri) if os.path.isfile(uri) else open_address(uri)
        content = file.read("", MAX_NETWORK_BYTES + 1) if file.is_file() else None
    if content is None:
        raise BayesError(f"There is no network file at {redacted(uri)}. Check the address.")
    return parse_variables(content, redacted(uri))
