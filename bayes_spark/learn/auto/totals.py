"""The statistics from which the tables of `auto` are estimated: of all rows, or of the sample."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Plan
from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.encoding import Categories, Feature, Groups
from bayes_spark.features.standardised import Standardised
from bayes_spark.learn.auto.crosses import CrossedCounts
from bayes_spark.learn.task import Kept, Task
from bayes_spark.learn.weighting.sample import FittingSample
from bayes_spark.stats.counts import CountFamilies, Family
from bayes_spark.stats.products import SumProducts
from bayes_spark.stats.profile import Profile
from bayes_spark.stats.value_counts import add_columns


@dataclass(frozen=True)
class Totals:
    """Each family's counts and the sums of products, by weight, with the class axis first."""

    classes: Classes
    counts: dict[Family, np.ndarray]
    sums: np.ndarray
    crosses: tuple[CrossedCounts, ...] = ()


def count(
    task: Task,
    views: tuple[Feature, ...],
    families: Iterable[Family],
    scales: tuple[Standardised, ...],
) -> Plan[Totals]:
    """One pass. The profile already has each vocabulary, however large, on its own."""
    families = list(families)
    # Every partition must count the same families, though a vocabulary gains or loses its groups.
    first = task.choices.structure.views if task.choices.structure else views
    profiled = {f for f in families if len(f) == 1 and isinstance(first[f[0]], Categories)}
    wanted = dict.fromkeys(tuple(sorted(f)) for f in families if f not in profiled)
    request = CountFamilies(tuple(view.grouped for view in views), tuple(wanted))
    counts, products = yield [Kept("families", request), Kept("products", SumProducts(scales))]
    counts = counts.for_classes(task.classes)
    tables = {
        f: margin(task.profile, views[f[0]]) if f in profiled else counts[f] for f in families
    }
    return Totals(task.classes, tables, products.for_classes(task.classes))


def count_sample(
    features: Iterable[Feature], fitting: FittingSample, shares: np.ndarray | float = 1.0
) -> np.ndarray:
    """The features' table in observations, where each sample row counts its share."""
    features, rows = tuple(features), fitting.rows
    rows = replace(rows, weights=rows.weights_or_ones * shares)
    family = tuple(range(len(features)))
    return CountFamilies(features, (family,)).measure(rows)[family]


def margin(profile: Profile, view: Feature) -> np.ndarray:
    """(classes, codes), for any view but a calendar part."""
    assert not isinstance(view, CalendarPart)
    if not isinstance(view, Groups):
        return profile.margin(view)
    values = view.categories
    return add_columns(profile.margin(values), values.translate(view), view.size + 1)
