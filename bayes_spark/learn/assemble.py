"""Makes a model of what a learner returned."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import Classes
from bayes_spark.explanations import model as public
from bayes_spark.features.encoding import Categories, Feature
from bayes_spark.features.schema import Column, exact_kind, kind_of
from bayes_spark.features.spellings import twins_in
from bayes_spark.features.values import TYPES, text
from bayes_spark.learn.registry import learner
from bayes_spark.learn.smoothing import normalised
from bayes_spark.learn.task import Found, Task, told
from bayes_spark.learn.unused import is_candidate
from bayes_spark.model.blocks.network import NetworkBlock
from bayes_spark.model.history import Partition
from bayes_spark.model.model import Margin, Model, with_offset
from bayes_spark.model.notices import quoting
from bayes_spark.model.points import to_whole_points
from bayes_spark.model.priors import log_priors


def assemble(
    task: Task,
    found: Found,
    features: Sequence[Feature],
    label_type: pa.DataType | None,
    history: tuple[Partition, ...],
) -> Model:
    options, profile = task.options, task.profile
    if options.priors is None:
        log_prior = _learned_log_prior(task, found)
    elif isinstance(options.priors, str):
        log_prior = log_priors(options.priors, task.classes)
    else:
        log_prior, changes = _stated_log_prior(task)
        found += changes
    if isinstance(prior_model := cast(Any, options.prior_model), Model):
        options = replace(options, prior_model=prior_model.version)
    read = {name for block in found.blocks for name in block.columns}
    if not read:
        found += told(
            "finding", "No column says anything about the label: every row gets the prior."
        )
    known = {f.column: f.values for f in features if isinstance(f, Categories)}
    known |= {options.label: pa.array(task.classes)} if options.label else {}
    for name, (one, other, *_) in twins_in(known):
        such = f', such as "{one}" and "{other}"'
        said = f'Column "{name}" has values that look like spellings of one{such}.'
        found += Found(notices=[quoting(f"{said} They are learned as different values.", such, "")])
    stated = {feature.column: feature for feature in found.stated}
    features = [stated.get(feature.column, feature) for feature in features]
    unit = task.settled.weight_unit
    margins = [
        Margin(f, profile.margin(f) * unit, float(profile.columns[f.column].missing.sum()) * unit)
        for f in features
    ]
    if options.scorecard and task.positive is not None:
        found += Found(offset=to_whole_points(log_prior + found.offset, task.positive))
    offset = tuple(np.ravel(found.offset).tolist()) if np.any(found.offset) else ()
    settled = replace(task.settled, choices=task.choices | found.choices)
    return public.Model(
        options=options,
        columns=tuple(_as_used(column, read, task) for column in task.columns),
        classes=task.classes,
        labels=_labels(task.classes, label_type),
        class_counts=profile.class_counts * unit,
        rows=profile.rows,
        unlabelled=profile.unlabelled,
        log_prior=with_offset(log_prior, offset),
        offset=offset,
        blocks=tuple(found.blocks),
        margins=tuple(margins),
        positive=None if task.positive is None else task.classes[task.positive],
        settled=settled if options.update_by else None,
        noted=tuple(dict.fromkeys(found.notices)),
        history=history,
    ).sealed()


def _learned_log_prior(task: Task, found: Found) -> np.ndarray:
    for block in found.blocks:
        if isinstance(block, NetworkBlock):
            return block.log_base
    counts = task.profile.class_counts + found.imputed
    if learner(task.options.classifier).is_discriminative:
        counts = counts * task.to_rows
    with np.errstate(divide="ignore"):
        return np.log(task.smoothing.prior(counts))


def _stated_log_prior(task: Task) -> tuple[np.ndarray, Found]:
    """On an update a new class has its share of the rows, and the stated ones divide the rest."""
    stated = task.settled.log_priors or {}
    if stated.keys() == set(task.classes):
        return np.array([stated[value] for value in task.classes]), Found()
    shares = normalised(task.profile.class_counts)
    is_stated = np.array([value in stated for value in task.classes])
    given = np.exp([stated[value] for value in task.classes if value in stated])
    shares[is_stated] = normalised(given) * shares[is_stated].sum()
    changes = [f'"{text(value)}" has no rows now' for value in stated if value not in task.classes]
    changes += [
        f'"{text(value)}" is new and has its share of the rows, {share:.3g}'
        for value, share in zip(task.classes, shares, strict=True)
        if value not in stated
    ]
    return np.log(shares), told(
        "retrain",
        f"The classes differ from those of --priors: {'; '.join(changes)}. The stated priors keep "
        "their ratios. To state others, give --priors when you score, or train again.",
    )


def _as_used(column: Column, read: set[str], task: Task) -> Column:
    if column.name in read or column.role in ("label", "weight", "left out"):
        return column
    has_no_bins = column.role == "numeric" and column.name not in task.settled.features
    why = "no cut separates the classes" if has_no_bins else "the classifier did not select it"
    if not has_no_bins and is_candidate(column.name, task):
        why = "not selected yet, so counted for updates alone"
    return replace(column, role="left out", note=why)


def _labels(classes: Classes, label_type: pa.DataType | None) -> pa.Array:
    """The classes in the label's own type, or in a wider one if a new class needs it."""
    if label_type is None:
        return pa.array(classes)
    kind = kind_of(label_type)
    is_whole_decimal = kind != exact_kind(label_type)
    labels = pa.array(classes, pa.decimal128(38) if is_whole_decimal else TYPES[kind])
    if pa.types.is_dictionary(label_type):
        label_type = label_type.value_type
    if kind == "timestamp":
        label_type = pa.timestamp("us", label_type.tz and "UTC")
    try:
        keeps_type = kind != "string" and not pa.types.is_unsigned_integer(label_type)
        return labels.cast(label_type) if keeps_type else labels
    except pa.ArrowInvalid:
        return labels
