"""Class priors that the user gives, and classes as the user names them."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.values import text


def class_index(name: Any, classes: Classes, named_by: str) -> int:
    """The position of a class, given as its value, as its text or as an equal number."""
    names = [text(value) for value in classes]
    if text(name) in names:
        return names.index(text(name))
    if name in classes:
        return classes.index(name)
    if isinstance(classes[0], int | float):
        with suppress(InvalidOperation, ValueError):
            return [Decimal(written) for written in names].index(Decimal(text(name)))
    raise BayesError(
        f'{named_by} names "{text(name)}", which is not a class. {suggest(text(name), names)}'
    )


def positive_class(name: Any, classes: Classes, class_counts: np.ndarray) -> int | None:
    """The named class or, of two, the one that people usually look for."""
    if name is not None:
        return class_index(name, classes, "--positive")
    if len(classes) != 2:
        return None
    return 0 if isinstance(classes[0], str) and class_counts[0] < class_counts[1] else 1


def log_priors(priors: str | Mapping[Any, float], classes: Classes) -> np.ndarray:
    """(classes,). One class may be left out, and then has what remains."""
    if isinstance(priors, str):
        return np.full(len(classes), -np.log(len(classes)))
    given = {class_index(name, classes, "--priors"): p for name, p in priors.items()}
    absent = [i for i in range(len(classes)) if i not in given]
    if len(absent) > 1:
        names = ", ".join(text(classes[i]) for i in absent)
        raise BayesError(f"--priors lacks the classes {names}. Give all classes, or all but one.")
    given |= dict.fromkeys(absent, 1 - sum(given.values()))
    probabilities = np.array([given[i] for i in range(len(classes))])
    if not ((probabilities > 0).all() and abs(probabilities.sum() - 1) < 1e-3):
        found = ", ".join(f"{text(c)}={p:g}" for c, p in zip(classes, probabilities, strict=True))
        raise BayesError(f"--priors gives {found}; each must be above 0, and their sum 1.")
    return np.log(probabilities / probabilities.sum())
