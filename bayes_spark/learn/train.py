"""The plan of a training run: profile, encode, learn, assemble. An update runs it again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import pyarrow as pa

from bayes_spark.engine.classes import Classes, union
from bayes_spark.engine.plan import Plan, ask, done, merged, through, together
from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Bins, Categories, Feature
from bayes_spark.features.keys import Partitioning
from bayes_spark.features.schema import Column
from bayes_spark.features.values import text
from bayes_spark.learn import unused
from bayes_spark.learn.assemble import assemble
from bayes_spark.learn.columns.constraints import check_monotone, given_bins
from bayes_spark.learn.columns.encode import choose_feature, grow, why_unusable
from bayes_spark.learn.columns.free_text import find_free_text, suggest_text
from bayes_spark.learn.columns.idle import constants
from bayes_spark.learn.columns.leakage import leakage_warnings
from bayes_spark.learn.columns.meaning import Meaning, as_in, find_meanings, label_notices, reading
from bayes_spark.learn.columns.profile import Profiles, profile_by
from bayes_spark.learn.columns.roles import PROFILED, column_notices, ignored_options
from bayes_spark.learn.columns.time import with_time
from bayes_spark.learn.estimate.knowledge import Knowledge, from_model, from_pseudo_counts
from bayes_spark.learn.partitions import FINGERPRINT, PartitionStatistics
from bayes_spark.learn.registry import SIDE_ROLES, learner, side_learner
from bayes_spark.learn.row_weights import Later, SumWeights, Weights, in_units, inferred_notices
from bayes_spark.learn.smoothing import smoothing_for
from bayes_spark.learn.task import Found, Kept, Task, told
from bayes_spark.learn.weighting.calibrate import calibrated
from bayes_spark.model.model import Model
from bayes_spark.model.notices import Notice, notices_of
from bayes_spark.model.priors import log_priors, positive_class
from bayes_spark.model.settled import Settled
from bayes_spark.options.training import Training
from bayes_spark.stats.fingerprint import TakeFingerprint
from bayes_spark.stats.profile import Profile, ProfileColumns


@dataclass(frozen=True)
class FirstPass:
    """The profile of each partition, the columns of sentences, the weights, and the side roles."""

    parts: Profiles
    free_text: list[str]
    weights: Weights | None
    sides: dict[str, Any]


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
    if isinstance(prior := cast(Any, options.prior_model), Model):
        columns = tuple(as_in(prior, column) for column in columns)
        read = [column for column in columns if column.notation]
        return reading(read, _train(options, columns, label_type, classes, (), copies=copies))
    return _train(options, columns, label_type, classes, (), copies=copies)


def _train(
    options: Training,
    columns: tuple[Column, ...],
    label_type: pa.DataType | None,
    classes: Classes,
    notices: tuple[Notice, ...],
    unit: float | None = None,
    copies: float = 1.0,
) -> Plan[Model]:
    """Where the profile shows that a column must be read otherwise, this starts again.

    So it does for sampling weights and `copies`, which from then on arrive divided by `unit`.
    """
    knowledge = from_model(options, columns) if options.prior_model else None
    binned = given_bins(
        columns, options, {b.column: b for b in knowledge.bins} if knowledge else {}
    )
    numbers = [c.name for c in columns if c.role in ("numeric", "gaussian")]
    request = ProfileColumns(
        categorical=tuple(c.name for c in columns if c.role == "categorical"),
        numeric=tuple(name for name in numbers if name not in binned),
        binned=tuple(binned.values()),
        limit=2 * options.max_values,
    )
    partitions = PartitionStatistics(Partitioning.of(columns, options.update_by))
    first = yield from through(
        _first_pass(request, columns, options, True, weighs=unit is None), partitions.resolve
    )
    partitions.record("profile", first.parts)
    profile = _total(partitions.parts("profile"), classes, options)
    if first.weights and not options.weight_kind:
        options = replace(options, weight_kind=first.weights.likely_kind(profile, len(first.parts)))
        notices += inferred_notices(options)
    own = first.weights.unit if first.weights and options.weight_kind == "sampling" else 1.0
    if unit is None and own * copies != 1:
        again = _train(options, columns, label_type, classes, notices, own * copies, copies)
        return (yield from in_units(own * copies, again))

    options, meanings = yield from _interpret(columns, profile, options)
    columns = tuple(meaning.column for meaning in meanings)
    notices += tuple(meaning.notice for meaning in meanings if meaning.notice)
    texts = {column.name for column in columns if column.kind == "string"}
    notices += notices_of(
        "column", suggest_text([n for n in first.free_text if n in texts], profile)
    )
    if changed := [meaning.column for meaning in meanings if meaning.recount]:
        again = _train(options, columns, label_type, classes, notices, unit, copies)
        return (yield from reading(changed, again))

    columns, options = yield from with_time(columns, list(first.parts), options)
    if options.pseudo_counts and knowledge is None:
        knowledge = from_pseudo_counts(options, columns, profile.classes)
    profile = knowledge.added_to(profile) if knowledge else profile
    positive = _positive(profile, options)
    columns, features = _encode(columns, profile, options, knowledge, binned, positive)
    said = tuple(dict.fromkeys(notices + notices_of("column", label_notices(profile, options))))
    settled = Settled(
        columns,
        _discrete(columns, features),
        said,
        knowledge,
        weight_unit=unit or 1.0,
        copies=copies,
        constants=constants(columns, profile),
    )
    if isinstance(options.priors, Mapping):
        logs = log_priors(options.priors, profile.classes).tolist()
        settled = replace(settled, log_priors=dict(zip(profile.classes, logs, strict=True)))
    plan = _fit(options, settled, features, profile, positive, first, label_type, partitions)
    return (yield from through(plan, partitions.resolve))


def retrain(previous: Model, partitions: PartitionStatistics) -> Plan[Model]:
    """The model of the partitions that count, under the roles, bins and groups of `previous`."""
    settled = previous.settled
    assert settled
    later = Later(previous.options.update_by, settled.first_keys, settled.spell / settled.copies)
    plan = _retrain(previous, settled, partitions)
    return in_units(settled.weight_unit, plan, later if later.factor > 1 else None)


def _retrain(previous: Model, settled: Settled, partitions: PartitionStatistics) -> Plan[Model]:
    options = previous.options
    features = [margin.feature for margin in previous.margins]
    request = ProfileColumns(
        categorical=tuple(f.column for f in features if isinstance(f, Categories)),
        binned=tuple(f for f in features if isinstance(f, Bins)),
        limit=2 * options.max_values,
    )
    first = yield from through(
        _first_pass(request, settled.columns, options, False), partitions.resolve
    )
    partitions.record("profile", first.parts)
    profile = _total(partitions.parts("profile"), (), options)
    profile = settled.knowledge.added_to(profile) if settled.knowledge else profile
    positive = _positive(profile, options, previous.positive)
    grown = [grow(f, unused.admissible(previous, f, profile), options) for f in features]
    partitions.has_lost_values = any(
        isinstance(old, Categories) and not old.translate(new)[1:].all()
        for old, new in zip(features, grown, strict=True)
    )
    settled = replace(settled, choices=unused.regrouped(settled.choices, grown))
    label_type = previous.labels.type
    plan = _fit(options, settled, grown, profile, positive, first, label_type, partitions)
    updated = yield from through(plan, partitions.resolve)
    return previous if partitions.only_repeat(previous.history) else updated


def _first_pass(
    request: ProfileColumns,
    columns: Sequence[Column],
    options: Training,
    is_new: bool,
    weighs: bool = False,
) -> Plan[FirstPass]:
    smoothing_for(options)  # which refuses a bad choice before any row is read
    sides = {role: own for role in SIDE_ROLES if (own := [c for c in columns if c.role == role])}
    plans: list[Plan[Any]] = [profile_by(request, options.update_by)]
    plans.append(find_free_text(columns if is_new else (), options))
    may_be_sampling = weighs and options.weight and options.weight_kind != "count"
    plans.append(ask(SumWeights()) if may_be_sampling else done(None))
    for role, own in sides.items():
        plans.append(ask(Kept(role, side_learner(role).profile(own, options))))
    parts, free_text, weights, *profiles = yield from together(plans)
    return FirstPass(parts, free_text, weights, dict(zip(sides, profiles, strict=True)))


def _interpret(
    columns: Sequence[Column], profile: Profile, options: Training
) -> Plan[tuple[Training, list[Meaning]]]:
    """What the columns mean, and the options with what follows from that."""
    meanings = yield from find_meanings(columns, profile, options)
    columns = [meaning.column for meaning in meanings]
    # That such a column has no value says something, which summing it out would lose.
    telling = [
        c.name for c in columns if c.notation and (c.notation.presence or c.notation.lenient)
    ]
    return replace(options, missing=dict.fromkeys(telling, "value") | options.missing), meanings


def _fit(
    options: Training,
    settled: Settled,
    features: Sequence[Feature],
    profile: Profile,
    positive: int | None,
    first: FirstPass,
    label_type: pa.DataType | None,
    partitions: PartitionStatistics,
) -> Plan[Model]:
    if options.update_by:
        kept = {key: part.restricted(features) for key, part in first.parts.items()}
        partitions.record("profile", kept)
    discrete = tuple(f for f in features if f.column in settled.features)
    task = Task(options, settled, profile, discrete, smoothing_for(options), positive)
    found = told("ignored", *ignored_options(options))
    found += told("column", *column_notices(task.columns))
    found += told("leak", *leakage_warnings(profile, (f.column for f in features)))
    # A row of snapshots is the part of an observation that its weight says, and never a whole one.
    counted = replace(options, weight_kind="count") if settled.copies > 1 else options
    plans: list[Plan[Any]] = [_learn(replace(task, options=counted), first.sides)]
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
    for role, total in first.sides.items():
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
    found += Found(() if chosen.takes_side_blocks else task.side_blocks)
    if task.options.calibrate:
        return replace(found, blocks=()) + (yield from calibrated(task, found.blocks, train))
    return found


def _total(parts: Sequence[Profile], classes: Classes, options: Training) -> Profile:
    if not any(part.rows for part in parts):
        unlabelled = sum(part.unlabelled for part in parts)
        if unlabelled:
            raise BayesError(f'None of the {unlabelled:,} rows has a label in "{options.label}".')
        raise BayesError("There are no rows to train on. Check the input, --where and --partition.")
    profile = merged(parts)
    return profile.for_classes(union(profile.classes, classes))


def _positive(profile: Profile, options: Training, kept: Any = None) -> int | None:
    """The index of the positive class, once the classes are checked. An update has `kept` one."""
    classes = profile.classes
    if options.label is not None and len(classes) < 2:
        raise BayesError(
            f'The label "{options.label}" has one class, "{text(classes[0])}", and a '
            "classifier needs two. Check --label, --where and --partition."
        )
    check_monotone(classes, options)
    if kept is None:
        return positive_class(options.positive, classes, profile.class_counts)
    if kept not in classes:
        raise BayesError(
            f'The positive class, "{text(kept)}", would have no rows left in the model, so nothing '
            "was changed. Keep more partitions, or train again."
        )
    return classes.index(kept)


def _encode(
    columns: Sequence[Column],
    profile: Profile,
    options: Training,
    knowledge: Knowledge | None,
    known_bins: Mapping[str, Bins],
    positive: int | None,
) -> tuple[tuple[Column, ...], list[Feature]]:
    decided, features = [], []
    known = knowledge.profile.columns if knowledge else {}
    for column in columns:
        if column.role in PROFILED:
            counts = profile.columns[column.name]
            if column.name in known_bins:
                features.append(grow(known_bins[column.name], counts, options))
            elif column.name not in known and (why := why_unusable(column, counts, options)):
                column = replace(column, role="left out", note=why)
            else:
                features.append(choose_feature(column, counts, options, positive))
        decided.append(replace(column, provisional=False))
    return tuple(decided), features


def _discrete(columns: Sequence[Column], features: Sequence[Feature]) -> tuple[str, ...]:
    roles = {column.name: column.role for column in columns}
    return tuple(f.column for f in features if f.size > 1 and roles[f.column] != "gaussian")
