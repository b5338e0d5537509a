"""One count of pairs from which several, under differing bins and groups, can be recovered."""

from collections.abc import Sequence
from math import prod

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.engine.plan import Request
from bayes_spark.features.coarse import Grouping
from bayes_spark.features.encoding import Bins, Categories, Feature, Groups
from bayes_spark.stats.counts import CountFamilies, Counts, Family

_MOST_STATES = 1024


def can_refine(request: Request[Counts]) -> bool:
    """Larger families and features are left alone: their tables grow too fast when refined."""
    if type(request) is not CountFamilies:
        return False
    features = request.features
    is_plain = all(
        type(f) in (Bins, Categories, Groups) and f.size <= _MOST_STATES for f in features
    )
    is_each_once = len({feature.column for feature in features}) == len(features)
    return is_plain and is_each_once and all(len(family) <= 2 for family in request.families)


def common_refinement(requests: Sequence[CountFamilies]) -> CountFamilies:
    """Every family that is asked for, on the coarsest features that refine all the requests'."""
    variants: dict[tuple[str, bool], dict[Feature, None]] = {}
    for request in requests:
        for feature in request.features:
            variants.setdefault(_slot(feature), {})[feature] = None
    features = tuple(_refine(list(alike)) for alike in variants.values())
    families: set[Family] = set()
    for request in requests:
        places = _places(request.features, features)
        families |= {tuple(sorted(places[i] for i in family)) for family in request.families}
    return CountFamilies(features, tuple(sorted(families)))


def recover(refined: Counts, request: CountFamilies) -> Counts:
    """What `request` would have counted on the same rows."""
    places = _places(request.features, refined.features)
    tables = [refined[tuple(places[i] for i in family)] for family in request.families]
    flat = [table.reshape(len(table), prod(table.shape[1:])) for table in tables]
    features = tuple(refined.features[place] for place in places)
    cells = np.hstack([refined.cells[:, :0], *flat])
    return Counts(refined.classes, features, request.families, cells).recode(request.features)


def cell_count(request: CountFamilies) -> int:
    """The cells of its tables, for one class."""
    sizes = [feature.size + 1 for feature in request.features]
    return sum(prod(sizes[i] for i in family) for family in request.families)


def _slot(feature: Feature) -> tuple[str, bool]:
    return feature.column, isinstance(feature, Bins)


def _places(features: Sequence[Feature], among: Sequence[Feature]) -> list[int]:
    position = {_slot(feature): i for i, feature in enumerate(among)}
    return [position[_slot(feature)] for feature in features]


def _refine(variants: Sequence[Feature]) -> Feature:
    """Every variant's cuts, or all their values, joined where no variant tells them apart."""
    if len(variants) == 1:
        return variants[0]
    if bins := [v for v in variants if isinstance(v, Bins)]:
        cuts = tuple(sorted({cut for variant in bins for cut in variant.cuts}))
        return Bins(bins[0].column, cuts, bins[0].kind, any(v.missing_is_value for v in bins))
    vocabularies = [v.categories if isinstance(v, Groups) else v for v in variants]
    values = [v.values for v in vocabularies if isinstance(v, Categories)]
    every = Categories(variants[0].column, pc.unique(pa.concat_arrays(values)), 0)
    # Code 0 is 0 in every variant, so it sorts first and stays 0.
    codes = np.column_stack([every.translate(variant) for variant in variants])
    return Grouping(every, tuple(np.unique(codes, axis=0, return_inverse=True)[1].ravel().tolist()))
