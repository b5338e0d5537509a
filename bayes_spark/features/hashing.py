"""A stable 64-bit hash of values and rows: the same in any process, order and partitioning."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.batch import Batch
from bayes_spark.features.schema import kind_of
from bayes_spark.features.values import distinct, numbers

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_NULL = np.uint64(0xD1B54A32D192ED03)
_STRINGS_AT_ONCE = 8192


def mix(words: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser: every input bit reaches every output bit."""
    words = words ^ (words >> np.uint64(30))
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> np.uint64(27)
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> np.uint64(31)
    return words


def hash_rows(batch: Batch, columns: Iterable[str], seed: int = 0) -> np.ndarray:
    """One uint64 per row, from the named columns in any order."""
    total = np.full(len(batch), seed, np.uint64)
    for name in sorted(columns):
        total *= _GOLDEN
        total += hash_values(batch.column(name))
    return mix(total)


def hash_values(array: pa.Array) -> np.ndarray:
    kind = kind_of(array.type)
    if pa.types.is_dictionary(array.type):
        values, indices = distinct(array, narrow=True)
        return np.append(hash_values(values), _NULL).take(indices)
    if kind == "string":
        starts = range(0, len(array), _STRINGS_AT_ONCE)
        parts = [_hash_strings(array.slice(start, _STRINGS_AT_ONCE)) for start in starts]
        words = np.concatenate([np.zeros(0, np.uint64), *parts])
    elif kind == "list":
        lengths = pc.list_value_length(array).fill_null(0).to_numpy()
        words = _hash_runs(hash_values(array.flatten()), lengths)
    elif kind == "vector":
        indices, values = (hash_values(pc.struct_field(array, [f])) for f in ("indices", "values"))
        words = indices * _GOLDEN + values
    elif kind == "integer":
        words = array.cast(pa.int64()).fill_null(0).to_numpy().view(np.uint64)
    else:
        words = (numbers(array) + 0.0).view(np.uint64)
    hashes = mix(words + _GOLDEN)
    if array.null_count:
        hashes[array.is_null().to_numpy(zero_copy_only=False)] = _NULL
    return hashes


def _hash_strings(array: pa.Array) -> np.ndarray:
    array = array.cast(pa.large_binary())
    _, offset_buffer, data = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[array.offset :][: len(array) + 1]
    octets = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return _hash_runs(octets.astype(np.uint64) + np.uint64(1), np.diff(offsets))


def _hash_runs(words: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """For each run of words, their sum under a random multiplier for each position."""
    ends = np.cumsum(lengths, dtype=np.int64)
    positions = np.arange(len(words)) - np.repeat(ends - lengths, lengths)
    multipliers = mix(np.arange(1, lengths.max(initial=0) + 1, dtype=np.uint64) * _GOLDEN)
    sums = np.zeros(len(words) + 1, np.uint64)
    np.cumsum(words * (multipliers | np.uint64(1))[positions], out=sums[1:])
    return sums[ends] - sums[ends - lengths]
