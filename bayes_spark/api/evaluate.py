"""Evaluation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bayes_spark.api.history import open_for
from bayes_spark.api.models import Address, as_model
from bayes_spark.api.ripeness import Ripeness, time_kinds
from bayes_spark.engine.plan import Plan, done, together
from bayes_spark.engine.runner import Target
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import NUMBERS, SIMPLE, Kind, Schema
from bayes_spark.metrics.assess import Assess
from bayes_spark.metrics.baseline import Baseline
from bayes_spark.metrics.evaluation import NO_ROWS, evaluate_classifier, evaluate_density
from bayes_spark.metrics.groups import columns_of, groupings_by
from bayes_spark.metrics.impact import RankGroups, groupings, measure_impact
from bayes_spark.metrics.labels import learned_notices
from bayes_spark.model.model import Model, bind, hints_for
from bayes_spark.model.priors import class_index
from bayes_spark.options.declare import build_all, takes
from bayes_spark.options.evaluating import Evaluating, Flagging, Labelling
from bayes_spark.options.reading import Reading
from bayes_spark.scoring.decisions import Costs


@takes(Evaluating, Reading)
def evaluate(model: Model | Address, data: Any, **options: Any) -> Any:
    """Measure a model on labelled rows, in one pass. The options are those of the command.

    The result is an `Evaluation`, with `accuracy`, `log_loss`, `auc` and more. For a model that
    has no label it is a `Likelihood`, with `log_likelihood`. For an input that has none, a
    `threshold` or `top` with groups gives a `Fairness`, with each group's `impact`.
    """
    evaluating, reading = build_all([Evaluating, Reading], options)
    whole = as_model(model)
    model, threshold, top = (
        whole.for_scoring(evaluating.priors),
        evaluating.threshold,
        evaluating.top,
    )
    _check(model, evaluating)
    positive = model.positive_index(evaluating.positive)
    has_flags = check_flags(model, evaluating, positive)
    baseline = Baseline.of(whole, whole, evaluating.priors)
    costs = Costs.of(evaluating, model.classes)
    amounts: dict[str, Kind] = dict.fromkeys(costs.columns if costs else (), "float")
    protected = model.kinds(*model.options.protected) if has_flags else {}
    hints = hints_for(model, protected | amounts | expected_kinds(model, evaluating))
    with open_for(model, data, reading, hints) as opened:
        by = opened.schema.names_of(evaluating.by, "--by")
        groups = groupings(model, by, opened.schema) if has_flags else ()
        entity = entity_of([model], evaluating, opened.schema)
        others = [*by, *filter(None, [entity]), *columns_of(groups)]
        target, notices = judged_target(
            model, evaluating, opened.schema, [whole], others, may_lack_label=bool(groups)
        )
        impact: Plan[Any] = done(None)
        if groups and positive is not None:
            ranked = RankGroups(model, positive, groups, threshold)
            impact = measure_impact(ranked, top, _is_favourable(model, positive, evaluating))
        if groups and not target.label:
            if not (fairness := opened.run(impact, target)):
                raise BayesError(NO_ROWS)
            return replace(fairness, notices=tuple(notices), input=opened.origin)
        binding = target.binding.with_columns(opened.schema, amounts, "A cost")
        request = Assess(model, positive, costs, groupings_by(by), threshold, entity)
        ripeness = Ripeness.of([whole], data, reading, evaluating)
        target = ripeness.bound(replace(target, binding=binding), opened.schema)
        plans: list[Plan[Any]] = [
            evaluate_classifier(request, baseline, target.label, top)
            if target.label
            else evaluate_density(model, baseline, request.by),
            learned_notices(whole, binding),
        ]
        plans = [ripeness.judging(together(plans), target), impact]
        ((result, learned), young), fairness = opened.run(together(plans), target)
    result = result.with_fairness(fairness) if fairness else result
    notices = [*result.notices, *young, *notices, *learned]
    return replace(result, notices=tuple(notices), input=opened.origin)


def label_of(model: Model, options: Labelling) -> dict[str, Kind]:
    """The column of true classes and its kind, if the model has a label."""
    trained = model.options.label
    return {} if trained is None else {options.label or trained: model.kinds(trained)[trained]}


def entity_of(models: Sequence[Model], options: Labelling, schema: Schema) -> str | None:
    """The column whose rows are not independent: one that is named, or training's if it is here."""
    if options.entity is not None:
        return schema.names_of([options.entity], "--entity")[0] if options.entity else None
    found = (schema.find(model.options.entity) for model in models if model.options.entity)
    return next((f.name for f in found if f and f.kind in SIMPLE and not f.fault), None)


