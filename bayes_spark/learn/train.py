"""The plan of a training run: profile, encode, learn, assemble. An update runs it again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import pyarrow as pa

from bayes_spark.engine.classes import Classes, union
from bayes_spark.engine.keyed import ByColumns
from bayes_spark.engine.plan import Plan, ask, done, through, together
from bayes_spark.engine.transforms import Parts, under
from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Bins, Categories, Feature
from bayes_spark.features.keys import Partitioning
from bayes_spark.features.schema import Column
from bayes_spark.features.values import text
from bayes_spark.learn import unused
from bayes_spark.learn.assemble import assemble
from bayes_spark.learn.columns.encode import encode, given_bins, grow
from bayes_spark.learn.columns.free_text import find_free_text, suggest_text
from bayes_spark.learn.columns.idle import constants
from bayes_spark.learn.columns.leakage import leakage_warnings
from bayes_spark.learn.columns.meaning import (
    ReadAs,
    as_in,
    find_meanings,
    label_notices,
)
from bayes_spark.learn.columns.notes import column_notices
from bayes_spark.learn.columns.profile import profile_by
from bayes_spark.learn.columns.roles import ignored_options
from bayes_spark.learn.columns.time import with_time
from bayes_spark.learn.estimate.knowledge import from_model, from_pseudo_counts
from bayes_spark.learn.partitions import FINGERPRINT, PartitionStatistics
from bayes_spark.learn.registry import SIDE_ROLES, learner, side_learner
from bayes_spark.learn.row_weights import (
    InUnits,
    sum_weights,
)
from bayes_spark.learn.smoothing import smoothing_for
from bayes_spark.learn.task import Found, Kept, Task, told
from bayes_spark.learn.weighting.calibrate import calibrated
from bayes_spark.model.model import Model
from bayes_spark.model.notices import notices_of
from bayes_spark.model.priors import log_priors, positive_class
from bayes_spark.model.settled import Settled
from bayes_spark.options.training import Training
from bayes_spark.stats.fingerprint import TakeFingerprint
from bayes_spark.stats.profile import Profile, ProfileColumns

_SAMPLED = (
    'The weights in "{}" were taken as sampling weights, so each row is one observation. If each '
    "is a number of observed rows, give --weight-kind count."
)


def train(
    options: Training,
    columns: tuple[Column, ...],
    label_type: pa.DataType | None,
    classes: Classes = (),
    copies: float = 1.0,
) -> Plan[Model]:
    """A new model. `classes` are listed in it even if no row has them.

    So many rows are `copies` of one observation.
    """
    if options.weight_kind and not options.weight:
        raise BayesError("--weight-kind says what a weight means. Give --weight too.")
    smoothing_for(options)  # which refuses a bad choice before any row is read
    reading = None
    if isinstance(prior := cast(Any, options.prior_model), Model):
        columns = tuple(as_in(prior, column) for column in columns)
        reading = ReadAs(tuple(column for column in columns if column.notation))
    return under(reading, _train(options, Settled(columns, (), copies=copies), label_type, classes))


def _train(
    options: Training, settled: Settled, label_type: pa.DataType | None, classes: Classes
) -> Plan[Model]:
    """Where the profile shows that a column must be read otherwise, or that the weights need a
    unit, this starts again with that much `settled`."""
    columns, notices = settled.columns, settled.notices
    knowledge = from_model(options, columns) if options.prior_model else None
    binned = given_bins(columns, options, knowledge.bins if knowledge else ())
    numbers = [c.name for c in columns if c.role in ("numeric", "gaussian")]
    request = ProfileColumns(
        categorical=tuple(c.name for c in columns if c.role == "categorical"),
        numeric=tuple(name for name in numbers if name not in binned),
        binned=tuple(binned.values()),
        limit=2 * options.max_values,
    )
    partitions = PartitionStatistics(Partitioning.of(columns, options.update_by))
    plans: list[Plan[Any]] = [
        _profile(request, columns, options, partitions, classes),
        find_free_text(columns, options),
        sum_weights(options) if settled.weight_unit == 1 else done(None),
    ]
    (profile, sides), free_text, weights = yield from together(plans)
    if weights and not options.weight_kind:
        kind = weights.likely_kind(profile, len(partitions.arrived))
        options = replace(options, weight_kind=kind)
        notices += notices_of("weights", [_SAMPLED.format(options.weight)] * (kind == "sampling"))
    unit = settled.copies * (weights.unit if weights and options.weight_kind == "sampling" else 1)
    if settled.weight_unit == 1 != unit:
        settled = replace(settled, notices=notices, weight_unit=unit)
        return (yield from under(InUnits(unit), _train(options, settled, label_type, classes)))

    options, meanings = yield from find_meanings(columns, profile, options)
    columns = tuple(meaning.column for meaning in meanings)
    notices += tuple(meaning.notice for meaning in meanings if meaning.notice)
    prose = [c.name for c in columns if c.kind == "string" and c.name in free_text]
    notices += notices_of("column", suggest_text(prose, profile))
    if changed := tuple(meaning.column for meaning in meanings if meaning.recount):
        settled = replace(settled, columns=columns, notices=notices)
        return (yield from under(ReadAs(changed), _train(options, settled, label_type, classes)))

    columns, options = yield from with_time(columns, partitions.arrived, options)
    if options.pseudo_counts:
        knowledge = from_pseudo_counts(options, columns, profile.classes)
    profile = knowledge.added_to(profile) if knowledge else profile
    positive, known = _positive(profile, options), knowledge.profile.columns if knowledge else ()
    columns, features = encode(columns, profile, options, positive, binned, known)
    gaussian = {column.name for column in columns if column.role == "gaussian"}
    telling = [f for f in features if f.size > 1 or (options.update_by and type(f) is Categories)]
    notices += notices_of("column", label_notices(profile, options))
    settled = replace(
        settled,
        columns=columns,
        features=tuple(f.column for f in telling if f.column not in gaussian),
        notices=tuple(dict.fromkeys(notices)),
        knowledge=knowledge,
        constants=constants(columns, profile),
    )
    if isinstance(options.priors, Mapping):
        logs = log_priors(options.priors, profile.classes).tolist()
        settled = replace(settled, log_priors=dict(zip(profile.classes, logs, strict=True)))
    plan = _fit(options, settled, features, profile, positive, sides, label_type, partitions)
    return (yield from through(plan, partitions.resolve))


def retrain(previous: Model, partitions: PartitionStatistics) -> Plan[Model]:
    """The model of the partitions that count, under the roles, bins and groups of `previous`."""
    settled = previous.settled
    assert settled
    units = InUnits(settled.weight_unit)
    if settled.spell > settled.copies:
        first = Parts(ByColumns(previous.options.update_by), settled.first_keys)
        units = InUnits(settled.weight_unit, first, settled.spell / settled.copies)
    return under(None if units == InUnits(1) else units, _retrain(previous, settled, partitions))


def _retrain(previous: Model, settled: Settled, partitions: PartitionStatistics) -> Plan[Model]:
    options = previous.options
    features = [margin.feature for margin in previous.margins]
    request = ProfileColumns(
        categorical=tuple(f.column for f in features if isinstance(f, Categories)),
        binned=tuple(f for f in features if isinstance(f, Bins)),
        limit=2 * options.max_values,
    )
    profile, sides = yield from _profile(request, settled.columns, options, partitions)
    profile = settled.knowledge.added_to(profile) if settled.knowledge else profile
    positive = _positive(profile, options, previous.positive)
    grown = [grow(f, unused.admissible(previous, f, profile), options) for f in features]
    partitions.has_lost_values = any(
        isinstance(old, Categories) and not old.translate(new)[1:].all()
        for old, new in zip(features, grown, strict=True)
    )
    settled = replace(settled, choices=unused.regrouped(settled.choices, grown))
    plan = _fit(options, settled, grown, profile, positive, sides, previous.labels.type, partitions)
    updated = yield from through(plan, partitions.resolve)
    return previous if partitions.only_repeat(previous.history) else updated


def _profile(
    request: ProfileColumns,
    columns: Sequence[Column],
    options: Training,
    partitions: PartitionStatistics,
    classes: Classes = (),
) -> Plan[tuple[Profile, dict[str, Any]]]:
    """The first pass. It gives the profile of all partitions that count, and each side role's."""
    sides = {role: own for role in SIDE_ROLES if (own := [c for c in columns if c.role == role])}
    plans: list[Plan[Any]] = [profile_by(request, options.update_by)]
    plans += [ask(Kept(r, side_learner(r).profile(own, options))) for r, own in sides.items()]
    parts, *profiles = yield from through(together(plans), partitions.resolve)
    partitions.record("profile", parts)
    total = partitions.total("profile")
    check_rows(total, options)
    return total.for_classes(union(total.classes, classes)), dict(zip(sides, profiles, strict=True))


