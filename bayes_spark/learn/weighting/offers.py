"""Evidence that other models offer to `auto`, where each is one term with one weight.

A row's evidence always comes from a model that did not learn it, so memorising earns no weight.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_spark.engine.classes import Classes, align
from bayes_spark.engine.plan import Plan, together
from bayes_spark.engine.rows import Rows
from bayes_spark.engine.transforms import under
from bayes_spark.features.encoding import Feature
from bayes_spark.features.hashing import hash_rows
from bayes_spark.features.standardised import Standardised
from bayes_spark.learn.classifiers.gaussian import covariance_form
from bayes_spark.learn.row_weights import in_own_units
from bayes_spark.learn.smoothing import normalised
from bayes_spark.learn.task import Task
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.discriminant import DiscriminantBlock
from bayes_spark.model.blocks.weighted import finite
from bayes_spark.stats.coded import Coded, as_factor
from bayes_spark.stats.histogram import Histogram
from bayes_spark.stats.products import sum_products

COUNTED, SLANTED = "(counted)", ("(linear)", "(quadratic)")
#: A fold's model keeps a trace of its own rows, for tables that have few distinct ones.
_FOLDS, _TRACE = 4, 2.0**-6
_DISCRIMINANT_FOLDS, _MOST_NUMBERS, _CLIPPED = 10, 32, 0.005


@dataclass(frozen=True, eq=False)
class Counted:
    """Naive Bayes: each feature's smoothed `counts`, (classes, codes), of rows in the `classes`."""

    classes: Classes
    features: tuple[Feature, ...]
    counts: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, task: Task, features: Sequence[Feature]) -> "Counted":
        from scipy.special import gammaln

        shares = normalised(task.profile.class_counts + 0.5)[:, None]
        strengths, smoothed = np.geomspace(0.1, 3000, 14)[:, None, None], []
        for counts in (task.profile.margin(feature) for feature in features):
            likelihood = (gammaln(counts + strengths * shares) - gammaln(strengths * shares)).sum(1)
            likelihood -= (gammaln(counts.sum(axis=0) + strengths) - gammaln(strengths))[:, 0]
            smoothed.append(counts + strengths[likelihood.sum(axis=1).round(6).argmax()] * shares)
        return cls(task.classes, tuple(features), tuple(smoothed))

    @property
    def columns(self) -> Iterable[str]:
        return [feature.column for feature in self.features]

    def tables(self) -> Iterator[tuple[Feature, np.ndarray, np.ndarray]]:
        """Each feature's log terms and their variances, both (classes, codes)."""
        for feature, counts in zip(self.features, self.counts, strict=True):
            values = np.log(counts / counts[:, 1:].sum(axis=1, keepdims=True))
            is_known = np.arange(feature.size + 1) > 0
            doubts = np.where(is_known, 1 / (counts + 0.5), values[:, 1:].var(axis=1)[:, None])
            yield feature, values * is_known, doubts

    def evidence(self, rows: Rows) -> Iterable[np.ndarray]:
        """Each row is left out of its own class's counts."""
        labels = np.array([*map(self.classes.index, rows.classes)], np.intp)[rows.labels]
        total, own = np.zeros((len(self.classes), len(rows))), np.zeros(len(rows))
        for (feature, values, _), counts in zip(self.tables(), self.counts, strict=True):
            codes = rows.batch.codes(feature)
            total += values.take(codes, axis=1)
            share = np.minimum(rows.weights_or_ones, 1) / counts[labels, codes]
            own += np.log1p(-np.minimum(share, 0.9999)) * (codes > 0)
        total[labels, np.arange(len(rows))] += own
        return [total]


@dataclass(frozen=True, eq=False)
class Sides:
    """The terms of text, sequence and Gaussian columns, by `names`. A row takes them from the
    `models` of its fold, which the hash of the `hashed` columns gives."""

    classes: Classes
    names: tuple[str, ...]
    models: tuple[tuple[Classes, tuple[Block, ...]], ...]
    hashed: tuple[str, ...] = ()

    @property
    def columns(self) -> Iterable[str]:
        read = (name for _, blocks in self.models for block in blocks for name in block.columns)
        return (*read, *self.hashed)

    def evidence(self, rows: Rows) -> Iterable[np.ndarray]:
        terms = {name: np.zeros((len(self.classes), len(rows))) for name in self.names}
        folds = hash_rows(rows.batch, self.hashed) % np.uint64(len(self.models))
        for fold, (classes, blocks) in enumerate(self.models):
            own = np.flatnonzero(folds == fold)
            for name, term in (pair for b in blocks for pair in b.terms(rows.batch.take(own))):
                if name in terms:
                    term = finite(term)
                    terms[name][:, own] += align(term - term.mean(axis=0), classes, self.classes)
        return terms.values()


@dataclass(frozen=True)
class _Without:
    columns: tuple[str, ...]
    fold: int

    def apply(self, rows: Rows) -> Rows:
        hashes = rows.batch.derive(self.columns, lambda batch: hash_rows(batch, self.columns))
        shares = np.where(hashes % np.uint64(_FOLDS) == self.fold, _TRACE, 1)
        return replace(rows, weights=rows.weights_or_ones * shares, splits={})


def side_names(task: Task) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for block in task.side_blocks for name in block.columns))


