"""The statistics of all rows, from which the tables of `auto` are estimated."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Plan
from bayes_spark.features.encoding import Categories, Feature, Groups
from bayes_spark.features.standardised import Standardised
from bayes_spark.learn.task import Kept, Task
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


def count(
    task: Task,
    views: tuple[Feature, ...],
    families: Iterable[Family],
    scales: tuple[Standardised, ...],
) -> Plan[Totals]:
    """One pass. The profile already has each vocabulary, however large, on its own."""
    families = list(families)
    # Every partition must count the same families, though a vocabulary gains or loses its groups.
    first = task.settled["auto"].views if "auto" in task.settled else views
    profiled = {f for f in families if len(f) == 1 and isinstance(first[f[0]], Categories)}
    wanted = dict.fromkeys(tuple(sorted(f)) for f in families if f not in profiled)
    request = CountFamilies(tuple(view.grouped for view in views), tuple(wanted))
    counts, products = yield [Kept("families", request), Kept("products", SumProducts(scales))]
    counts = counts.for_classes(task.classes)
    tables = {
        f: margin(task.profile, views[f[0]]) if f in profiled else counts[f] for f in families
    }
    return Totals(task.classes, tables, products.for_classes(task.classes))


def margin(profile: Profile, view: Feature) -> np.ndarray:
    """(classes, codes)."""
    if not isinstance(view, Groups):
        return profile.margin(view)
    values = view.categories
    return add_columns(profile.margin(values), values.translate(view), view.size + 1)
