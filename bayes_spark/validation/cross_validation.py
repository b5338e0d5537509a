"""The plan of a cross-validation: every candidate trained on every fold, in shared passes.

Each fold runs the ordinary training plan, whose requests are answered from its training rows alone.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle, starmap
from typing import Any

import numpy as np

from bayes_spark.engine.keyed import Key, Keyed
from bayes_spark.engine.plan import Plan, Request, ask, merged, together
from bayes_spark.engine.transforms import Parts, under
from bayes_spark.errors import BayesError, listed
from bayes_spark.features.batch import Binding
from bayes_spark.features.clock import Clock
from bayes_spark.features.keys import Partitioning
from bayes_spark.features.schema import Column
from bayes_spark.features.values import text
from bayes_spark.learn.columns.time import MAY_SPELL, TrySpellings, spelt_as, with_spelling
from bayes_spark.learn.setup import Setup
from bayes_spark.metrics.assess import AssessApart
from bayes_spark.metrics.costs import unknown_amounts
from bayes_spark.metrics.figures import Metrics, baseline_of, metrics_of
from bayes_spark.model.model import Model
from bayes_spark.model.priors import positive_class
from bayes_spark.options.evaluating import Folding, Judging
from bayes_spark.options.training import Training
from bayes_spark.scoring.decisions import Costs
from bayes_spark.stats.profile import Profile, ProfileColumns
from bayes_spark.stats.subsets import Measured, sharing
from bayes_spark.validation import comparison
from bayes_spark.validation.comparison import Comparison, FoldSize, Result
from bayes_spark.validation.folds import ByHash, ByValue, Fold, entity_shares, folds_of, surveys_of
from bayes_spark.validation.periods import ByTime, by_clock, by_keys
from bayes_spark.validation.repeats import (
    COMMON,
    CollectDistinct,
    CountDistinct,
    deal,
    weights_are_copies,
)

_LABELS = ProfileColumns()


def cross_validate(
    candidates: Sequence[Setup],
    folding: Folding,
    judging: Judging,
    binding: Binding,
    content: tuple[str, ...],
) -> Plan[Comparison]:
    """`content` names the columns that identify a row, for folds that no column decides."""

    def validate(first: Setup) -> Plan[Comparison]:
        key: Key
        setups = [candidate.after(first.found) for candidate in candidates]
        groups = folding.group_column or tuple(filter(None, [first.options.entity]))
        if folding.fold_column:
            key, method = ByValue(folding.fold_column), f'by "{folding.fold_column}"'
        elif folding.time_column:
            key, setups = yield from _forward_in_time(setups, folding, binding)
            method = "forward in time by " + listed(folding.time_column, quote='"')
        elif groups:
            key = ByHash(groups, folding.folds, folding.seed)
            method = "by a hash of " + listed(groups, quote='"')
        else:
            key = ByHash(content, folding.folds, folding.seed)
            return (yield from _by_content(setups, key, judging))
        known = yield from _first_pass(setups, key)
        return (yield from _compare(setups, key, known, judging, method))

    return candidates[0].surveyed(lambda first: under(first.found.ripe, validate(first)))


def _forward_in_time(
    candidates: list[Setup], folding: Folding, binding: Binding
) -> Plan[tuple[ByTime, list[Setup]]]:
    """The folds, and candidates that read time as they do, which a few early rows may not show."""
    read = (
        Column(n, binding.kinds[n], "left out", "", binding.notations[n])
        for n in folding.time_column
    )
    keys = Partitioning(tuple(read))
    column, *others = keys.columns
    if column.kind in MAY_SPELL and not others:
        column = spelt_as(column, (yield from ask(TrySpellings(column.name))))
    if others or not (column.time_spelling or column.kind in ("date", "timestamp")):
        untimed = [_with(c, time_column=None) for c in candidates]
        return (yield from by_keys(keys, folding.folds)), candidates if others else untimed

    def reading_so(setup: Setup) -> Setup:
        columns = (
            with_spelling(c, column.time_spelling) if c.name == column.name else c
            for c in setup.columns
        )
        return replace(setup, columns=tuple(columns))

    return (yield from by_clock(Clock.of(column), folding.folds)), [*map(reading_so, candidates)]


def _by_content(candidates: Sequence[Setup], key: ByHash, judging: Judging) -> Plan[Comparison]:
    plans: list[Plan[Any]] = [ask(CountDistinct(key)), _first_pass(candidates, key)]
    plans.append(weights_are_copies(candidates[0]))
    variety, known, is_grouped = yield from together(plans)
    weight = sum(part.class_counts.sum() for part in known[_LABELS].parts.values())
    rows = max(weight * is_grouped, variety.rows, 1)
    repeated = 1 - variety.distinct / rows if variety.rows else 0
    if repeated > COMMON and variety.fits_driver(len(key.columns)):
        distinct = yield from ask(CollectDistinct(key.columns, variety.rows))
        options = candidates[0].options
        dealt = deal(distinct, key, str(options.label), options.weight, is_grouped)
        if is_grouped:
            candidates = [_with(candidate, weight_kind="count") for candidate in candidates]
        known = dealt.source.run(_first_pass(candidates, dealt.key), dealt.target)
        plan = _compare(candidates, dealt.key, known, judging, "at random")
        result = dealt.source.run(plan, dealt.target)
        sizes = tuple(replace(size, rows=dealt.rows[int(size.name)]) for size in result.folds)
        outcome = (
            "each copy drew its own fold. If they are one record loaded twice, these figures are "
            "too good: remove the copies, or keep them together with --group-column."
        )
        result = replace(result, folds=sizes)
    else:
        result = yield from _compare(candidates, key, known, judging, "by a hash of each row")
        outcome = (
            "copies are in the same fold. If they are different cases, these figures may be too "
            "poor: add an id column, which tells them apart."
        )
    if repeated <= COMMON:
        return result
    notice = f"{repeated:.0%} of the rows repeat another, and {outcome}"
    return replace(result, notices=(notice, *result.notices))


def _with(setup: Setup, **options: Any) -> Setup:
    return replace(setup, options=replace(setup.options, **options))


def _first_pass(candidates: Sequence[Setup], key: Key) -> Plan[Measured]:
    """What each candidate will ask first, for each part. It also tells the parts and classes."""
    firsts = (request for candidate in candidates for request in next(candidate.plan()))
    requests: list[Request[Any]] = list(dict.fromkeys([_LABELS, *firsts]))
    return dict(zip(requests, (yield [Keyed(request, key) for request in requests]), strict=True))


def _compare(
    candidates: Sequence[Setup], key: Key, known: Measured, judging: Judging, method: str
) -> Plan[Comparison]:
    parts = {part: labels for part, labels in known[_LABELS].parts.items() if part is not None}
    labelled = [part for part, labels in parts.items() if labels.rows]
    if not labelled:
        raise BayesError(
            f'There are no rows with a fold and a label in "{candidates[0].options.label}". '
            "Check the input, --where and --partition."
        )
    total = merged(parts.values())
    positive = positive_class(judging.positive, total.classes, total.class_counts)
    costs = Costs.of(judging, total.classes)
    folds = folds_of(key, labelled, list(parts))

    if positive is not None:  # A fold's own rows might choose the other class.
        name = text(total.classes[positive])
        candidates = [_with(c, positive=name) for c in candidates]
    surveys = surveys_of(candidates[0].found, key, folds)
    folds = [fold for fold in folds if fold in surveys]
    pairs = [(replace(c, found=surveys[fold]), fold) for c in candidates for fold in folds]
    shares = {fold: entity_shares(candidates[0].found, key, folds, fold) for fold in folds}

    def train(setup: Setup, fold: Fold) -> Plan[Model]:
        plan = under(setup.found.ripe, setup.plan(total.classes))
        return under(Parts(key, fold.training), under(shares[fold][0], plan))

    def judge(model: Model, fold: Fold) -> Plan[Any]:
        plan = ask(AssessApart(model.for_scoring(), positive, costs))
        return under(Parts(key, (fold.held_out,)), under(shares[fold][1], plan))

    models = yield from sharing(together(starmap(train, pairs)), key, known, len(total.classes))
    assessments = yield from together(map(judge, models, cycle(folds)))

    sizes = tuple(
        FoldSize(fold.name, own.whole.rows, float(own.whole.confusion.sum()))
        for fold, own in zip(folds, assessments, strict=False)
    )
    scores = [metrics_of(assessment.whole, positive) for assessment in assessments]
    results = [
        _result(candidate.options, scores[i * len(folds) :][: len(folds)], sizes)
        for i, candidate in enumerate(candidates)
    ]
    results.sort(key=lambda result: (result.cost or 0, result.log_loss))
    baselines = [
        baseline_of(assessment.whole, positive, np.exp(model.log_prior))
        for assessment, model in zip(assessments[: len(folds)], models, strict=False)
    ]
    notices = (*candidates[0].found.notices, *_notices(known[_LABELS].parts, key, models))
    all_sums = [assessment.whole.cost_sums for assessment in assessments[: len(folds)]]
    if unknown := sum(cost_sums.unknown for cost_sums in all_sums if cost_sums):
        notices += (unknown_amounts(unknown),)
    return Comparison(
        **comparison.metrics_alone(results[0]),
        results=tuple(results),
        baseline=Metrics(**comparison.mean_of(baselines, sizes)),
        folds=sizes,
        method=method,
        classes=tuple(map(text, total.classes)),
        positive=None if positive is None else text(total.classes[positive]),
        notices=notices,
    )


def _result(options: Training, folds: Sequence[Metrics], sizes: Sequence[FoldSize]) -> Result:
    return Result(
        **comparison.mean_of(folds, sizes),
        classifier=options.classifier,
        smoothing=options.smoothing,
        smoothing_strength=options.smoothing_strength,
        spread=Metrics(**comparison.spread_of(folds)),
        folds=tuple(folds),
    )


def _notices(parts: Mapping[Any, Profile], key: Key, models: Sequence[Model]) -> tuple[str, ...]:
    # An option that one candidate ignores may be meant for another.
    notices = [
        notice.text
        for model in models
        for notice in model.noted
        if notice.kind in ("leak", "weights")
        or (notice.kind == "ignored" and all(notice in other.noted for other in models))
    ]
    if unlabelled := sum(labels.unlabelled for labels in parts.values()):
        notices.append(f"{unlabelled:,} rows had no label, and were not judged.")
    notices += _rare_classes([labels for part, labels in parts.items() if part is not None])
    if None in parts and parts[None].rows:
        lacked = "time" if isinstance(key, ByTime) else "fold"
        notices.append(f"{parts[None].rows:,} rows had no {lacked}, and were left out.")
    return tuple(dict.fromkeys(notices))


def _rare_classes(parts: Sequence[Profile]) -> list[str]:
    """A class within one fold is judged only by a model that has never seen it."""
    folds = Counter(value for part in parts for value in part.classes)
    if not (rare := [text(value) for value in sorted(folds) if folds[value] == 1]):
        return []
    named = listed(rare, 10, '"')
    return [
        f"Every row of the class {named} is in one fold, so no model is both trained and judged on "
        "it. Give it more rows, or join it to another class."
    ]
