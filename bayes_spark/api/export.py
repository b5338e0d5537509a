"""Exporting a model or a network."""

import os
from typing import Any

from bayes_spark.api.documents import Document
from bayes_spark.api.inputs import log
from bayes_spark.api.models import Address
from bayes_spark.api.networks import Source, as_network_or_model
from bayes_spark.errors import BayesError
from bayes_spark.exports.expressions import NotExact
from bayes_spark.exports.graph import to_dot
from bayes_spark.exports.sql import cautions, to_sql
from bayes_spark.model.model import Model
from bayes_spark.network.convert import to_network
from bayes_spark.network.network import Network
from bayes_spark.options.declare import build
from bayes_spark.options.exporting import Exporting

_ENDINGS = {".sql": "sql", ".bif": "bif", ".dot": "dot", ".gv": "dot"}


def export(model: Source, *, output: Address | None = None, **options: Any) -> str:
    """The model as SQL, BIF or DOT text, which is also written to `output` if that is given.

    It may be a network, or a network file. What the format cannot hold exactly is refused, with
    the reason.
    """
    exporting = build(Exporting, options)
    form = exporting.to or _ENDINGS.get(os.path.splitext(output or "")[1].lower())
    if form is None:
        raise BayesError("Say what to export with --to: sql, bif or dot.")
    source = as_network_or_model(model)
    if isinstance(source, Network):
        text = _network_text(source, form, exporting)
    else:
        text = _model_text(source.for_scoring(exporting.priors), form, exporting)
    if output is not None:
        Document(output, model if isinstance(source, Network) else None).write(text)
    return text


def _model_text(model: Model, form: str, options: Exporting) -> str:
    if form != "sql":
        return to_dot(model) if form == "dot" else to_network(model).to_bif()
    if model.options.label is None:
        raise BayesError("This model was trained without a label, so it has no scores to export.")
    try:
        text = to_sql(model, options)
    except NotExact as why:
        raise BayesError(
            f"This {model.options.classifier} model has no exact SQL: it {why}. "
            "Score it with `bayes-spark score`, or train naive, tan, kdb, aode or auto on "
            "categorical and numeric columns."
        ) from None
    for caution in cautions(model, options, text):
        log.warning("%s", caution)
    return text


def _network_text(network: Network, form: str, options: Exporting) -> str:
    if form == "sql":
        raise BayesError("A network has no exact SQL. Score it with `bayes-spark score --target`.")
    if options.priors is not None:
        raise BayesError("A network has no label, so --priors has no classes. Leave it out.")
    return to_dot(network) if form == "dot" else network.to_bif()