def expected_kinds(model: Model, options: Labelling) -> dict[str, Kind]:
    weight: dict[str, Kind] = {name: "float" for name in [_weight(model, options)] if name}
    return weight | time_kinds(model) | model.features | label_of(model, options)


def judged_target(
    model: Model,
    options: Labelling,
    schema: Schema,
    keyed: Sequence[Model],
    others: Sequence[str],
    may_lack_label: bool = False,
) -> tuple[Target, list[str]]:
    """How to read labelled rows, and notices of it.

    The `others` columns are read too, and any partition keys of the `keyed` models.
    """
    label, weight, notices = label_of(model, options), _weight(model, options), []
    if weight and options.weight is None and not schema.find(weight):
        notices.append(f'The input lacks the weight "{weight}", so each row counts once.')
        weight = None
    elif weight:
        (weight,) = schema.names_of([weight], "--weight", NUMBERS)
        notices.append(f'Rows are weighted by "{weight}".')
    for name in label:
        if not schema.find(name) and may_lack_label and not options.label:
            notices.append(f'The input lacks the label "{name}", so only impact is measured.')
            label = {}
        elif not schema.find(name):
            raise BayesError(
                f'The input lacks the label "{name}", so there is nothing to compare the '
                "predictions with. Name the column of true classes with --label."
            )
    exact = schema.whole_decimals(name for name in others if name in schema.fields)
    binding = bind(model, schema, exact | model.features | label)
    # Labels stay as they are written, so that each spelling can be reported.
    spellings = {name: known for name, known in binding.spellings.items() if name not in label}
    keys = [key for one in keyed for key in one.options.update_by]
    keys = [key for key in keys if (f := schema.find(key)) and f.kind in SIMPLE and not f.fault]
    added = [*others, *keys, *filter(None, [weight])]
    binding = replace(binding, spellings=spellings).with_columns(schema, added, "An option")
    return Target(binding, next(iter(label), None), weight), notices


def _weight(model: Model, options: Labelling) -> str | None:
    return model.options.weight if options.weight is None else options.weight or None


def _check(model: Model, options: Evaluating) -> None:
    flags = options.threshold is not None, options.top is not None
    about_classes = options.label, options.positive is not None, options.costs, options.miss_cost
    if model.options.label is None and any((*about_classes, *flags)):
        raise BayesError(
            "This model has no label. Leave out --label, --positive, --threshold, --top and any "
            "costs."
        )


def check_flags(model: Model, options: Flagging, positive: int | None) -> bool:
    """Whether any rows are to be flagged."""
    flags = options.threshold is not None, options.top is not None
    if all(flags):
        raise BayesError("--threshold and --top each decide which rows are flagged. Give one.")
    if any(flags) and positive is None:
        raise BayesError(
            f"The model has {len(model.classes):,} classes. Name the one to flag with --positive."
        )
    return any(flags)


def _is_favourable(model: Model, flagged: int, options: Evaluating) -> bool:
    """Whether a flag is good for the row. That of the model's own positive class is adverse."""
    if options.favourable is not None:
        return flagged == class_index(options.favourable, model.classes, "--favourable")
    return len(model.classes) == 2 and flagged != model.positive_index()
