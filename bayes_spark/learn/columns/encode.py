"""Chooses each column's vocabulary or bins from its profile, or a reason to leave it out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.cuts import mdl_splits, quantile_splits
from bayes_spark.features.encoding import Bins, Categories, Feature
from bayes_spark.features.schema import Column
from bayes_spark.features.values import python_values
from bayes_spark.learn.columns.classing import coarse_cuts, way_of
from bayes_spark.learn.columns.notes import CONSTANT, EMPTY
from bayes_spark.learn.columns.roles import PROFILED, is_named
from bayes_spark.learn.registry import learner
from bayes_spark.limits import MAX_OWN_GROUPS
from bayes_spark.options.training import Training
from bayes_spark.stats.histogram import Histogram
from bayes_spark.stats.profile import Profile
from bayes_spark.stats.value_counts import ValueCounts


def missing_policy(column: str, options: Training) -> str:
    default = options.missing.get("*") or learner(options.classifier).missing
    return options.missing.get(column, default)


def given_bins(
    columns: Sequence[Column], options: Training, prior: Sequence[Bins]
) -> dict[str, Bins]:
    """The bins of --cuts and of a prior model. Text gets its own once it is read as numbers."""
    given = {bins.column: bins for bins in prior}
    for column in (c for c in columns if c.name in options.cuts and c.role == "numeric"):
        bins = Bins(column.name, tuple(options.cuts[column.name]), column.kind)
        if given.setdefault(column.name, bins).cuts != bins.cuts:
            raise BayesError(
                f'--prior-model has other bins for "{column.name}" than --cuts. Give one of them.'
            )
    return given


def encode(
    columns: Sequence[Column],
    profile: Profile,
    options: Training,
    positive: int | None,
    binned: Mapping[str, Bins],
    known: Collection[str],
) -> tuple[tuple[Column, ...], list[Feature]]:
    """The columns with their final roles, and their features. Those `known` beforehand all stay."""
    decided, features = [], []
    for column in columns:
        if column.role in PROFILED:
            counts = profile.columns[column.name]
            if column.name in binned:
                features.append(grow(binned[column.name], counts, options))
            elif column.name not in known and (why := _why_unusable(column, counts, options)):
                column = replace(column, role="left out", note=why)
            else:
                features.append(_choose_feature(column, counts, options, positive))
        decided.append(replace(column, provisional=False))
    constant = [c.name for c in decided if c.note == CONSTANT and c.kind in ("string", "boolean")]
    if options.update_by and constant and not features and not known:
        # The model has nothing else, and an update can learn the values that are still to come.
        return encode(columns, profile, options, positive, binned, constant)
    return tuple(decided), features


def _why_unusable(column: Column, profile: ValueCounts | Histogram, options: Training) -> str:
    """The reason that the column cannot say anything about new rows, if there is one."""
    values = profile.counts.shape[1]
    if not profile.rows:
        return EMPTY
    if not values:
        return "a unique id, or nearly: no value is common enough to learn from"
    if options.network and is_named(column.name, options):
        return ""  # the network needs its variable, whatever these rows hold
    if values == 1 and not _has_missing_value(column.name, profile, options):
        return CONSTANT
    return ""


def _choose_feature(
    column: Column, profile: ValueCounts | Histogram, options: Training, positive: int | None
) -> Feature:
    if isinstance(profile, ValueCounts):
        if column.kind in ("date", "timestamp"):
            python_values(profile.values, column.name)
        return grow(Categories(column.name, profile.values[:0], 0), profile, options)
    missing_is_value = _has_missing_value(column.name, profile, options)
    if options.scorecard:
        cuts = coarse_cuts(column, profile, options, way_of(column.name, options, positive))
        return Bins(column.name, cuts, column.kind, missing_is_value)
    method = options.bins or learner(options.classifier).bins
    if method == "mdl" and options.label is not None and column.role == "numeric":
        splits = mdl_splits(profile.counts, options.max_bins or 32)
    else:
        splits = quantile_splits(profile.counts, options.max_bins or 10)
    return Bins(column.name, profile.cuts(splits), column.kind, missing_is_value)


def grow(old: Feature, profile: ValueCounts | Histogram, options: Training) -> Feature:
    """The feature for these counts. Bins and old groups stay; values come and go.

    New values, commonest first, get a group of their own while there is room.
    """
    has_missing = _has_missing_value(old.column, profile, options)
    if isinstance(old, Bins):
        return Bins(old.column, old.cuts, old.kind, has_missing)
    assert isinstance(old, Categories) and isinstance(profile, ValueCounts)
    if old.column in options.ordered:
        return _in_order(old.column, profile, options.ordered[old.column], has_missing)
    values, totals = profile.values, profile.totals
    if has_missing:
        # Missing ranks first, so that it always has a group of its own.
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
        totals = np.append(totals, np.inf)
    if not len(values):
        return emptied(old)
    own, shared = (
        part.filter(pc.is_in(part, value_set=values))
        for part in (old.values[: old.own], old.values[old.own :])
    )
    counted = pa.table({"value": values, "total": np.round(totals, 6)})
    new = counted.filter(pa.array(old.lookup(values) == 0))
    ranked = new.sort_by([("total", "descending"), ("value", "ascending")])["value"]
    admitted = ranked[: options.max_values - len(own) - len(shared)].combine_chunks()
    room = MAX_OWN_GROUPS - len(own)
    own = pa.concat_arrays([own, admitted[:room].sort()])
    return Categories(old.column, pa.concat_arrays([own, shared, admitted[room:].sort()]), len(own))


def _in_order(
    column: str, profile: ValueCounts, order: tuple[str, ...], has_missing: bool
) -> Feature:
    if strays := sorted(set(profile.values.to_pylist()) - set(order)):
        raise BayesError(
            f'Column "{column}" holds "{strays[0]}", which has no place in --ordered. List it '
            "there, or name it in --null-values."
        )
    values = pa.array([*order, *[None] * has_missing], pa.string())
    return Categories(column, values, len(values))


def emptied(feature: Feature) -> Feature:
    """The feature with one state, which says nothing of its column."""
    if isinstance(feature, Bins):
        return Bins(feature.column, (), feature.kind)
    assert isinstance(feature, Categories)
    return Categories(feature.column, pa.nulls(1, feature.values.type), 1)


def _has_missing_value(column: str, profile: ValueCounts | Histogram, options: Training) -> bool:
    return missing_policy(column, options) == "value" and bool(profile.missing.any())
