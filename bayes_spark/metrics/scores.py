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
from bayes_spark.metrics.drift import stability_index
from bayes_spark.model.model import Model, bind

#: Scores are counted in steps of log odds, out to this far on either side of even.
_STEP, _REACH = 0.02, 16.0
_BINS = round(2 * _REACH / _STEP) + 1
#: Scores are blurred by this share of the span from their first decile to their last.
_BLUR, _LEAST_BLUR_STEPS = 0.07, 3
_DRAWN_ROWS, _LEAST_DRAWN_ROWS, _DRAWN_CELLS = 4096, 256, 2**18


@dataclass(frozen=True)
class ScoreSpread:
    """The weight of the rows at each step of log odds."""

    weights: np.ndarray

    @classmethod
    def of(cls, posterior: np.ndarray, weights: np.ndarray | None = None) -> "ScoreSpread":
        score = posterior[1] if len(posterior) == 2 else posterior.max(axis=0)
        with np.errstate(divide="ignore"):
            log_odds = np.log(score / (1 - score)).clip(-_REACH, _REACH)
        steps = np.rint((log_odds + _REACH) / _STEP).astype(np.intp)
        return cls(np.bincount(steps, weights, _BINS).astype(np.float64))

    def merge(self, other: "ScoreSpread") -> "ScoreSpread":
        return ScoreSpread(self.weights + other.weights)

    def scaled_to(self, total: float) -> "ScoreSpread":
        return ScoreSpread(self.weights * (total / (self.weights.sum() or 1)))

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
    size: int

    def merge(self, other: "RowDraw") -> "RowDraw":
        lots = np.concatenate([self.lots, other.lots])
        kept = np.argsort(lots)[: self.size]
        table = pa.concat_tables([self.table, other.table], promote_options="permissive").take(kept)
        return RowDraw(table, lots[kept], np.append(self.weights, other.weights)[kept], self.size)

    def spread(self, model: Model) -> ScoreSpread:
        records = pa.RecordBatch.from_pydict(
            {name: self.table[name].combine_chunks() for name in self.table.column_names}
        )
        log_joint = model.log_joint(Batch(records, bind(model, Schema(records.schema))))
        return ScoreSpread.of(model.posterior(log_joint), self.weights)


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
        return RowDraw(table, lots[kept], rows.weights_or_ones[kept], size)


def _plain(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
