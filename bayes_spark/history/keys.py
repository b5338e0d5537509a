"""The key and the time of each row, in the form in which tables are matched."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.clock import Clock
from bayes_spark.features.hashing import hash_values
from bayes_spark.features.notation import read_as
from bayes_spark.features.schema import NUMBERS, Column, Field, Kind, Schema, kind_of
from bayes_spark.features.values import conform


def key_kind(found: Field) -> Kind:
    """Nulls make floats of pandas' integers, and warehouses store ids as decimals."""
    return "integer" if found.kind in NUMBERS else found.kind


def bound(schema: Schema, columns: Iterable[Column], keys: Iterable[str], table: str) -> Binding:
    """`keys` are bound as they are, for `key_hashes` to read."""
    by_name = {column.name: column for column in columns}
    try:
        kinds = {name: column.kind for name, column in by_name.items()}
        binding = Binding.of(schema, kinds, by_name.values())
        return binding.with_columns(schema, keys, "The model's key")
    except BayesError as error:
        raise BayesError(f"In {table}: {error}") from None


def key_hashes(batch: Batch, key: Column) -> tuple[np.ndarray, np.ndarray]:
    """Each row's 64-bit hash, and whether it has a key. Empty text is none."""
    array = batch.raw(key.name)
    if kind_of(array.type) == "float":
        numbers = np.nan_to_num(array.to_numpy(False))
        if (numbers % 1).any() or (np.abs(numbers) > 2.0**53).any():
            raise BayesError(
                f'The key "{key.name}" holds floats that are not exact whole numbers, so rows '
                "cannot be matched by it. Store it as an integer or as text."
            )
    if key.kind == "string" and kind_of(array.type) in NUMBERS:
        array = conform(array, "integer", key.name).cast(pa.string())
    array = read_as(array, key.kind, key.name, batch.binding.notation(key.name))
    hashes, is_given = hash_values(array), array.is_valid().to_numpy(False)
    if key.kind == "string":
        is_given = is_given & (hashes != hash_values(pa.array([""]))[0])
    return hashes, is_given


def times_of(batch: Batch, clock: Column | None, grain: str = "") -> np.ndarray:
    """With a `grain`, the start of the row's day or month: a row that is dated only so might
    have come at any time in it. Rows of a table without a clock are at 0."""
    if clock is None:
        return np.zeros(len(batch))
    times = Clock.of(clock).times(batch)
    if not grain:
        return times
    shown = batch.numbers(clock.name) if clock.kind == "timestamp" else times
    return np.where(np.isnan(times), np.nan, floored(np.nan_to_num(shown), grain))


def floored(times: np.ndarray, grain: str) -> np.ndarray:
    if not grain:
        return times
    instants = np.floor(times).astype(np.int64).astype("datetime64[s]")
    return instants.astype(f"datetime64[{grain}]").astype("datetime64[s]").astype(float)


def plain_table(batch: Batch, names: Iterable[str], raw: bool = False) -> pa.Table:
    """These columns with no dictionaries, so that tables of several batches can be joined."""
    arrays = {name: batch.raw(name) if raw else batch.column(name) for name in names}
    texts = {n: pc.cast(a, pa.string()) for n, a in arrays.items() if kind_of(a.type) == "string"}
    return pa.table(arrays | texts)


def renamed(key: Column, name: str) -> Column:
    return replace(key, name=name)
