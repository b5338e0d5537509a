"""How often each combination of several features' values occurs, stored sparsely."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import Classes, align, union
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Categories, Feature, code_type
from bayes_spark.features.hashing import mix
from bayes_spark.features.values import distinct
from bayes_spark.limits import MAX_COMBINATION_CELLS, MAX_COMBINATIONS
from bayes_spark.stats.value_counts import add_columns


def key_parts(count: int) -> np.ndarray:
    """A random odd 64-bit multiplier for each column."""
    return mix(np.arange(1, count + 1, dtype=np.uint64)) | np.uint64(1)


def keys_of(codes: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each combination in (columns, n), to which code 0 adds nothing."""
    keys = np.zeros(codes.shape[1], np.uint64)
    for column, part in zip(codes, key_parts(len(codes)), strict=True):
        keys += column.astype(np.uint64) * part
    return keys


@dataclass(frozen=True)
class Combinations:
    """The complete combinations that occur, in order of their keys.

    `codes` is (features, combinations) and `counts` is (classes, combinations).
    """

    classes: Classes
    features: tuple[Feature, ...]
    codes: np.ndarray
    counts: np.ndarray

    def merge(self, other: "Combinations") -> "Combinations":
        classes = union(self.classes, other.classes)
        counts = np.hstack([part.for_classes(classes).counts for part in (self, other)])
        return _gathered(classes, self.features, np.hstack([self.codes, other.codes]), counts)

    def for_classes(self, classes: Classes) -> "Combinations":
        return replace(self, classes=classes, counts=align(self.counts, self.classes, classes))

    def narrowed(self) -> "Combinations":
        """Under vocabularies of the values that occur. `adopt` puts it back in order."""
        features, codes = list(self.features), self.codes.copy()
        for i, feature in enumerate(features):
            if isinstance(feature, Categories):
                used, places = np.unique(codes[i], return_inverse=True)
                features[i] = Categories(feature.column, feature.values.take(used - 1), len(used))
                codes[i] = places + 1
        return replace(self, features=tuple(features), codes=codes)


@dataclass(frozen=True)
class CountCombinations(Request[Combinations]):
    features: tuple[Feature, ...]

    @property
    def columns(self) -> Iterable[str]:
        return [feature.column for feature in self.features]

    def measure(self, rows: Rows) -> Combinations:
        codes = np.array([rows.batch.codes(feature) for feature in self.features])
        keys, indices = distinct(pa.array(keys_of(codes)))
        examples = np.empty(len(keys), np.intp)
        examples[indices] = np.arange(len(rows))
        complete = codes[:, examples].all(axis=0)
        size = int(complete.sum())
        _check_size(size, rows.classes, self.features)
        cells = np.where(complete, np.cumsum(complete) - 1, size)[indices]
        counts = rows.count(cells, size + 1)[:, :size]
        return _gathered(rows.classes, self.features, codes[:, examples[complete]], counts)

    def adopt(self, statistic: Combinations) -> Combinations:
        olds = zip(statistic.features, self.features, statistic.codes, strict=True)
        codes = np.array([old.translate(new)[column] for old, new, column in olds])
        kept = codes.all(axis=0)
        return _gathered(
            statistic.classes, self.features, codes[:, kept], statistic.counts[:, kept]
        )


def _gathered(
    classes: Classes, features: tuple[Feature, ...], codes: np.ndarray, counts: np.ndarray
) -> Combinations:
    _, first, targets = np.unique(keys_of(codes), return_index=True, return_inverse=True)
    _check_size(len(first), classes, features)
    codes = codes.take(first, axis=1).astype(code_type(max(f.size for f in features)))
    return Combinations(classes, features, codes, add_columns(counts, targets, len(first)))


def _check_size(size: int, classes: Classes, features: tuple[Feature, ...]) -> None:
    limit = min(MAX_COMBINATIONS, MAX_COMBINATION_CELLS // max(len(classes), len(features)))
    if size > limit:
        raise BayesError(
            f"The {len(features):,} columns have more than {limit:,} combinations of values, the "
            "limit of a joint table. Name fewer with --features, or use --classifier kdb."
        )
