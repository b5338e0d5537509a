"""Text values that differ from those of training only by case, spacing or Unicode form."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.encoding import Categories, Feature
from bayes_spark.features.values import distinct


def folded(values: pa.Array) -> pa.Array:
    """In lower case, in Unicode form NFKC, with one space between words and none around them."""
    accented = pc.invert(pc.string_is_ascii(values))
    if pc.any(accented).as_py():  # Arrow's own normalisation does not compose
        composed = [unicodedata.normalize("NFKC", v) for v in values.filter(accented).to_pylist()]
        values = pc.replace_with_mask(values, accented, pa.array(composed, values.type))
    return pc.utf8_lower(pc.utf8_trim(pc.replace_substring_regex(values, r"[\s\pZ]+", " "), " "))


@dataclass(frozen=True, eq=False)
class Spellings:
    """The values of a column in training."""

    values: pa.Array

    @cached_property
    def by_folded(self) -> tuple[pa.Array, pa.Array]:
        """Each folded form that just one value has, and that value."""
        values = self.values.drop_null().cast(pa.string())
        keys = folded(values)
        indices = distinct(keys)[1]
        alone = pa.array(np.bincount(indices)[indices] == 1)
        return keys.filter(alone), values.filter(alone)

    def twins(self) -> list[str]:
        """Some of the values that fold alike, but perhaps for a final full stop."""
        values = self.values.drop_null().cast(pa.string())
        keys = pc.utf8_rtrim(folded(values), ".")
        indices = distinct(keys)[1]
        shared = keys.filter(pa.array(np.bincount(indices)[indices] > 1))
        return sorted(values.filter(pc.equal(keys, pc.min(shared))).to_pylist())

    def respell(self, column: pa.Array) -> pa.Array:
        """The strings as a dictionary, with each new spelling of a known value put right."""
        if not pa.types.is_dictionary(column.type):
            column = column.dictionary_encode()
        values = column.dictionary.cast(pa.string())
        unseen = pc.invert(pc.is_in(values, value_set=self.values))
        if not pc.any(unseen).as_py():
            return column
        written, (keys, known) = values.filter(unseen), self.by_folded
        meant = known.take(pc.index_in(folded(written), value_set=keys))
        if meant.null_count == len(meant):
            return column
        merged = pc.replace_with_mask(values, unseen, pc.coalesce(meant, written))
        return merged.dictionary_encode().take(column.indices)


def twin_notices(
    features: Iterable[Feature], label: str | None, classes: Sequence[object]
) -> Iterator[str]:
    """Training keeps "Red" and "red" apart, which is seldom what their writer meant."""
    columns = {f.column: f.values for f in features if isinstance(f, Categories)}
    if label:
        columns[label] = pa.array(classes)
    for name, values in columns.items():
        if values.type == pa.string() and (twins := Spellings(values).twins()):
            yield (
                f'Column "{name}" has values that look like spellings of one, '
                f'such as "{twins[0]}" and "{twins[1]}". They are learned as different values.'
            )