def check_rows(total: Profile | None, options: Training) -> None:
    if total and total.unlabelled and not total.rows:
        raise BayesError(f'None of the {total.unlabelled:,} rows has a label in "{options.label}".')
    if not (total and total.rows):
        raise BayesError("There are no rows to train on. Check the input, --where and --partition.")


def _fit(
    options: Training,
    settled: Settled,
    features: Sequence[Feature],
    profile: Profile,
    positive: int | None,
    sides: Mapping[str, Any],
    label_type: pa.DataType | None,
    partitions: PartitionStatistics,
) -> Plan[Model]:
    if options.update_by:
        partitions.change_new("profile", lambda part: part.restricted(features))
    discrete = tuple(f for f in features if f.column in settled.features)
    task = Task(options, settled, profile, discrete, smoothing_for(options), positive)
    found = told("ignored", *ignored_options(options))
    found += told("column", *column_notices(task.columns))
    found += told("leak", *leakage_warnings(profile, (f.column for f in features)))
    # A row of snapshots is the part of an observation that its weight says, and never a whole one.
    counted = replace(options, weight_kind="count") if settled.copies > 1 else options
    plans: list[Plan[Any]] = [_learn(replace(task, options=counted), sides)]
    if options.update_by and learner(options.classifier).learns_in_order:
        read = [c.name for c in task.columns if c.role not in ("label", "weight", "left out")]
        names = dict.fromkeys([*read, *filter(None, [options.time_column])])
        plans.append(ask(Kept(FINGERPRINT, TakeFingerprint(tuple(names)))))
    found += Found(notices=settled.notices) + (yield from together(plans))[0]
    if is_first := settled.closed is None:
        used = {name for block in found.blocks for name in block.columns}
        task, features = unused.after_training(task, features, used, partitions)
        if options.update_by:
            found = replace(found, choices=unused.regrouped(found.choices, features))
    for role, total in sides.items():
        if options.update_by and (as_stored := side_learner(role).as_stored):
            partitions.revise(role, as_stored(task, total))
    return assemble(task, found, features, label_type, partitions.history(afresh=is_first))


