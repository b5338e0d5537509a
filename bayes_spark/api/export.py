"""Exporting a model or a network."""

import os
from typing import Any, get_args

from bayes_spark.api.documents import Document
from bayes_spark.api.inputs import log
from bayes_spark.api.models import Address
from bayes_spark.api.networks import Source, as_network_or_model
from bayes_spark.errors import BayesError
from bayes_spark.exports.expressions import NotExact
from bayes_spark.exports.graph import to_dot
from bayes_spark.exports.scorecard import scorecard
from bayes_spark.exports.sql import cautions, to_sql
from bayes_spark.model.model import Model
from bayes_spark.network.convert import to_network
from bayes_spark.network.network import Network
from bayes_spark.options.declare import build, takes
from bayes_spark.options.exporting import Exporting, Format

_ENDINGS = {
    ".sql": "sql",
    ".onnx": "onnx",
    ".csv": "scorecard",
    ".bif": "bif",
    ".dot": "dot",
    ".gv": "dot",
}


@takes(Exporting)
def export(model: Source, *, output: Address | None = None, **options: Any) -> Any:
    """The model as ONNX bytes, or as the text of another format; also written to any `output`.

    It may be a network, or a network file. What the format cannot hold exactly is refused, with
    the reason.
    """
    exporting = build(Exporting, options)
    form = exporting.to or _ENDINGS.get(os.path.splitext(output or "")[1].lower())
    if form is None:
        raise BayesError(f"Say what to export with --to: one of {', '.join(get_args(Format))}.")
    if exporting.reasons and form != "sql":
        raise BayesError("Only SQL gives --reasons. Leave it out, or export --to sql.")
    source = as_network_or_model(model)
    content: str | bytes
    if isinstance(source, Network):
        content = _of_network(source, form, exporting)
    else:
        content = _of_model(source.for_scoring(exporting.priors), form, exporting)
    if output is not None:
        Document(output, model if isinstance(source, Network) else None).write(content)
    return content


def _of_model(model: Model, form: str, options: Exporting) -> str | bytes:
    if form in ("dot", "bif"):
        return to_dot(model) if form == "dot" else to_network(model).to_bif()
    if model.options.label is None:
        raise BayesError("This model was trained without a label, so it has no scores to export.")
    if form == "scorecard":
        return scorecard(model, options)
    content: str | bytes
    try:
        if form == "onnx":
            from bayes_spark.exports import onnx  # an extra

            content, warnings = onnx.to_onnx(model), onnx.cautions(model)
        else:
            content = to_sql(model, options)
            warnings = cautions(model, options, content)
    except NotExact as why:
        raise BayesError(
            f"This {model.options.classifier} model has no exact {form.upper()}: it {why}. "
            "Score it with `bayes-spark score`, or train naive, tan, kdb, aode or auto on "
            "columns of categories, numbers and dates, each cast to its type."
        ) from None
    if model.derived:
        log.warning(
            'The export takes the derived columns, such as "%s", as inputs, and cannot compute '
            "them. Add them to its table with `bayes-spark features`.",
            model.derived[0],
        )
    for warning in warnings:
        log.warning("%s", warning)
    return content


def _of_network(network: Network, form: str, options: Exporting) -> str:
    if form not in ("dot", "bif"):
        raise BayesError(
            f"A network exports as dot or bif, and not as {form}. "
            "Score it with `bayes-spark score --target`."
        )
    if options.priors is not None:
        raise BayesError("A network has no label, so --priors has no classes. Leave it out.")
    return to_dot(network) if form == "dot" else network.to_bif()
