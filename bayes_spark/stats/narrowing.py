"""A statistic in the form that is stored: without the values that its rows did not have."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np

from bayes_spark.features.encoding import Categories, Feature, Groups


@dataclass(frozen=True)
class OwnGroups(Groups):
    """Groups that do not list the values which share the last one."""

    def translate(self, target: Feature) -> np.ndarray:
        if not isinstance(target, Groups):
            return np.append(self.categories.translate(target), 0)
        known = target.categories
        codes = self.categories.translate(replace(known, values=known.values[: known.own]))
        if not codes[1:].all():  # Only now is the whole vocabulary searched.
            codes = self.categories.translate(target)
        return np.append(codes, target.size)


@dataclass(frozen=True)
class OwnCodes:
    """A feature of `size` states, of which `named` lists those at `codes`. No row has another."""

    named: Feature
    codes: tuple[int, ...]
    size: int

    def translate(self, target: Feature) -> np.ndarray:
        codes = np.minimum(np.arange(self.size + 1), target.size)
        codes[list(self.codes)] = self.named.translate(target)[1:]
        return codes


def naming(feature: Any, occurs: np.ndarray) -> Any:
    """The feature with the same codes, naming only the values whose code `occurs`."""
    is_grouped = isinstance(feature, Groups)
    known = feature.categories if is_grouped else feature
    own = np.flatnonzero(occurs[1 : feature.size + 1 - is_grouped])
    named: Any = Categories(known.column, known.values.take(own), len(own))
    named = OwnGroups(named) if is_grouped else named
    codes = (*(own + 1).tolist(), *[feature.size] * is_grouped)
    return named if named.size == feature.size else OwnCodes(named, codes, feature.size)


def narrowed(value: Any) -> Any:
    """A statistic that holds a vocabulary narrows itself."""
    if hasattr(value, "narrowed"):
        return value.narrowed()
    if isinstance(value, tuple):
        return tuple(map(narrowed, value))
    if isinstance(value, dict):
        return {key: narrowed(item) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: narrowed(getattr(value, f.name)) for f in fields(value)})
    return value
