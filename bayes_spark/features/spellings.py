"""Values that differ from those of training only in how they are written or stored."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.parsing.cells import Readings, read_cells, typed_cells
from bayes_spark.features.parsing.forms import Form, has
from bayes_spark.features.schema import NUMBERS, Kind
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
        return _unshared(folded(values), values)

    @cached_property
    def aliases(self) -> tuple[pa.Array, pa.Array]:
        """Floats as a change between 32 and 64 bits leaves them, and the value that each means."""
        values = self.values.drop_null().to_numpy()
        with np.errstate(over="ignore"):
            narrow = values.astype(np.float32)
        other = np.where(narrow == values, narrow.astype(str).astype(float), narrow)
        other = np.where(values == 0, -values, other)
        kept = ~pc.is_in(pa.array(other), self.values).to_numpy(False) & np.isfinite(other)
        return _unshared(pa.array(other[kept]), pa.array(values[kept]))

    @cached_property
    def _cells(self) -> tuple[pa.Array, Readings]:
        values = self.values.drop_null().cast(pa.string())
        return values, read_cells(values).marked(())

    def spell(self, kind: Kind) -> bool:
        """Whether some known text spells a value of this kind, as in the codes 1, 2 and X."""
        form = Form.NUMBER if kind in NUMBERS else Form.BOOLEAN if kind == "boolean" else None
        return form is not None and bool(has(self._cells[1].flags, form).any())

    def as_text(self, column: pa.Array) -> pa.Array:
        """Numbers or booleans as the known text that spells them: 7 may be "7", "07" or "7.0"."""
        written, (values, cells) = column.cast(pa.string()), self._cells
        if pa.types.is_boolean(column.type):
            return written
        kind = "integer" if pa.types.is_integer(column.type) else "float"
        keys = typed_cells(cells, kind, None)[0]
        keys, known = _unshared(keys.drop_null(), values.filter(keys.is_valid()))
        return pc.coalesce(known.take(pc.index_in(column, keys)), written)

    def twins(self) -> list[str]:
        """Some of the values that fold alike, but perhaps for a final full stop."""
        values = self.values.drop_null().cast(pa.string())
        keys = pc.utf8_rtrim(folded(values), ".")
        indices = distinct(keys)[1]
        shared = keys.filter(pa.array(np.bincount(indices)[indices] > 1))
        return sorted(values.filter(pc.equal(keys, pc.min(shared))).to_pylist())

    def respell(self, column: pa.Array) -> pa.Array:
        """The column with each new spelling of a known value put right; text as a dictionary."""
        if column.type == pa.float64():
            written, meant = self.aliases
            return pc.coalesce(meant.take(pc.index_in(column, written)), column)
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


def _unshared(keys: pa.Array, values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The keys that just one value has, and those values."""
    indices = distinct(keys)[1]
    alone = pa.array(np.bincount(indices)[indices] == 1)
    return keys.filter(alone), values.filter(alone)


def twins_in(columns: Mapping[str, pa.Array]) -> Iterator[tuple[str, list[str]]]:
    """Training keeps "Red" and "red" apart, which is seldom what their writer meant."""
    for name, values in columns.items():
        if values.type == pa.string() and (twins := Spellings(values).twins()):
            yield name, twins
