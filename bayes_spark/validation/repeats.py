"""Folds for a table with few distinct rows.

A hash of the content puts all copies of a row in one fold. Where copies are common, a model would
then be judged only on rows unlike any that it has seen, and look far worse than it is. Such a
table is small once its copies are counted, so the driver collects it and deals them out.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import NO_LABEL
from bayes_spark.engine.plan import Plan, Request
from bayes_spark.engine.rows import Rows
from bayes_spark.engine.runner import MemoryInput, Target
from bayes_spark.features.batch import Binding
from bayes_spark.features.schema import Schema
from bayes_spark.learn.row_weights import SumWeights
from bayes_spark.learn.setup import Setup
from bayes_spark.stats.profile import ProfileColumns
from bayes_spark.stats.sample import Sample, SampleRows
from bayes_spark.validation.folds import ByHash, ByValue

_HASHES = 2**14
#: Copies are common where more than this share of the rows repeat another.
COMMON = 0.05
#: The most distinct rows that the driver collects, and the most cells that it deals.
_COLLECTED_ROWS, _DEALT_CELLS = 2**19, 2**24
#: Grouping gives counts only where the columns' values have at most so many combinations a row.
_CELLS_PER_ROW = 100


@dataclass(frozen=True)
class Variety:
    """The smallest distinct hashes, whose spacing tells how many there are in all."""

    rows: int
    hashes: np.ndarray

    def merge(self, other: "Variety") -> "Variety":
        return Variety(self.rows + other.rows, np.union1d(self.hashes, other.hashes)[:_HASHES])

    @property
    def distinct(self) -> float:
        """Exact for a small table, and otherwise within about 1%."""
        if len(self.hashes) < _HASHES:
            return len(self.hashes)
        return (_HASHES - 1) / (float(self.hashes[-1]) / 2**64)

    def fits_driver(self, columns: int) -> bool:
        return self.distinct <= min(_COLLECTED_ROWS, _DEALT_CELLS // columns)


@dataclass(frozen=True)
class CountDistinct(Request[Variety]):
    key: ByHash

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return self.key.columns

    def measure(self, rows: Rows) -> Variety:
        hashes = np.sort(self.key.hashes(rows))
        is_new = np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)]
        return Variety(len(rows), hashes[is_new][:_HASHES])


class CollectDistinct(SampleRows):
    """The label is one of the columns, so rows need no class, and those without one are kept."""

    sees_unlabelled = True

    def measure(self, rows: Rows) -> Sample:
        return super().measure(Rows(rows.batch, NO_LABEL, np.zeros_like(rows.labels), rows.weights))


def weights_are_copies(setup: Setup) -> Plan[bool]:
    """Whether the table is a grouped one. A weight that only stresses a row must not be dealt out,
    since the row would then be judged by a model that has learned it."""
    options = setup.options
    if not options.weight or options.weight_kind or options.text or options.sequence:
        return options.weight_kind == "count"
    categories = tuple(c.name for c in setup.columns if c.role == "categorical")
    numbers = tuple(c.name for c in setup.columns if c.role in ("numeric", "gaussian"))
    weights, profile = yield [SumWeights(), ProfileColumns(categories, numbers, limit=_HASHES)]
    own = profile.columns
    if any(own[name].slack for name in categories) or any(own[name].shift for name in numbers):
        return False
    cells = prod(column.counts.shape[1] or 1 for column in own.values())
    vary = any(c.squares * c.rows > c.total**2 for c in weights.by_class.values())
    is_coarse = cells <= _CELLS_PER_ROW * float(profile.class_counts.sum())
    return vary and is_coarse and weights.likely_kind(profile, 1) == "count"


@dataclass(frozen=True)
class Dealt:
    """A table with a fold for each row. `rows` counts the labelled input rows in each fold."""

    source: MemoryInput
    target: Target
    key: ByValue
    rows: dict[int, int]


def deal(distinct: Sample, key: ByHash, label: str, weight: str | None, is_grouped: bool) -> Dealt:
    """Each copy of each row in a fold of its own drawing.

    `distinct` is in order of hash, so the draw does not depend on the order of the input. Where
    the copies are too many to write out or the table `is_grouped`, each written row carries the
    weight of several.
    """
    shares = np.full(key.count, 1 / key.count)
    rng = np.random.default_rng(key.seed)
    whole = np.rint(distinct.weights).clip(1) if is_grouped else distinct.copies
    copies = rng.multinomial(whole.astype(np.int64), shares).ravel()
    room = 1 if is_grouped else _DEALT_CELLS // len(key.columns)
    written = np.ceil(copies * min(1.0, room / copies.sum())).astype(np.intp)
    cells = np.repeat(np.arange(len(copies)), written)
    rows, folds = np.divmod(cells, key.count)

    # Added columns have longer names than any of the input's.
    padding = "_" * max(map(len, key.columns))
    added = {f"fold{padding}": folds + 1}
    if weight or (written < copies).any():
        weight = f"weight{padding}"
        added[weight] = (distinct.weights / whole)[rows] * copies[cells] / written[cells]
    table = distinct.table.take(rows)
    for name, values in added.items():
        table = table.append_column(name, pa.array(values))
    schema = Schema(table.schema)
    binding = Binding.of(schema, distinct.kinds).with_columns(schema, added, "A fold")
    has_label = distinct.table[label].is_valid().to_numpy()
    return Dealt(
        MemoryInput(table, schema=schema),
        Target(binding, label, weight),
        ByValue(f"fold{padding}"),
        dict(enumerate((has_label @ copies.reshape(-1, key.count)).tolist(), start=1)),
    )
