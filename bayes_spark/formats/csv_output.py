"""CSV that we write: flat columns, and no text that a spreadsheet would run."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError

#: The start of a value that a spreadsheet takes for a formula. A signed number is not one,
#: and neither is a bare sign. Java and Python must read this pattern alike.
FORMULA = r"^(?=\s*(?:[=@]|[-+](?![\d.,\s]*(?:[eE][-+]?\d+)?\s*%?(?![\s\S]))))"
#: Arrow's spellings of a double, and Java's, by which Spark reads them.
_AS_JAVA = {r"^(-?\d+)$": r"\1.0", "inf$": "Infinity", "^-?nan$": "NaN"}


def guarded(text: str) -> str:
    """The text, after an apostrophe if it would open as a formula."""
    return re.sub(FORMULA, "'", text, flags=re.ASCII)


def check_names(names: Sequence[str]) -> None:
    folded = [name.lower() for name in names]
    if len(set(folded)) < len(names):
        twice = next(name for name in names if folded.count(name.lower()) > 1)
        raise BayesError(
            f'The CSV would have two columns named "{twice}". Leave the input\'s out with '
            "--keep-columns, or choose another --output-format."
        )


def flattened(
    scores: pa.RecordBatch, classes: Sequence[str], but: Collection[str] = ()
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
            array = pa.array([_json(value) for value in array], pa.string())
        names.append(name if name in but else guarded(name))
        arrays.append(_guard(array) if array.type == pa.string() and name not in but else array)
    check_names(names)
    return pa.RecordBatch.from_arrays(arrays, names)


def lines(columns: Sequence[pa.Array]) -> pa.Buffer:
    """The rows as Spark writes them: a null is nothing, and an empty string is `""`."""
    rows = pc.binary_join_element_wise(*map(_cells, columns), ",")
    ended = pc.binary_join_element_wise(rows, "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "")[0].as_buffer()


def _guard(texts: pa.Array) -> pa.Array:
    suspect = pc.match_substring_regex(texts, r"^[\s\v]*[-+=@]").fill_null(False)
    safe = pa.array(map(guarded, texts.filter(suspect).to_pylist()), pa.string())
    return pc.replace_with_mask(texts, suspect, safe)


def _cells(array: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(array.type):
        clock = array.cast(pa.timestamp("us")).cast(pa.string())
        zone = "Z" if array.type.tz else ""
        array = pc.binary_join_element_wise(pc.replace_substring(clock, " ", "T"), zone, "")
    elif pa.types.is_binary(array.type):
        array = pa.array(map(_plain, array), pa.string())
    cells = array.cast(pa.string())
    if pa.types.is_floating(array.type):
        for ours, theirs in _AS_JAVA.items():
            cells = pc.replace_substring_regex(cells, ours, theirs)
    elif array.type == pa.string():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(pc.match_substring_regex(cells, '^$|[",\r\n]'), quoted, cells)
    return cells.fill_null("")


def _json(value: pa.Scalar) -> str | None:
    if not value.is_valid:
        return None
    return json.dumps(_plain(value), separators=(",", ":"), ensure_ascii=False)


def _plain(value: pa.Scalar) -> Any:
    """As Spark's `to_json` has it."""
    if not value.is_valid:
        return None
    if pa.types.is_struct(value.type):
        return {name: _plain(field) for name, field in value.items() if field.is_valid}
    if pa.types.is_map(value.type):
        return {str(_plain(pair[0])): _plain(pair[1]) for pair in value.values}
    if pa.types.is_nested(value.type):
        return list(map(_plain, value.values))
    if pa.types.is_binary(value.type):
        return f"[{value.as_py().hex(' ').upper()}]"
    if pa.types.is_temporal(value.type):
        return value.as_py().isoformat()
    if pa.types.is_decimal(value.type):
        return float(value.as_py())
    plain = value.as_py()
    is_word = isinstance(plain, float) and plain - plain != 0
    return json.dumps(plain) if is_word else plain
