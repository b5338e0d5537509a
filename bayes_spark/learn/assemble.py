"""Makes a model of what a learner returned."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import Classes
from bayes_spark.features.encoding import Feature
from bayes_spark.features.schema import Column, exact_kind, kind_of
from bayes_spark.features.spellings import twin_notices
from bayes_spark.features.values import TYPES, text
from bayes_spark.learn.partitions import PartitionStatistics
from bayes_spark.learn.registry import learner
from bayes_spark.learn.smoothing import normalised
from bayes_spark.learn.task import Task
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.network import NetworkBlock
from bayes_spark.model.model import Margin, Model, with_offset
from bayes_spark.model.priors import log_priors


def assemble(
    task: Task,
    blocks: Sequence[Block],
    features: Sequence[Feature],
    label_type: pa.DataType | None,
    partitions: PartitionStatistics,
) -> Model:
    options, profile = task.options, task.profile
    if options.priors is None:
        log_prior = _learned_log_prior(task, blocks)
    elif isinstance(options.priors, str):
        log_prior = log_priors(options.priors, task.classes)
    else:
        log_prior = _stated_log_prior(task, options.priors)
    if isinstance(prior_model := cast(Any, options.prior_model), Model):
        options = replace(options, prior_model=prior_model.version)
    read = {name for block in blocks for name in block.columns}
    if not read:
        task.notices.append("No column says anything about the label: every row gets the prior.")
    task.notices.extend(twin_notices(features, options.label, task.classes))
    features = [task.stated.get(feature.column, feature) for feature in features]
    margins = [
        Margin(f, profile.margin(f), float(profile.columns[f.column].missing.sum()))
        for f in features
    ]
    return Model(
        options=options,
        columns=tuple(_as_used(column, read, task) for column in task.columns),
        classes=task.classes,
        labels=_labels(task.classes, label_type),
        class_counts=profile.class_counts,
        rows=profile.rows,
        unlabelled=profile.unlabelled,
        log_prior=with_offset(log_prior, task.offset),
        offset=tuple(task.offset),
        blocks=tuple(blocks),
        margins=tuple(margins),
        settled=task.settled if options.update_by else {},
        notices=tuple(dict.fromkeys(task.notices)),
        history=partitions.history(),
    ).sealed()


def _learned_log_prior(task: Task, blocks: Sequence[Block]) -> np.ndarray:
    for block in blocks:
        if isinstance(block, NetworkBlock):
            return block.log_base
    counts = sum(task.imputed, task.profile.class_counts)
    if learner(task.options.classifier).rescales_weights:
        counts = counts * task.to_rows
    with np.errstate(divide="ignore"):
        return np.log(task.smoothing.prior(counts))


def _stated_log_prior(task: Task, priors: Mapping[Any, float]) -> np.ndarray:
    """On an update a new class has its share of the rows, and the stated ones divide the rest."""
    if "log_priors" not in task.settled:
        logs = log_priors(priors, task.classes).tolist()
        task.settled["log_priors"] = dict(zip(task.classes, logs, strict=True))
    stated = task.settled["log_priors"]
    if stated.keys() == set(task.classes):
        return np.array([stated[value] for value in task.classes])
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
    task.notices.append(
        f"The classes differ from those of --priors: {'; '.join(changes)}. The stated priors keep "
        "their ratios. To state others, give --priors when you score, or train again."
    )
    return np.log(shares)


def _as_used(column: Column, read: set[str], task: Task) -> Column:
    if column.name in read or column.role in ("label", "weight", "left out"):
        return column
    has_no_bins = column.role == "numeric" and column.name not in task.settled["features"]
    why = "no cut separates the classes" if has_no_bins else "the classifier did not select it"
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
