"""Evaluation."""

from dataclasses import replace
from typing import Any

from bayes_spark.api.inputs import open_input
from bayes_spark.api.models import Address, as_model
from bayes_spark.engine.plan import Plan
from bayes_spark.engine.runner import Target
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import NUMBERS, Kind
from bayes_spark.metrics.assess import Assess
from bayes_spark.metrics.evaluation import evaluate_classifier, evaluate_density
from bayes_spark.model.model import Model, bind, hints_for
from bayes_spark.model.priors import positive_class
from bayes_spark.options.declare import build_all, takes
from bayes_spark.options.evaluating import Evaluating
from bayes_spark.options.reading import Reading
from bayes_spark.scoring.decisions import Costs


@takes(Evaluating, Reading)
def evaluate(model: Model | Address, data: Any, **options: Any) -> Any:
    """Measure a model on labelled rows, in one pass. The options are those of the command.

    The result is an `Evaluation`, with `accuracy`, `log_loss`, `auc` and more. For a model that
    has no label it is a `Likelihood`, with `log_likelihood`.
    """
    evaluating, reading = build_all([Evaluating, Reading], options)
    model = as_model(model).for_scoring(evaluating.priors)
    label = _label(model, evaluating)
    weight = model.options.weight if evaluating.weight is None else evaluating.weight or None
    positive = positive_class(evaluating.positive, model.classes, model.class_counts)
    costs = Costs.of(evaluating, model.classes)
    amounts = costs.columns if costs else ()
    expected: dict[str, Kind] = {name: "float" for name in (weight, *amounts) if name}
    with open_input(data, reading, hints_for(model, expected | model.features | label)) as opened:
        schema, notices = opened.schema, []
        if weight and evaluating.weight is None and not schema.find(weight):
            notices.append(f'The input lacks the weight "{weight}", so each row counts once.')
            weight = None
        elif weight:
            (weight,) = schema.names_of([weight], "--weight", NUMBERS)
            notices.append(f'Rows are weighted by "{weight}".')
        for name in label:
            if not schema.find(name):
                raise BayesError(
                    f'The input lacks the label "{name}", so there is nothing to compare the '
                    "predictions with. Name the column of true classes with --label."
                )
        by = schema.names_of(evaluating.by, "--by")
        binding = bind(model, schema, schema.whole_decimals(by) | model.features | label)
        # Labels stay as they are written, so that each spelling can be reported.
        spellings = {name: known for name, known in binding.spellings.items() if name not in label}
        binding = replace(binding, spellings=spellings)
        binding = binding.with_columns(schema, [*by, weight] if weight else by, "An option")
        binding = binding.with_columns(schema, amounts, "A cost")
        target = Target(binding, next(iter(label), None), weight)
        plan: Plan[Any] = (
            evaluate_classifier(Assess(model, positive, costs, by), target.label)
            if target.label
            else evaluate_density(model, by)
        )
        result = opened.run(plan, target)
    return replace(result, notices=(*result.notices, *notices), input=opened.origin)


def _label(model: Model, options: Evaluating) -> dict[str, Kind]:
    """The column of true classes and its kind, if the model has a label."""
    trained = model.options.label
    if trained is not None:
        return {options.label or trained: model.kinds(trained)[trained]}
    if options.label or options.positive is not None or options.costs or options.miss_cost:
        raise BayesError("This model has no label. Leave out --label, --positive and any costs.")
    return {}
