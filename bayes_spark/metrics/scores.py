"""How a model's scores are spread over rows, and how far that spread has moved.

A score is the probability of the later of two classes, and otherwise that of the likeliest.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.batch import Batch
from bayes_spark.features.schema import Schema
from bayes_spark.metrics.drift import clock_of, stability_index
from bayes_spark.metrics.labels import NO_CLASS, match_labels
from bayes_spark.model.model import Model, bind

#: Scores are counted in steps of log odds, out to this far on either side of even.
_STEP, _REACH = 0.02, 16.0
_BINS = round(2 * _REACH / _STEP) + 1
#: Scores are blurred by this share of the span from their first decile to their last.
_BLUR, _LEAST_BLUR_STEPS = 0.07, 3
#: Up to this many classes, the scores of labelled rows are also counted by class.
_MOST_CLASSES = 20
_DRAWN_ROWS, _LEAST_DRAWN_ROWS, _DRAWN_CELLS = 4096, 256, 2**18


@dataclass(frozen=True)
class ScoreSpread:
    """The weight of the rows at each step of log odds, and perhaps the same by true class."""

    weights: np.ndarray
    by_class: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        posterior: np.ndarray,
        weights: np.ndarray | None = None,
        actual: np.ndarray | None = None,
    ) -> "ScoreSpread":
        score = posterior[1] if len(posterior) == 2 else posterior.max(axis=0)
        with np.errstate(divide="ignore"):
            log_odds = np.log(score / (1 - score)).clip(-_REACH, _REACH)
        steps = np.rint((log_odds + _REACH) / _STEP).astype(np.intp)
        if actual is None or len(posterior) > _MOST_CLASSES:
            return cls(np.bincount(steps, weights, _BINS).astype(np.float64))
        cells = np.bincount(actual * _BINS + steps, weights, len(posterior) * _BINS)
        return cls._summed(cells.astype(np.float64).reshape(-1, _BINS))

    @classmethod
    def _summed(cls, by_class: np.ndarray) -> "ScoreSpread":
        return cls(by_class.sum(axis=0), by_class)

    def merge(self, other: "ScoreSpread") -> "ScoreSpread":
        if self.by_class is None or other.by_class is None:
            return ScoreSpread(self.weights + other.weights)
        return self._summed(self.by_class + other.by_class)

    def scaled_to(self, total: float) -> "ScoreSpread":
        factor = total / (self.weights.sum() or 1)
        by_class = None if self.by_class is None else self.by_class * factor
        return ScoreSpread(self.weights * factor, by_class)

    def under(self, mix: np.ndarray) -> "ScoreSpread":
        """The scores of rows whose classes are in these proportions, where that can be told."""
        if self.by_class is None:
            return self
        totals = np.maximum(self.by_class.sum(axis=1, keepdims=True), 1e-300)
        return ScoreSpread(mix @ (self.by_class / totals))

    def drift(self, now: "ScoreSpread") -> float:
        """The population stability index of `now`, over the deciles of these scores.

        A model of a few columns gives many rows one score, which each update shifts a little,
        and perhaps over a decile's edge. So both sides are blurred first.
        """
        first, *_, last = _deciles(self.weights)
        width = max(_BLUR * (last - first), _LEAST_BLUR_STEPS)
        steps = np.arange(-round(4 * width), round(4 * width) + 1)
        bell = np.exp(-((steps / width) ** 2) / 2)
        before, after = (np.convolve(spread.weights, bell) for spread in (self, now))
        starts = np.unique([0, *_deciles(before)])
        return stability_index(np.add.reduceat(before, starts), np.add.reduceat(after, starts))


def _deciles(weights: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.cumsum(weights), weights.sum() * np.arange(1, 10) / 10)


@dataclass(frozen=True)
class RowDraw:
    """At most `size` rows: those with the lowest `lots`.

    Unlike a sample by hash of the content, it reads no other row, and holds repeated rows in
    their true share. It depends on how the rows were batched, so no version may rest on it.
    """

    table: pa.Table
    lots: np.ndarray
    weights: np.ndarray
    labels: np.ndarray
    size: int

    def merge(self, other: "RowDraw") -> "RowDraw":
        lots = np.concatenate([self.lots, other.lots])
        kept = np.argsort(lots)[: self.size]
        table = pa.concat_tables([self.table, other.table], promote_options="permissive").take(kept)
        weights, labels = (
            np.append(self.weights, other.weights),
            np.append(self.labels, other.labels),
        )
        return RowDraw(table, lots[kept], weights[kept], labels[kept], self.size)

    def read_by(self, model: Model) -> Batch:
        records = pa.RecordBatch.from_pydict(
            {name: self.table[name].combine_chunks() for name in self.table.column_names}
        )
        return Batch(records, bind(model, Schema(records.schema), model.kinds(clock_of(model))))

    def spread(self, model: Model) -> ScoreSpread:
        posterior = model.posterior(model.log_joint(self.read_by(model)))
        actual = match_labels(tuple(self.labels), model.classes)
        return ScoreSpread.of(posterior, self.weights, None if NO_CLASS in actual else actual)


@dataclass(frozen=True)
class DrawRows(Request[RowDraw]):
    names: tuple[str, ...]

    @property
    def columns(self) -> Iterable[str]:
        return self.names

    def measure(self, rows: Rows) -> RowDraw:
        size = min(_DRAWN_ROWS, max(_DRAWN_CELLS // len(self.names), _LEAST_DRAWN_ROWS))
        lots = np.random.default_rng(zlib.crc32(rows.labels.tobytes())).random(len(rows))
        kept = np.argpartition(lots, size)[:size] if len(rows) > size else np.arange(len(rows))
        batch = rows.batch.take(kept)
        table = pa.table({name: _plain(batch.raw(name)) for name in self.names})
        labels = np.array(rows.classes, object)[rows.labels[kept]]
        return RowDraw(table, lots[kept], rows.weights_or_ones[kept], labels, size)


def _plain(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