def folded_sides(task: Task, train: Callable[..., Plan[Any]]) -> Plan[Sides]:
    """The side columns' models, trained again without each fold. The folds share their passes."""
    names = side_names(task)
    hashed = (*names, *(feature.column for feature in task.features))
    options = replace(in_own_units(task.options), classifier="naive", calibrate=False, update_by=())
    options = replace(options, covariance=covariance_form(task.options), label_delay=None)
    options = replace(options, time_column=None, half_life=None, monotone={}, cuts={})
    columns = tuple(column for column in task.columns if column.name in names)
    models = yield from together(
        under(_Without(hashed, fold), train(options, columns, None, task.classes))
        for fold in range(_FOLDS)
    )
    return Sides(task.classes, names, tuple((m.classes, m.blocks) for m in models), hashed)


def choose_scales(task: Task) -> tuple[Standardised, ...]:
    """The numbers of the discriminants, if there are two or more."""
    options, scales = task.options, []
    for name in (feature.column for feature in task.features):
        profile, apart = (
            task.profile.columns[name],
            (*options.cuts, *options.monotone, options.time_column),
        )
        if isinstance(profile, Histogram) and name not in apart:
            shares = np.round(normalised(profile.counts.sum(axis=0)), 12)
            ends = np.searchsorted(np.cumsum(shares), [_CLIPPED, 1 - _CLIPPED])
            low, high = profile.values.take(ends, mode="clip").tolist()
            if -1e150 < low < high < 1e150:
                # Rounded outwards, so that the model holds no row's own number.
                step = 2.0 ** np.floor(np.log2((high - low) / 64))
                low, high = (low // step - 1 / 3) * step, (high // step + 4 / 3) * step
                values = profile.values.clip(low, high)
                centre = float(shares @ values)
                spread = float(shares @ (values - centre) ** 2) ** 0.5
                scales.append(Standardised(name, low, high, centre, spread))
    most = min(_MOST_NUMBERS, int((2**15 / len(task.classes)) ** 0.5))
    return tuple(scales[:most]) if scales[1:] and options.max_parents != 0 else ()


@dataclass(frozen=True, eq=False)
class Discriminants:
    """Linear and quadratic discriminants, for the slanted boundaries that bins cannot draw.

    `sums` are those of products, (classes, 1 + numbers, 1 + numbers), in observations. Each of
    the `forms` is the share of a class's covariance that is the pooled one, and the t's freedom."""

    scales: tuple[Standardised, ...]
    sums: np.ndarray
    forms: tuple[tuple[float, float], ...]

    @cached_property
    def blocks(self) -> list[DiscriminantBlock]:
        return [_estimate(self.scales, self.sums, *form) for form in self.forms]

    @property
    def columns(self) -> Iterable[str]:
        return [scale.column for scale in self.scales]

    def evidence(self, rows: Rows) -> Iterable[np.ndarray]:
        """One row among so many changes the estimates too little to need leaving out."""
        return [sum(term for _, term in block.terms(rows.batch)) for block in self.blocks]  # type: ignore[misc]

    def weighted(self, weights: Iterable[float]) -> Iterator[DiscriminantBlock]:
        for block, weight in zip(self.blocks, weights, strict=True):
            if weight:
                yield replace(
                    block, heights=block.heights * weight, steepness=block.steepness * weight
                )

    def held_out(self, rows: Coded) -> np.ndarray:
        """(forms, channels, rows): each tenth of these rows under the sums without it."""
        values = np.vstack([np.ones(len(rows)), np.nan_to_num(rows.numbers)])
        present, one = ~np.isnan(rows.numbers), rows.weights / np.maximum(rows.copies, 1)
        folds = np.argsort(np.argsort(rows.labels, kind="stable")) % _DISCRIMINANT_FOLDS
        terms = np.zeros((len(self.blocks), len(self.sums), len(rows)))
        for fold in range(_DISCRIMINANT_FOLDS):
            own = np.flatnonzero(folds == fold)
            seen = values.take(own, axis=1), present.take(own, axis=1)
            rest = self.sums - sum_products(seen[0], rows.labels[own], one[own], len(self.sums))
            for term, block in zip(terms, replace(self, sums=rest).blocks, strict=True):
                term[:, own] = sum(block.evidence(*seen))
        return np.array([as_factor(term) for term in terms])


def _estimate(
    scales: tuple[Standardised, ...], sums: np.ndarray, pooled_share: float, freedom: float
) -> DiscriminantBlock:
    """From sums of products, (classes, 1 + columns, 1 + columns)."""
    size = len(scales)
    rows = np.maximum(sums[:, :1, :1], 0)
    means = sums[:, 1:, :1] / (rows + 1e-3)
    scatter = sums[:, 1:, 1:] - means * sums[:, :1, 1:]
    pooled = (scatter.sum(axis=0) + 0.1 * size * np.eye(size)) / (rows.sum() + 1)
    pooled += 1e-4 * np.eye(size)
    borrowed = 1 + size / 4
    own = (scatter + borrowed * pooled) / (rows + borrowed)
    whitening = np.linalg.inv(np.linalg.cholesky(own + pooled_share * (pooled - own)))
    heights = np.log(np.diagonal(whitening, axis1=1, axis2=2))
    coefficients = np.concatenate([-whitening @ means, np.tril(whitening)], axis=2) / freedom**0.5
    return DiscriminantBlock(
        scales, coefficients, heights - heights.mean(axis=0), (freedom + 1) / 2
    )
