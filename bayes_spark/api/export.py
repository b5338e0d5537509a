"""Exporting a model."""

import os
from typing import Any

from bayes_spark.api.documents import Document
from bayes_spark.api.inputs import log
from bayes_spark.api.models import Address, as_model
from bayes_spark.errors import BayesError
from bayes_spark.exports.graph import to_dot
from bayes_spark.exports.sql import cautions, to_sql
from bayes_spark.model.model import Model
from bayes_spark.network.convert import to_network
from bayes_spark.options.declare import build
from bayes_spark.options.exporting import Exporting

_ENDINGS = {".sql": "sql", ".bif": "bif", ".dot": "dot", ".gv": "dot"}


def export(model: Model | Address, *, output: Address | None = None, **options: Any) -> str:
    """The model as SQL, BIF or DOT text, which is also written to `output` if that is given.

    What the format cannot hold exactly is refused, with the reason.
    """
    exporting = build(Exporting, options)
    form = exporting.to or _ENDINGS.get(os.path.splitext(output or "")[1].lower())
    if form is None:
        raise BayesError("Say what to export with --to: sql, bif or dot.")
    model = as_model(model).for_scoring(exporting.priors)
    if form == "sql":
        text = to_sql(model, exporting)
        for caution in cautions(model, exporting):
            log.warning("%s", caution)
    else:
        text = to_dot(model) if form == "dot" else to_network(model).to_bif()
    if output is not None:
        Document(output).write(text)
    return text
