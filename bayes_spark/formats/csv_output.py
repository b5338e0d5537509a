"""CSV as either engine writes it: flat columns, and no text that a spreadsheet would run."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import NUMBERS, fold, kind_of

#: The start of a value that a spreadsheet takes for a formula. A signed number is not one,
#: and neither is a bare sign.
_FORMULA = r"^(?=\s*(?:[=@]|[-+](?![\d.,\s]*(?:[eE][-+]?\d+)?\s*%?\Z)))"
#: Arrow's spellings of a double, and Java's, by which Spark reads them.
_AS_JAVA = {r"^(-?\d+)$": r"\1.0", "inf$": "Infinity", "^-?nan$": "NaN"}


def guarded(text: str) -> str:
    """The text, after an apostrophe if it would open as a formula."""
    return re.sub(_FORMULA, "'", text, flags=re.ASCII)


def flattened(
    scores: pa.RecordBatch, classes: Sequence[str] = (), but: Collection[str] = ()
) -> pa.RecordBatch:
    """`probabilities` as one `p_<class>` column each, any other nested column as JSON, and text
    guarded. The columns of `but` name folders, and stay as they are."""
    names, arrays = [], []
    for name, array in zip(scores.schema.names, scores.columns, strict=True):
        if name == "probabilities" and pa.types.is_map(array.type):
            names += [f"p_{each}" for each in classes]
            arrays += [pc.map_lookup(array, pa.scalar(each), "first") for each in classes]
            continue
        if pa.types.is_nested(array.type):
            array = _json(array)
        names.append(name if name in but else guarded(name))
        arrays.append(_guard(array) if array.type == pa.string() and name not in but else array)
    folded = [fold(name) for name in names]
    if twice := next((name for name in names if folded.count(fold(name)) > 1), None):
        raise BayesError(
            f'The CSV would have two columns named "{twice}". Leave the input\'s out with '
            "--keep-columns, or choose another --output-format."
        )
    return pa.RecordBatch.from_arrays(arrays, names)


def as_text(flat: pa.RecordBatch, but: Collection[str] = ()) -> pa.RecordBatch:
    """For Spark's writer, which then only quotes."""
    names = flat.schema.names
    return pa.record_batch([flat[n] if n in but else spelled(flat[n]) for n in names], names)


def lines(columns: Sequence[pa.Array]) -> pa.Buffer:
    """The rows as Spark writes them: a null is nothing, and an empty string is `""`."""
    rows = pc.binary_join_element_wise(*map(_cells, columns), ",")
    ended = _joined(rows, "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "")[0].as_buffer()


def _guard(texts: pa.Array) -> pa.Array:
    suspect = pc.match_substring_regex(texts, r"^[\s\v]*[-+=@]").fill_null(False)
    safe = pa.array(map(guarded, texts.filter(suspect).to_pylist()), pa.string())
    return pc.replace_with_mask(texts, suspect, safe)


def _cells(array: pa.Array) -> pa.Array:
    cells = spelled(array)
    if array.type == pa.string():
        quoted = _joined('"', pc.replace_substring(cells, '"', '""'), '"')
        cells = pc.if_else(pc.match_substring_regex(cells, '^$|[",\r\n]'), quoted, cells)
    return cells.fill_null("")


def spelled(array: pa.Array) -> pa.Array:
    """Each value's text, before any quoting. Instants are in UTC."""
    if pa.types.is_timestamp(array.type):
        clock = array.cast(pa.timestamp("us")).cast(pa.string())
        return _joined(pc.replace_substring(clock, " ", "T"), "Z" if array.type.tz else "")
    if pa.types.is_binary(array.type):
        return _each_distinct(array, lambda value: f"[{value.hex(' ').upper()}]")
    text = array.cast(pa.string())
    if pa.types.is_floating(array.type):
        for ours, theirs in _AS_JAVA.items():
            text = pc.replace_substring_regex(text, ours, theirs)
    return text


def _json(array: pa.Array) -> pa.Array:
    """As Spark's `to_json` has it, which leaves out the members of a struct that are null."""
    if pa.types.is_struct(array.type):
        pairs = zip(array.type, array.flatten(), strict=True)
        members = [_joined(f",{_dumps(f.name)}:", _json(own)).fill_null("") for f, own in pairs]
        text = _joined("{", pc.utf8_ltrim(_joined(*members), ","), "}")
    elif pa.types.is_nested(array.type):
        array = pa.concat_arrays([array])  # A slice would bring all of its whole's items.
        if pa.types.is_map(array.type):
            keys, (start, end) = _json(spelled(array.keys)), "{}"
            items = _joined(keys, ":", _json(array.items).fill_null("null"))
        else:
            items, (start, end) = _json(array.values).fill_null("null"), "[]"
        lists = pa.ListArray.from_arrays(array.offsets, items)
        text = _joined(start, pc.binary_join(lists, ","), end)
    elif kind_of(array.type) not in ("boolean", *NUMBERS):
        return _each_distinct(spelled(array), _dumps)
    else:
        return pc.replace_substring_regex(spelled(array), "^(NaN|-?Infinity)$", r'"\1"')
    return pc.if_else(array.is_valid(), text, None)


def _each_distinct(array: pa.Array, spell: Callable[[Any], str]) -> pa.Array:
    encoded = array.dictionary_encode()
    return pa.array(map(spell, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _dumps(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
