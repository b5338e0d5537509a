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
        codes = self.categories.translate(_own(target.categories))
        if not codes[1:].all():  # Only now is the whole vocabulary searched.
            codes = self.categories.translate(target)
        return np.append(codes, target.size)


def narrowed(value: Any) -> Any:
    """A statistic that holds a vocabulary in any other way than by `Groups` narrows itself."""
    if isinstance(value, Groups):
        return OwnGroups(_own(value.categories))
    if hasattr(value, "narrowed"):
        return value.narrowed()
    if isinstance(value, tuple):
        return tuple(map(narrowed, value))
    if isinstance(value, dict):
        return {key: narrowed(item) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: narrowed(getattr(value, f.name)) for f in fields(value)})
    return value


def _own(categories: Categories) -> Categories:
    return replace(categories, values=categories.values.take(np.arange(categories.own)))
