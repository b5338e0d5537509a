"""The key and the time of each row, in the form in which tables are matched."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.clock import A_SECOND, CALENDAR, ORDERS, Clock
from bayes_spark.features.hashing import hash_values
from bayes_spark.features.notation import read_as, read_text
from bayes_spark.features.parsing.cells import MARKERS
from bayes_spark.features.recipe import Source
from bayes_spark.features.schema import NUMBERS, Column, Field, Kind, Notation, Schema, kind_of
from bayes_spark.features.values import conform, distinct
from bayes_spark.features.zones import UTC, instants_of, wall_clock
from bayes_spark.options.history import OWN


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
    """Each row's 64-bit hash, and whether it has a key. Empty text and null values are none."""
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
    array = read_as(array, key.kind, key.name, key.notation or batch.binding.notation(key.name))
    hashes, is_given = hash_values(array), array.is_valid().to_numpy(False)
    if key.kind == "string":
        blanks = pa.array(["", *(() if key.notation else MARKERS)])
        is_given = is_given & ~np.isin(hashes, hash_values(blanks))
    return hashes, is_given


def times_of(batch: Batch, clock: Column | None) -> np.ndarray:
    """Rows of a table without a clock are at 0."""
    return Clock.of(clock).times(batch) if clock else np.zeros(len(batch))


def horizons(batch: Batch, clock: Column, source: Source) -> np.ndarray:
    """The time before which each main row may see, on the scale of the source's own times.

    Beside instants, a time that names no zone is on their clocks. A source's row that is dated
    only by its day or month might have come at any time in it, so none of that period is seen.
    """
    times = times_of(batch, clock)
    if source.clock is None or (source.name == OWN and source.clock == clock):
        return floored(times, source.grain)
    zone, is_instant = zone_of(source.clock), are_instants(batch, clock)
    shown = np.where(is_instant, shifted(times, wall_clock, zone or zone_of(clock)), times)
    if clock.kind == "timestamp" and not zone_of(clock):
        shown = batch.numbers(clock.name) + times * 0
    found = shifted(floored(shown, source.grain), instants_of, zone)
    return np.where(is_instant & bool(zone and not source.grain), times, found)


def zone_of(clock: Column) -> str:
    return clock.notation.zone if clock.notation else ""


def are_instants(batch: Batch, clock: Column) -> np.ndarray:
    """(rows,): whether the time is in UTC, and not as some clock showed it."""
    if clock.kind == "string" and clock.time_spelling in (CALENDAR, *ORDERS):
        values, indices = distinct(batch.column(clock.name))
        return np.append(read_text(values.fill_null(""), Notation()).dates.zoned, False)[indices]
    is_zoned = clock.kind == "timestamp" and zone_of(clock)
    return np.full(len(batch), bool(is_zoned or clock.time_spelling in A_SECOND))


def shifted(
    times: np.ndarray, convert: Callable[[pa.Array, str], pa.Array], zone: str
) -> np.ndarray:
    """Seconds under `wall_clock` or `instants_of`, with their fractions and NaN kept."""
    if zone in ("", UTC):
        return times
    whole = np.floor(np.nan_to_num(times)).astype(np.int64)
    moved = convert(pa.array(whole, pa.timestamp("s")), zone).cast(pa.int64()).to_numpy()
    return times + (moved - whole)


def floored(times: np.ndarray, grain: str) -> np.ndarray:
    if not grain:
        return times
    instants = np.floor(np.nan_to_num(times)).astype(np.int64).astype("datetime64[s]")
    return instants.astype(f"datetime64[{grain}]").astype("datetime64[s]").astype(float) + times * 0


def plain_table(batch: Batch, names: Iterable[str], raw: bool = False) -> pa.Table:
    """These columns with no dictionaries, so that tables of several batches can be joined."""
    arrays = {name: batch.raw(name) if raw else batch.column(name) for name in names}
    texts = {n: pc.cast(a, pa.string()) for n, a in arrays.items() if kind_of(a.type) == "string"}
    return pa.table(arrays | texts)


def renamed(key: Column, name: str) -> Column:
    return replace(key, name=name)
