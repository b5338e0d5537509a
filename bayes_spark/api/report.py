"""The evidence report."""

import os
from dataclasses import fields, replace
from typing import Any

from bayes_spark.api.compare import compare
from bayes_spark.api.documents import Document
from bayes_spark.api.evaluate import evaluate
from bayes_spark.api.models import Address, as_model, versions
from bayes_spark.errors import BayesError
from bayes_spark.explanations.notebook import featured_class
from bayes_spark.exports.report.card import Occasion
from bayes_spark.exports.report.page import Report, build_report
from bayes_spark.exports.report.performance import performance_of
from bayes_spark.features.frames import in_memory
from bayes_spark.features.values import text
from bayes_spark.metrics.baseline import Baseline
from bayes_spark.metrics.impact import Fairness
from bayes_spark.model.model import Model
from bayes_spark.options.declare import build_all, flag, takes
from bayes_spark.options.evaluating import Comparing, Evaluating, Reporting
from bayes_spark.options.reading import Reading
from bayes_spark.storage.files import redacted
from bayes_spark.storage.store import split_address


@takes(Reporting, Reading)
def report(
    model: Model | Address, data: Any = None, *, output: Address | None = None, **options: Any
) -> Report:
    """The model as one HTML page, which is also written to `output` if that is given.

    With labelled `data` the page adds performance and drift; the options are those of `evaluate`.
    `score_columns` or `incumbent` adds a comparison to the model card, and `card` your own text.
    """
    evaluating, reading = build_all([Reporting, Reading], options)
    given = [name for name, value in options.items() if value is not None]
    if data is None and (
        idle := [name for name in given if name not in ("positive", "priors", "card")]
    ):
        raise BayesError(f"{flag(idle[0])} is about the rows to measure. Give them with --input.")
    trained = as_model(model)
    listed = [] if isinstance(model, Model) else versions(split_address(os.fspath(model))[0])
    stored = next((own["time"] for own in listed if own["version"] == trained.version), None)
    document = None if output is None else Document(output, data)
    model = replace(trained, log_prior=trained.for_scoring(evaluating.priors).log_prior)
    chosen = featured_class(model, evaluating.positive)
    performance = contest = None
    if data is not None:
        result = evaluate(trained, data, **_among(options, Evaluating))
        if isinstance(result, Fairness):
            raise BayesError("The input lacks the label, which a report needs. Use `evaluate`.")
        mixes = Baseline.of(trained, trained, evaluating.priors).mixes
        source = _source(data, reading)
        performance = performance_of(model, result, source, mixes, bool(evaluating.top))
        if evaluating.score_columns or evaluating.incumbent:
            models = [*filter(None, [evaluating.incumbent]), trained]
            contest = compare(models, data, **_among(options, Comparing))
    occasion = Occasion(evaluating.card, evaluating.priors, stored, contest)
    page = build_report(model, chosen, performance, occasion)
    if document:
        document.write(page.html)
    return page


def _among(options: dict[str, Any], group: type) -> dict[str, Any]:
    known = {declared.name for own in (group, Reading) for declared in fields(own)}
    return {name: value for name, value in options.items() if name in known}


def _source(data: Any, reading: Reading) -> str:
    name = "a table in memory" if in_memory(data) else "a DataFrame"
    if isinstance(data, str | os.PathLike):
        name = redacted(os.fspath(data))
    tests = [f"{key}={text(value)}" for key, value in reading.partition.items()]
    tests += [reading.where] if reading.where else []
    return f"{name}, where {' and '.join(tests)}" if tests else name
