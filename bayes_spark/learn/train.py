"""The plan of a training run: profile, encode, learn, assemble. An update runs it again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from bayes_spark.engine.classes import Classes, union
from bayes_spark.engine.plan import Plan, ask, merged, through, together
from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Bins, Categories, Feature
from bayes_spark.features.schema import Column
from bayes_spark.features.values import text
from bayes_spark.learn.assemble import assemble
from bayes_spark.learn.columns.encode import choose_feature, grow, why_unusable
from bayes_spark.learn.columns.free_text import find_free_text, suggest_text
from bayes_spark.learn.columns.leakage import leakage_warnings
from bayes_spark.learn.columns.profile import profile_by
from bayes_spark.learn.columns.roles import ignored_options, rounding_notices
from bayes_spark.learn.estimate.knowledge import Knowledge, from_model, from_pseudo_counts
from bayes_spark.learn.partitions import PartitionStatistics
from bayes_spark.learn.registry import SIDE_ROLES, learner, side_learner
from bayes_spark.learn.smoothing import SMALL_WEIGHT, small_weights, smoothing_for
from bayes_spark.learn.task import Kept, Task
from bayes_spark.learn.weighting.calibrate import calibrated
from bayes_spark.model.block import Block
from bayes_spark.model.model import Model
from bayes_spark.options.training import Training
from bayes_spark.stats.profile import Profile, ProfileColumns

_PROFILED = ("categorical", "numeric", "gaussian")


def train(
    options: Training,
    columns: tuple[Column, ...],
    label_type: pa.DataType | None,
    classes: Classes = (),
) -> Plan[Model]:
    """A new model. `classes` are listed in it even if no row has them."""
    knowledge = from_model(options, columns) if options.prior_model else None
    binned = {bins.column: bins for bins in knowledge.bins} if knowledge else {}
    numbers = [c.name for c in columns if c.role in ("numeric", "gaussian")]
    request = ProfileColumns(
        categorical=tuple(c.name for c in columns if c.role == "categorical"),
        numeric=tuple(name for name in numbers if name not in binned),
        binned=tuple(binned.values()),
        limit=2 * options.max_values,
    )
    partitions = PartitionStatistics(options.update_by)
    plan = _fit(options, columns, label_type, classes, request, partitions, knowledge, None)
    return through(plan, partitions.resolve)


def retrain(previous: Model, partitions: PartitionStatistics) -> Plan[Model]:
    """The model of the partitions that count, under the roles, bins and groups of `previous`."""
    features = [margin.feature for margin in previous.margins]
    request = ProfileColumns(
        categorical=tuple(f.column for f in features if isinstance(f, Categories)),
        binned=tuple(f for f in features if isinstance(f, Bins)),
        limit=2 * previous.options.max_values,
    )
    options, columns = previous.options, previous.settled["columns"]
    knowledge = previous.settled.get("knowledge")
    plan = _fit(
        options, columns, previous.labels.type, (), request, partitions, knowledge, previous
    )
    return through(plan, partitions.resolve)


def _fit(
    options: Training,
    columns: tuple[Column, ...],
    label_type: pa.DataType | None,
    classes: Classes,
    request: ProfileColumns,
    partitions: PartitionStatistics,
    knowledge: Knowledge | None,
    previous: Model | None,
) -> Plan[Model]:
    smoothing = smoothing_for(options)
    sides = {role: own for role in SIDE_ROLES if (own := [c for c in columns if c.role == role])}
    first_pass: list[Plan[Any]] = [profile_by(request, options.update_by)]
    first_pass.append(find_free_text(columns if previous is None else (), options))
    for role, own in sides.items():
        first_pass.append(ask(Kept(role, side_learner(role).survey(own, options))))
    parts, free_text, *side_profiles = yield from together(first_pass)

    partitions.record("profile", parts)
    profile = _total(partitions.parts("profile"), classes, options)
    if options.pseudo_counts and knowledge is None:
        knowledge = from_pseudo_counts(options, columns, profile.classes)
    profile = knowledge.added_to(profile) if knowledge else profile
    _check_classes(profile.classes, options)
    if previous is None:
        columns, features = _encode(columns, profile, options, knowledge)
        settled: dict[str, Any] = {"columns": columns, "features": _discrete(columns, features)}
        settled["suggestions"] = suggest_text(free_text, profile)
        settled |= {"knowledge": knowledge} if knowledge else {}
    else:
        features = [
            grow(m.feature, profile.columns[m.feature.column], options) for m in previous.margins
        ]
        settled = dict(previous.settled)
    if options.update_by:
        partitions.record(
            "profile", {key: part.restricted(features) for key, part in parts.items()}
        )

    discrete = tuple(f for f in features if f.column in settled["features"])
    task = Task(options, columns, profile, discrete, smoothing, settled=settled)
    task.notices.extend(ignored_options(options))
    task.notices.extend(rounding_notices(columns))
    task.notices.extend(leakage_warnings(profile, (f.column for f in features)))
    task.notices.extend(settled.get("suggestions", ()))
    blocks = yield from _learn(task, dict(zip(sides, side_profiles, strict=True)))
    return assemble(task, blocks, features, label_type, partitions)


def _learn(task: Task, profiles: Mapping[str, Any]) -> Plan[list[Block]]:
    """The blocks of the side roles, each from its profile, and then those of the classifier."""
    usable = {role: [c for c in task.columns if c.role == role] for role in profiles}
    side_blocks = yield from together(
        side_learner(role).learn(task, usable[role], profile)
        for role, profile in profiles.items()
        if usable[role]
    )
    task = replace(task, side_blocks=tuple(block for some in side_blocks for block in some))
    chosen = learner(task.options.classifier)
    blocks = [*(yield from chosen.learn(task))]
    blocks += [] if chosen.takes_side_blocks else task.side_blocks
    if task.to_rows * SMALL_WEIGHT > 1 and (task.side_blocks or not chosen.rescales_weights):
        task.notices.append(small_weights(task.options))
    if task.options.calibrate:
        return (yield from calibrated(task, blocks, train))
    return blocks


def _total(parts: Sequence[Profile], classes: Classes, options: Training) -> Profile:
    if not any(part.rows for part in parts):
        unlabelled = sum(part.unlabelled for part in parts)
        if unlabelled:
            raise BayesError(f'None of the {unlabelled:,} rows has a label in "{options.label}".')
        raise BayesError("There are no rows to train on. Check the input, --where and --partition.")
    profile = merged(parts)
    return profile.for_classes(union(profile.classes, classes))


def _check_classes(classes: Classes, options: Training) -> None:
    if options.label is not None and len(classes) < 2:
        raise BayesError(
            f'The label "{options.label}" has one class, "{text(classes[0])}", and a '
            "classifier needs two. Check --label, --where and --partition."
        )


def _encode(
    columns: Sequence[Column], profile: Profile, options: Training, knowledge: Knowledge | None
) -> tuple[tuple[Column, ...], list[Feature]]:
    decided, features = [], []
    known = knowledge.profile.columns if knowledge else {}
    known_bins = {bins.column: bins for bins in knowledge.bins} if knowledge else {}
    for column in columns:
        if column.role in _PROFILED:
            counts = profile.columns[column.name]
            if column.name in known_bins:
                features.append(grow(known_bins[column.name], counts, options))
            elif column.name not in known and (why := why_unusable(column, counts, options)):
                column = replace(column, role="left out", note=why)
            else:
                features.append(choose_feature(column, counts, options))
        decided.append(column)
    return tuple(decided), features


def _discrete(columns: Sequence[Column], features: Sequence[Feature]) -> tuple[str, ...]:
    roles = {column.name: column.role for column in columns}
    return tuple(f.column for f in features if f.size > 1 and roles[f.column] != "gaussian")
