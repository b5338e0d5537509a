"""A row's values in the user's words."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch
from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.crossed import parts_of
from bayes_spark.features.encoding import MISSING, Bins, Categories, Feature
from bayes_spark.features.schema import SIMPLE, holds_instants
from bayes_spark.features.zones import UTC
from bayes_spark.model.block import Worded, parts
from bayes_spark.model.blocks.lookup import LookupBlock
from bayes_spark.model.model import Model


@dataclass(frozen=True)
class Wording:
    """A column in `ranges` is named by its range, one in `worded` by its block, and any other by
    its value. One in `calendars` is named by a part of the calendar where that says more."""

    ranges: Mapping[str, tuple[Bins, pa.Array]]
    worded: Mapping[str, Worded]
    #: For a date or time, the tables that are named after each part; None stands for its range.
    calendars: Mapping[str, Mapping[CalendarPart | None, LookupBlock]]
    #: What a null is called in each categorical column.
    missing: Mapping[str, str]

    @classmethod
    def of(cls, model: Model) -> "Wording":
        blocks = [part for part in parts(model.blocks) if isinstance(part, Worded)]
        worded = {column: block for block in blocks for column in block.columns}
        features = (margin.feature for margin in model.margins)
        missing = {f.column: f.apart(MISSING) for f in features if isinstance(f, Categories)}
        return cls(quoted_ranges(model), worded, _calendars(model), missing)

    def values(
        self, column: str, batch: Batch, favoured: np.ndarray, against: np.ndarray
    ) -> pa.Array:
        """A string for each row. `favoured` and `against` are class indices, (rows,)."""
        if column in self.worded:
            words = self.worded[column].words(column, batch, favoured, against)
            return words.cast(pa.string()).fill_null(MISSING)
        if column in self.ranges:
            bins, states = self.ranges[column]
            if bins.kind == "timestamp":
                states = _times(states, column, batch)
            words = states.take(bins.lookup(batch.numbers(column)))
        else:
            words = as_written(column, batch, self.missing.get(column, MISSING))
        if column not in self.calendars:
            return words
        rows, named, pushes = np.arange(len(batch)), [], []
        for part, block in self.calendars[column].items():
            pushes.append(sum(t[favoured, rows] - t[against, rows] for _, t in block.terms(batch)))
            named.append(
                pa.array([MISSING, *part.states()]).take(batch.codes(part)) if part else words
            )
        return pc.choose(np.argmax(pushes, axis=0), *named)

    def own_values(self, column: str, batch: Batch) -> pa.Array:
        """The rows' values as text: null where missing, and for a text, which may be long."""
        if column in self.worded:
            return pa.nulls(len(batch), pa.string())
        return as_written(column, batch, None)


def quoted_ranges(model: Model) -> dict[str, tuple[Bins, pa.Array]]:
    """For each numeric column, the bins that `show` counts, and each of their codes in words."""
    numeric = {column.name for column in model.columns if column.role == "numeric"}
    ranges = Bins.exact_ranges if model.options.scorecard else Bins.ranges
    return {
        bins.column: (bins, pa.array([MISSING, *ranges(bins)]))
        for bins in (margin.feature for margin in model.margins)
        if isinstance(bins, Bins) and bins.cuts and bins.column in numeric
    }


def feature_name(feature: Feature) -> str:
    if isinstance(feature, CalendarPart):
        return f"{feature.column} ({feature.part})"
    parts = parts_of(feature)
    return " with ".join(map(feature_name, parts[::-1])) if parts[1:] else feature.column


def value_names(feature: Feature) -> list[str]:
    """Codes 1 to `size` in words. A range holds every value of its bin."""
    return feature.ranges() if isinstance(feature, Bins) else feature.states()


def _calendars(model: Model) -> dict[str, dict[CalendarPart | None, LookupBlock]]:
    found: dict[str, dict[CalendarPart | None, LookupBlock]] = {}
    for block in (block for block in model.blocks if isinstance(block, LookupBlock)):
        dated = {f.column for f in block.features if isinstance(f, CalendarPart)}
        empty = LookupBlock(block.features, ())
        for owner, lookup in block.shares:
            if owner.column in dated:
                own = found.setdefault(owner.column, {})
                part = owner if isinstance(owner, CalendarPart) else None
                own[part] = replace(empty, lookups=(*own.get(part, empty).lookups, lookup))
    return found


def as_written(column: str, batch: Batch, missing: str | None = MISSING) -> pa.Array:
    """The values themselves. A term that belongs to no column has the empty string."""
    if column not in batch.binding.kinds:
        return pa.repeat("", len(batch))
    try:
        values = batch.column(column)
    except BayesError:  # a number that was whole in training may be a fraction, or huge
        values = pa.array(batch.numbers(column), from_pandas=True)
    if batch.binding.kinds[column] not in SIMPLE:
        return pc.if_else(values.is_valid(), "present", pa.scalar(missing, pa.string()))
    words = values.cast(pa.string()).fill_null(pa.scalar(missing, pa.string()))
    return _times(words, column, batch) if batch.binding.kinds[column] == "timestamp" else words


def _times(words: pa.Array, column: str, batch: Batch) -> pa.Array:
    zone = batch.binding.notation(column).zone
    is_plain = zone == UTC and not holds_instants(batch.binding.fields[column].type)
    return with_zone(words, "" if is_plain else zone)


def with_zone(words: pa.Array, zone: str) -> pa.Array:
    """Times or their ranges with no empty fraction, and with the zone of their clocks, if any."""
    words = pc.replace_substring(words, ".000000", "")
    if not zone:
        return words
    return pc.replace_substring_regex(words, r"(\d)( or later)?$", rf"\1 {zone}\2")


def finest_bins(model: Model) -> dict[str, Bins]:
    """For each column that the blocks cut into ranges, the bins with all of their cuts."""
    found = defaultdict(list)
    for part in parts(model.blocks):
        if isinstance(part, Bins) and part.cuts:
            found[part.column].append(part)
    return {
        column: replace(own[0], cuts=tuple(sorted({cut for bins in own for cut in bins.cuts})))
        for column, own in found.items()
    }
