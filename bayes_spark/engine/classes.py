"""Class lists. Each statistic has its own, sorted, and its arrays have the class axis first."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bayes_spark.errors import BayesError
from bayes_spark.limits import MAX_CLASSES

Classes = tuple[Any, ...]

#: The one class of every row, where there is no label.
NO_LABEL: Classes = ("all",)


def union(*lists: Iterable[Any]) -> Classes:
    classes = {value for classes in lists for value in classes}
    check_class_count(len(classes))
    return tuple(sorted(classes))


def check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise BayesError(
            f"The label has at least {count:,} values, and the limit is {MAX_CLASSES:,} classes. "
            "Check that --label names the right column, or group its values."
        )


def align(array: np.ndarray, classes: Sequence[Any], wanted: Sequence[Any]) -> np.ndarray:
    """`array`, (classes, ...), as (wanted, ...), with zeros for a class that it lacks."""
    if tuple(classes) == tuple(wanted):
        return array
    position = {value: i for i, value in enumerate(classes)}
    aligned = np.zeros((len(wanted), *array.shape[1:]), array.dtype)
    for i, value in enumerate(wanted):
        if value in position:
            aligned[i] = array[position[value]]
    return aligned
