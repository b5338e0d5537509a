"""Champion against challenger."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bayes_spark.api.evaluate import check_flags, entity_of, expected_kinds, judged_target, label_of
from bayes_spark.api.history import open_for_each
from bayes_spark.api.models import Address, as_model, open_store
from bayes_spark.api.ripeness import Ripeness, time_kinds
from bayes_spark.engine.plan import Plan, together
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import NUMBERS, Kind
from bayes_spark.model.blocks.network import through_blanket
from bayes_spark.model.model import Model, hints_for
from bayes_spark.options.declare import build_all, names, takes
from bayes_spark.options.evaluating import Comparing
from bayes_spark.options.reading import Reading
from bayes_spark.spark.failures import plain_errors
from bayes_spark.storage.store import Store
from bayes_spark.validation.contest import Contest, hold_contest
from bayes_spark.validation.entrants import Entrant, ModelEntrant, ScoreColumn
from bayes_spark.validation.promotion import learned_rows, promotion_faults


@takes(Comparing, Reading)
def compare(models: str | Sequence[Model | Address], data: Any, **options: Any) -> Contest:
    """Score several models on the same labelled rows in one pass, and say if one is the best.

    The result's `winner` is the version, or the one of `score_columns`, whose log loss is below
    every other's beyond noise, or None. With `promote`, the models are versions at one address,
    and one that wins becomes current.
    """
    comparing, reading = build_all([Comparing, Reading], options)
    given = names(models) if isinstance(models, str) else models
    given = given if isinstance(given, Sequence) else [given]
    if not given or len(given) + len(comparing.score_columns) < 2:
        raise BayesError(
            "Give --models two or more, such as M,M@latest, or one and --score-columns. "
            "`evaluate` measures one."
        )
    store = _shared_store(given) if comparing.promote else None
    loaded = list({model.version: model for model in map(as_model, given)}.values())
    _check_labels(loaded, comparing)
    first, label = loaded[0], label_of(loaded[0], comparing)
    positives = _positive_in_each(loaded, comparing.positive)
    check_flags(first, comparing, positives[0])
    if comparing.score_columns and any({*m.classes} != {*first.classes[:2]} for m in loaded):
        raise BayesError("--score-columns gives one probability, so the models need two classes.")
    scores: dict[str, Kind] = dict.fromkeys(comparing.score_columns, "float")
    wanted = scores | expected_kinds(first, comparing)
    every = [hints_for(m, wanted | time_kinds(m) | m.features) for m in reversed(loaded)]
    hints = replace(
        every[-1],
        expected={name: kind for one in every for name, kind in (one.expected or {}).items()},
        values={name: values for one in every for name, values in one.values.items()},
        notations={name: own for one in every for name, own in one.notations.items()},
    )
    with open_for_each(loaded, data, reading, hints) as (opened, bindings):
        columns = opened.schema.names_of(comparing.score_columns, "--score-columns", NUMBERS)
        entrants: list[Entrant] = [
            ScoreColumn(name, first.classes, positives[0] or 0) for name in dict.fromkeys(columns)
        ]
        entrants += [
            ModelEntrant(through_blanket(m.for_scoring(comparing.priors)), binding, index)
            for m, binding, index in zip(loaded, bindings, positives, strict=True)
        ]
        entity = entity_of(loaded, comparing, opened.schema)
        others = [*filter(None, [entity]), *(n for entrant in entrants for n in entrant.columns)]
        target, notices = judged_target(first, comparing, opened.schema, loaded, others)
        ripeness = Ripeness.of(loaded, data, reading, comparing)
        target = ripeness.bound(target, opened.schema)
        plans: list[Plan[Any]] = [
            hold_contest(entrants, next(iter(label)), comparing.threshold, comparing.top, entity)
        ]
        plans += [learned_rows(model, target.binding, opened.origin) for model in loaded]
        (result, *learned), young = opened.run(ripeness.judging(together(plans), target), target)
    notices += young + (learned := [notice for some in learned for notice in some])
    if store:
        comparing.guard(("learned-rows", notice.removeprefix("Warning: ")) for notice in learned)
    if len(entrants) == 1:
        notices.append(f"Every model given is version {first.version}, so none can win.")
    result = replace(result, notices=(*result.notices, *notices), input=opened.origin)
    with plain_errors():
        winner = next((model for model in loaded if model.version == result.winner), None)
        if store and winner and winner.version != (current := store.versions().current):
            comparing.guard(promotion_faults(store.load(), winner) if current else ())
            store.promote(winner.version)
            return replace(result, promoted=True)
    return result


def _positive_in_each(models: Sequence[Model], named: Any) -> list[int | None]:
    """Areas can be compared only for one class: the first model's, if all have it."""
    positive = models[0].positive if named is None else named
    if named is None and not all(positive in model.classes for model in models):
        return [None] * len(models)
    return [model.positive_index(positive) for model in models]


def _check_labels(models: Sequence[Model], options: Comparing) -> None:
    labels = [label_of(model, options) for model in models]
    if not all(labels):
        raise BayesError("A model without a label cannot be compared here. Use `evaluate` on each.")
    if any(label != labels[0] for label in labels):
        found = ", ".join(f'"{name}" ({kind})' for label in labels for name, kind in label.items())
        raise BayesError(
            f"The models predict {found}. Compare models of one label; if only its name differs, "
            "give the input's with --label."
        )


def _shared_store(models: Sequence[Model | Address]) -> Store:
    with plain_errors():
        stores = [open_store(m)[0] for m in models if isinstance(m, str | os.PathLike)]
    if len(stores) < len(models) or len({store.folder.uri for store in stores}) > 1:
        raise BayesError(
            "--promote needs the models as versions at one address, such as M,M@latest. "
            "Store the challenger there with --no-promote."
        )
    return stores[0]
