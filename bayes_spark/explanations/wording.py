"""A row's values in the user's words, as finely as the model tells them apart."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch
from bayes_spark.features.encoding import MISSING, Bins
from bayes_spark.features.schema import SIMPLE
from bayes_spark.model.block import Worded, parts
from bayes_spark.model.model import Model


@dataclass(frozen=True)
class Wording:
    """A column in `ranges` is named by its range, one in `worded` by its block, and any other by
    its value."""

    ranges: Mapping[str, tuple[Bins, pa.Array]]
    worded: Mapping[str, Worded]

    @classmethod
    def of(cls, model: Model) -> "Wording":
        ranges = {
            column: (bins, pa.array([MISSING, *bins.states()]))
            for column, bins in finest_bins(model).items()
        }
        blocks = [part for part in parts(model.blocks) if isinstance(part, Worded)]
        return cls(ranges, {column: block for block in blocks for column in block.columns})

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
            return states.take(bins.lookup(batch.numbers(column)))
        return as_written(column, batch)


def as_written(column: str, batch: Batch) -> pa.Array:
    """The values themselves. A term that belongs to no column has the empty string."""
    if column not in batch.binding.kinds:
        return pa.repeat("", len(batch))
    try:
        values = batch.column(column)
    except BayesError:  # a number that was whole in training may be a fraction, or huge
        values = pa.array(batch.numbers(column), from_pandas=True)
    if batch.binding.kinds[column] not in SIMPLE:
        return pc.if_else(values.is_valid(), "present", MISSING)
    words = values.cast(pa.string()).fill_null(MISSING)
    return _times(words, column, batch) if batch.binding.kinds[column] == "timestamp" else words


def _times(words: pa.Array, column: str, batch: Batch) -> pa.Array:
    """Times or their ranges with no empty fraction, and marked UTC if the column has a zone."""
    words = pc.replace_substring(words, ".000000", "")
    dtype = batch.binding.fields[column].type
    if not getattr(getattr(dtype, "value_type", dtype), "tz", None):
        return words
    return pc.replace_substring_regex(words, r"(\d)( or later)?$", r"\1 UTC\2")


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
