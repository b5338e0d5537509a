"""Finds snapshots: an entity has a row in every period, and one event sets many of its labels.

Such rows are partly copies of one observation. How far is measured on all the rows of some
entities, which are chosen by hash, so that the result does not depend on partitioning.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.clock import Clock, read_times, values_of
from bayes_spark.features.hashing import hash_values
from bayes_spark.options.times import DAY

_SAMPLED_ROWS = 2**15
_NO_BOUND = 2**64 - 1
#: A snapshot's label changes at most this often, and at most this share as often as by chance.
_MOST_CHANGES, _MOST_OF_CHANCE = 0.08, 0.25
#: From year to year, a label that seldom changes may only be one that persists.
_YEARLY, _MOST_OF_CHANCE_YEARLY = 180 * DAY, 0.03
_LEAST_ENTITIES, _LEAST_CHANGES_BY_CHANCE = 50, 30
#: However seldom labels change, this many later rows are one observation.
_LONGEST_SPELL = 30.0


@dataclass(frozen=True)
class EntityRows:
    """Every row whose entity's hash is below `bound`: that hash, the label's, and the clocks."""

    table: pa.Table
    bound: int

    def merge(self, other: "EntityRows") -> "EntityRows":
        table = pa.concat_tables([self.table, other.table])
        kept, bound = _lowest(table[0].to_numpy(), min(self.bound, other.bound))
        return EntityRows(table.take(kept), bound)


@dataclass(frozen=True)
class SampleEntities(Request[EntityRows]):
    entity: str
    label: str
    clocks: tuple[str, ...]

    @property
    def columns(self) -> Iterable[str]:
        return (self.entity, *self.clocks)

    def measure(self, rows: Rows) -> EntityRows:
        hashes = hash_values(ids := rows.batch.column(self.entity))
        if ids.null_count:
            hashes[ids.is_null().to_numpy(zero_copy_only=False)] = _NO_BOUND
        kept, bound = _lowest(hashes, _NO_BOUND)
        batch = rows.batch.take(kept)
        columns = [hashes[kept], hash_values(batch.column(self.label))]
        for values, indices in (values_of(batch, name) for name in self.clocks):
            columns.append(values if indices is None else _spelt_out(values, indices))
        return EntityRows(pa.table(columns, names=["", " ", *self.clocks]), bound)


def _spelt_out(values: pa.Array, indices: np.ndarray) -> pa.Array:
    return values.cast(pa.string()).take(pa.array(indices, mask=indices == len(values)))


def _lowest(hashes: np.ndarray, bound: int) -> tuple[np.ndarray, int]:
    if len(hashes) > _SAMPLED_ROWS:
        bound = min(bound, int(np.partition(hashes, _SAMPLED_ROWS)[_SAMPLED_ROWS]))
    return np.flatnonzero(hashes < np.uint64(bound)), bound


@dataclass(frozen=True)
class Snapshots:
    """`changes` is the share of an entity's consecutive rows that differ in their label.

    `copies` rows are worth one observation, and so are `spell` of those that come later.
    """

    entity: str
    changes: float
    copies: float
    spell: float

    def __str__(self) -> str:
        return (
            f'The rows are snapshots: each "{self.entity}" recurs, and its label changes in only '
            f"{self.changes:.1%} of its consecutive rows. So {self.copies:g} rows count as one "
            f'observation, and "{self.entity}" is no feature. To count every row, give --entity "".'
        )


def snapshots_in(
    sample: EntityRows, entity: str, clock: Clock | None, is_named: bool
) -> Snapshots | None:
    """Unless the entity `is_named`, its rows must also come at regular times."""
    ids, labels = (sample.table[place].to_numpy() for place in (0, 1))
    times = np.zeros(len(ids))
    if clock:
        times, _ = read_times(sample.table[clock.column].combine_chunks(), clock.spelling)
    # Rows at one time have no order, and an order by label would hide their differences.
    order = np.lexsort((labels, ids))
    order = order[np.random.default_rng(0).permutation(len(order))]
    order = order[np.lexsort((times[order], ids[order]))]
    ids, times = (np.unique(ids, return_inverse=True)[1][order], times[order])
    labels = np.unique(labels, return_inverse=True)[1][order]
    follows = np.flatnonzero(np.diff(ids) == 0)
    shares = np.bincount(labels) / max(len(labels), 1)
    chance = 1 - shares @ shares
    if len(follows) * chance < _LEAST_CHANGES_BY_CHANCE or len(follows) < len(ids) / 3:
        return None
    gaps = np.nan_to_num(np.diff(times)[follows])
    step, changes = np.median(gaps), np.mean(np.diff(labels)[follows] != 0)
    is_regular = step > 0 and np.mean(np.abs(gaps - step) <= step / 8) >= 0.6
    if not (is_named or (is_regular and ids[-1] >= _LEAST_ENTITIES)):
        return None
    is_yearly = clock and (1900 < times[0] < 2100 if clock.is_counter else step >= _YEARLY)
    most = _MOST_OF_CHANCE_YEARLY if is_yearly else _MOST_OF_CHANCE
    if changes > min(_MOST_CHANGES, most * chance):
        return None
    copies = _design_effect(ids, labels, shares)
    spell = max(copies, min(chance / max(2 * changes, 1e-9), _LONGEST_SPELL))
    return Snapshots(entity, float(changes), float(f"{copies:.3g}"), float(f"{spell:.3g}"))


def _design_effect(ids: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> float:
    """The variance of the class counts among entities, over that of independent rows (Kish)."""
    sizes = np.bincount(ids)
    _, cells = np.unique(ids * len(shares) + labels, return_counts=True)
    squares = cells @ cells - 2 * sizes[ids] @ shares[labels] + sizes @ sizes * (shares @ shares)
    return max(float(squares / (len(ids) * (1 - shares @ shares))), 1.0)
