"""A batch with each row's class and weight."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import NO_LABEL, Classes, check_class_count
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch
from bayes_spark.features.values import distinct, python_values


@dataclass(frozen=True, eq=False)
class Rows:
    """`labels` index `classes`, which are those that occur here; -1 is a row with no label.

    `weights` is None where every row counts once. No row has weight 0.
    """

    batch: Batch
    classes: Classes
    labels: np.ndarray
    weights: np.ndarray | None
    #: The rows as each key has split them, so that requests with one key split once.
    splits: dict[Any, dict[Any, "Rows"]] = field(default_factory=dict)

    @classmethod
    def of(cls, batch: Batch, label: str | None, weight: str | None) -> "Rows":
        weights = None if weight is None else _weights(batch, weight)
        if weights is not None and not weights.all():
            counted = np.flatnonzero(weights)
            batch, weights = batch.take(counted), weights[counted]
        if label is None:
            return cls(batch, NO_LABEL, np.zeros(len(batch), np.intp), weights)
        return cls(batch, *_classes(batch.column(label), label), weights)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, indices: np.ndarray) -> "Rows":
        labels = self.labels[indices]
        occurs = np.bincount(labels + 1, minlength=len(self.classes) + 1)[1:] > 0
        if not occurs.all():
            labels = np.append(np.cumsum(occurs) - 1, -1)[labels]
        classes = tuple(value for value, kept in zip(self.classes, occurs, strict=True) if kept)
        weights = None if self.weights is None else self.weights[indices]
        return Rows(self.batch.take(indices), classes, labels, weights)

    @cached_property
    def _with_labels(self) -> "Rows | None":
        has_label = self.labels >= 0
        return None if has_label.all() else self.take(np.flatnonzero(has_label))

    @property
    def labelled(self) -> "Rows":
        return self if self._with_labels is None else self._with_labels

    @property
    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def _narrow_labels(self) -> np.ndarray:
        return self.labels.astype(np.int16)

    def count(self, codes: np.ndarray | int, size: int) -> np.ndarray:
        """The weight of labelled rows at each code below `size`: (classes, size)."""
        cells = self._narrow_labels.astype(
            np.min_scalar_type(-max(len(self.classes), 1) * size - 1)
        )
        cells *= size
        np.add(cells, codes, out=cells, casting="unsafe")
        counts = np.bincount(cells, self.weights, len(self.classes) * size)
        return counts.astype(np.float64, copy=False).reshape(len(self.classes), size)


def _weights(batch: Batch, name: str) -> np.ndarray:
    weights = batch.numbers(name)
    bad = weights[~(np.isfinite(weights) & (weights >= 0))]
    if len(bad):
        found = "a missing value" if np.isnan(bad[0]) else f"{bad[0]:g}"
        raise BayesError(
            f'The weight column "{name}" holds {found}; a weight is a finite number, 0 or more. '
            "Mend those rows, or leave them out with --where."
        )
    return weights


def _classes(column: pa.Array, name: str) -> tuple[Classes, np.ndarray]:
    values, indices = distinct(column, narrow=True)
    used = np.flatnonzero(np.bincount(indices, minlength=len(values) + 1)[:-1])
    check_class_count(len(used))
    found = python_values(values.take(used), name)
    classes = tuple(sorted(set(found) - {""}))  # Empty text is no label, as in a CSV file.
    position = {value: i for i, value in enumerate(classes)}
    codes = np.full(len(values) + 1, -1, np.intp)
    codes[used] = [position.get(value, -1) for value in found]
    return classes, codes.take(indices)
