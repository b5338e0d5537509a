"""The first pass, and the recount that a column with very many values needs."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayes_spark.engine.keyed import ByColumns, Keyed
from bayes_spark.engine.plan import Plan, ask, merged
from bayes_spark.stats.profile import Profile, ProfileColumns, RecountValues
from bayes_spark.stats.value_counts import ValueCounts

Profiles = dict[Any, Profile]


def profile_by(request: ProfileColumns, keys: tuple[str, ...]) -> Plan[Profiles]:
    """The profile of each partition that has rows; with no keys, the one partition is `()`.

    Where a column has more values than the limit, only those in more than 2 / limit of its rows
    stay, with exact counts. Which those are does not depend on the partitioning.
    """
    parts = yield from _by_key(request, keys)
    if not parts:
        return parts
    total = merged(parts.values())
    assert request.limit is not None
    floors = {
        name: 2 * (total.class_counts.sum() - column.missing.sum()) / request.limit
        for name, column in total.columns.items()
        if isinstance(column, ValueCounts) and column.slack
    }
    candidates = {name: total.columns[name].candidates(floor) for name, floor in floors.items()}
    if wanted := {name: values for name, values in candidates.items() if len(values)}:
        recounts = yield from _by_key(RecountValues(wanted), keys)
        parts = {key: _with(part, recounts[key].columns) for key, part in parts.items()}
        for name, column in merged(recounts.values()).columns.items():
            candidates[name] = column.select(np.round(column.totals - floors[name], 6) > 0).values

    def common(part: Profile, name: str) -> ValueCounts:
        counts = part.columns[name].restricted(candidates[name])
        return replace(counts, dropped=total.columns[name].dropped)

    return {
        key: _with(part, {name: common(part, name) for name in candidates})
        for key, part in parts.items()
    }


def _by_key(request: Any, keys: tuple[str, ...]) -> Plan[Profiles]:
    if keys:
        return (yield from ask(Keyed(request, ByColumns(keys)))).parts
    return {(): (yield from ask(request))}


def _with(profile: Profile, columns: Any) -> Profile:
    return replace(profile, columns={**profile.columns, **columns})
