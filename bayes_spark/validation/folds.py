"""The ways to split rows into folds. Each is a key whose part None is in no fold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_spark.engine.keyed import Key, by_values
from bayes_spark.engine.rows import Rows
from bayes_spark.engine.transforms import Parts
from bayes_spark.errors import BayesError
from bayes_spark.features.hashing import hash_rows, mix
from bayes_spark.features.values import text
from bayes_spark.learn.survey import Survey
from bayes_spark.limits import MAX_FOLDS
from bayes_spark.validation.periods import ByTime, Ticks


@dataclass(frozen=True)
class Fold:
    """A model learns from the `training` parts, and is judged on the part that is `held_out`."""

    name: str
    training: tuple[Any, ...]
    held_out: Any


@dataclass(frozen=True)
class ByHash:
    """Rows that agree in these columns are in one fold, whatever their order or partition."""

    columns: tuple[str, ...]
    count: int
    seed: int

    def hashes(self, rows: Rows) -> np.ndarray:
        return rows.batch.derive((ByHash, self.columns), lambda b: hash_rows(b, self.columns))

    def assign(self, rows: Rows) -> tuple[list[Any], np.ndarray]:
        # Mixed again, so that folds are unrelated to the samples that learners draw by hash.
        salt = mix(np.array([self.seed % 2**63 + 1], np.uint64))
        parts = mix(self.hashes(rows) + salt) % np.uint64(self.count)
        return list(range(1, self.count + 1)), parts.astype(np.intp)


@dataclass(frozen=True)
class ByValue:
    """Each value of the column is a fold."""

    column: str

    @property
    def columns(self) -> Iterable[str]:
        return (self.column,)

    def assign(self, rows: Rows) -> tuple[list[Any], np.ndarray]:
        keys, parts = by_values([rows.batch.column(self.column)], len(rows))
        check_fold_count(sum(value is not None for (value,) in keys))
        return [value for (value,) in keys], parts


def folds_of(key: Key, labelled: Sequence[Any], parts: Sequence[Any]) -> list[Fold]:
    """The folds, given the parts that have rows and those of them that have `labelled` ones."""
    check_fold_count(len(labelled))
    if len(labelled) < 2:
        raise BayesError(
            f"The labelled rows fall in {len(labelled)} fold, and cross-validation needs two. "
            "Give more rows, or a --fold-column or --group-column with more values."
        )
    parts, labelled = sorted(parts), sorted(labelled)
    if isinstance(key, ByTime):
        return [Fold(key.names[p], tuple(parts[: parts.index(p)]), p) for p in labelled[1:]]
    return [Fold(text(p), tuple(q for q in parts if q != p), p) for p in labelled]


def surveys_of(found: Survey, key: Key, folds: Sequence[Fold]) -> dict[Fold, Survey]:
    """For each fold that has any, the rows whose labels would be final when it began."""
    if not isinstance(key, ByTime):
        return dict.fromkeys(folds, replace(found, ripe=None))
    if not isinstance(key.periods, Ticks):
        if found.ripe:
            raise BayesError("--label-delay needs one --time-column of dates, times or numbers.")
        return dict.fromkeys(folds, found)
    surveys = {fold: own for fold in folds if (own := found.before(key.cuts[fold.held_out - 1]))}
    if not surveys:
        raise BayesError(
            "No fold has earlier rows whose labels would be final by then, under --label-delay. "
            "Read more of the past, or give more --folds."
        )
    return surveys


def entity_shares(
    found: Survey, key: Key, folds: Sequence[Fold], fold: Fold
) -> tuple[Parts, Parts] | tuple[None, None]:
    """The entities to train on and to judge. In time, each fold holds out its own share of them.

    Snapshots need that where no delay is stated, as a later row repeats an earlier one's label.
    """
    if not isinstance(key, ByTime) or not found.snapshots or found.ripe:
        return None, None
    shares = ByHash((found.snapshots.entity,), max(len(folds), 2), 0)
    own = frozenset([folds.index(fold) + 1])
    return Parts(shares, frozenset(range(1, shares.count + 1)) - own), Parts(shares, own)


def check_fold_count(count: int) -> None:
    if count > MAX_FOLDS:
        raise BayesError(
            f"That makes at least {count:,} folds, and the limit is {MAX_FOLDS}. Ask for fewer; "
            "to keep each value of a column within one fold, use --group-column."
        )