def _learn(task: Task, profiles: Mapping[str, Any]) -> Plan[Found]:
    """The side roles, each from its profile, and then the classifier."""
    usable = {role: [c for c in task.columns if c.role == role] for role in profiles}
    sides = yield from together(
        side_learner(role).learn(task, usable[role], profile)
        for role, profile in profiles.items()
        if usable[role]
    )
    found = sum(sides, Found())
    task = replace(task, side_blocks=tuple(found.blocks))
    chosen = learner(task.options.classifier)
    found = replace(found, blocks=()) + (yield from chosen.learn(task))
    found += Found(() if chosen.is_discriminative else task.side_blocks)
    if task.options.calibrate:
        return replace(found, blocks=()) + (yield from calibrated(task, found.blocks, train))
    return found


def _positive(profile: Profile, options: Training, kept: Any = None) -> int | None:
    """The index of the positive class, once the classes are checked. An update has `kept` one."""
    classes = profile.classes
    if options.label is not None and len(classes) < 2:
        raise BayesError(
            f'The label "{options.label}" has one class, "{text(classes[0])}", and a '
            "classifier needs two. Check --label, --where and --partition."
        )
    if (options.monotone or options.scorecard) and len(classes) != 2:
        named = "--scorecard" if options.scorecard else "--monotone"
        raise BayesError(
            f'{named} needs two classes, and the label "{options.label}" has {len(classes)}. '
            f"Group its values into two, or leave {named} out."
        )
    if kept is None:
        return positive_class(options.positive, classes, profile.class_counts)
    if kept not in classes:
        raise BayesError(
            f'The positive class, "{text(kept)}", would have no rows left in the model, so nothing '
            "was changed. Keep more partitions, or train again."
        )
    return classes.index(kept)
