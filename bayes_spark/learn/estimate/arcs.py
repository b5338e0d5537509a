"""The arcs that the user requires or forbids, as indices into a task's features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.schema import fold
from bayes_spark.inference.graph import find_cycle
from bayes_spark.learn.task import Task
from bayes_spark.options.network import REQUIRED, split_arc


@dataclass(frozen=True)
class ArcRules:
    """Both are (parent, child). An arc that is required by name outranks a wildcard ban."""

    required: np.ndarray
    forbidden: np.ndarray

    def parents(self, child: int) -> list[int]:
        return np.flatnonzero(self.required[:, child]).tolist()


def arc_rules(task: Task, max_parents: int) -> ArcRules:
    """The rules among a classifier's features, all of which also have the class as a parent."""
    names = [feature.column for feature in task.features]
    rules = read_rules(task.options.structure, names, partial(_places, task))
    for child in np.flatnonzero(rules.required.sum(axis=0) > max_parents).tolist():
        raise BayesError(
            f'--structure requires {len(rules.parents(child))} parents of "{names[child]}", and '
            f"this model allows {max_parents}. Remove arcs, or use kdb with more --max-parents."
        )
    return rules


def read_rules(
    structure: Sequence[str], names: Sequence[str], places: Callable[[str, bool], list[int]]
) -> ArcRules:
    """`places` finds a name among `names`, given whether its arc is required."""
    required, banned, banned_by_name = np.zeros((3, len(names), len(names)), bool)
    for parent, arrow, child in map(split_arc, structure):
        ends = (
            list(range(len(names))) if end == "*" else places(end, arrow == REQUIRED)
            for end in (parent, child)
        )
        arcs = np.ix_(*ends)
        if arrow != REQUIRED:
            (banned if "*" in (parent, child) else banned_by_name)[arcs] = True
        elif fold(parent) == fold(child):
            raise BayesError(f"--structure requires the cycle {parent} -> {child}. Remove it.")
        else:
            required[arcs] = True
    np.fill_diagonal(required, False)
    if structure:
        _check(required, banned_by_name, names)
    return ArcRules(required, banned & ~required | banned_by_name)


def _places(task: Task, name: str, is_required: bool) -> list[int]:
    features = [fold(feature.column) for feature in task.features]
    if fold(name) in features:
        return [features.index(fold(name))]
    column = next((c for c in task.columns if fold(c.name) == fold(name)), None)
    if column is None:
        known = suggest(name, (c.name for c in task.columns))
        raise BayesError(f'--structure names "{name}", which is not a column. {known}')
    if column.role == "label":
        raise BayesError(
            f'--structure names the label "{name}", which is a parent of every column here. '
            "Leave that arc out, or use --classifier network."
        )
    if is_required:
        why = column.note or ("it has one bin" if column.role == "numeric" else column.role)
        raise BayesError(
            f'--structure requires an arc at "{name}", which has no table ({why}). '
            "Leave that arc out; a number always has bins under --bins quantile."
        )
    return []


def _check(required: np.ndarray, banned: np.ndarray, names: Sequence[str]) -> None:
    for p, c in np.argwhere(required & banned):
        raise BayesError(f"--structure requires and forbids {names[p]}->{names[c]}. Remove one.")
    if cycle := find_cycle([tuple(np.flatnonzero(column).tolist()) for column in required.T]):
        path = " -> ".join(names[v] for v in cycle)
        raise BayesError(f"--structure requires the cycle {path}. Remove one of its arcs.")
