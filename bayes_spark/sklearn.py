"""A scikit-learn estimator. It learns in process, from arrays or from data frames as they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, fields
from inspect import Parameter, Signature
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import bayes_spark as bs
from bayes_spark import extras
from bayes_spark.errors import BayesError
from bayes_spark.features.frames import to_arrow
from bayes_spark.options.training import Training

extras.require("sklearn", "bayes_spark.sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils import validation  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets, unique_labels  # noqa: E402

#: The columns that are added to X, by the training option that names each.
_ADDED: dict[str, Any] = {"label": "(label)", "weight": "(sample weight)", "update_by": "(batch)"}
_DEFAULTS = {
    field.name: None if field.default is MISSING else field.default
    for field in fields(Training)
    if field.name not in _ADDED
}


class InputError(BayesError, ValueError):
    """Also a ValueError, which is what scikit-learn's callers catch."""


class BayesClassifier(ClassifierMixin, BaseEstimator):
    """Takes the options of `bs.train` as its parameters. `model_` is the fitted `bs.Model`.

    Strings, dates and missing values need no preparation. An array's columns are x0, x1 and so on.
    """

    def __init__(self, **options: Any) -> None:
        if unknown := options.keys() - _DEFAULTS.keys():
            raise TypeError(f"BayesClassifier has no parameter {', '.join(sorted(unknown))}.")
        for name, value in (_DEFAULTS | options).items():
            setattr(self, name, value)

    # scikit-learn finds an estimator's parameters here.
    __init__.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter("self", Parameter.POSITIONAL_ONLY)]
        + [Parameter(name, Parameter.KEYWORD_ONLY, default=x) for name, x in _DEFAULTS.items()]
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "BayesClassifier":
        """Learn from these rows alone. A weight says how many rows its row stands for."""
        with _as_value_errors():
            table, y = self._batch(X, y, sample_weight, 0)
            options = self.get_params(deep=False) | _ADDED
            options["weight_kind"] = options["weight_kind"] or "count"
            self.model_ = bs.train(table, **options)
        self.classes_ = unique_labels(y)
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> "BayesClassifier":
        """Add these rows, as `bs.update` does: the first batch settles the roles and the bins.

        A class may arrive in any batch. `classes` gives each a column before it has arrived.
        """
        if hasattr(self, "model_"):
            with _as_value_errors():
                table, y = self._batch(X, y, sample_weight, len(self.model_.history))
                known = unique_labels(self.classes_, y)
                self.model_ = bs.update(self.model_, table, accept="odd-labels")
        else:
            known = self.fit(X, y, sample_weight).classes_
        self.classes_ = known if classes is None else unique_labels(known, classes)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), in the order of `classes_`."""
        validation.check_is_fitted(self, "model_")
        with _as_value_errors():
            table = self._table(X, reset=False)
            found = self.model_.predict_proba(table)
        chances = np.zeros((len(table), len(self.classes_)))
        chances[:, pd.Index(self.classes_).get_indexer(self.model_.labels.to_pylist())] = found
        return chances

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _batch(self, X: Any, y: Any, sample_weight: Any, number: int) -> tuple[pa.Table, Any]:
        """X with the added columns, and y as an array."""
        table = self._table(X, reset=not number)
        if y is None:
            raise InputError("BayesClassifier requires y to be passed, but the target y is None.")
        y = validation.column_or_1d(y, warn=True)
        validation.assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        validation.check_consistent_length(range(len(table)), y, weights)
        if weights.ndim != 1 or not weights.any():
            raise InputError("sample_weight needs one weight for each row, and not all zero.")
        added = y, weights, np.full(len(y), number)
        for name, column in zip(_ADDED.values(), added, strict=True):
            table = table.append_column(name, pa.array(column))
        return table, y

    def _table(self, X: Any, reset: bool) -> pa.Table:
        """A frame's columns keep their own types. They are matched to training's by position."""
        is_frame = hasattr(X, "columns")
        if not is_frame:
            # NumPy would turn the numbers of a list into strings, if it also holds any.
            dtype = object if isinstance(X, list) else None
            X = validation.check_array(X, dtype=dtype, ensure_all_finite=False, estimator=self)
        validation.validate_data(self, X, reset=reset, skip_check_array=True)
        table = to_arrow(X if is_frame else pd.DataFrame(X))
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(table.num_columns)])
        named = (field.with_name(name) for field, name in zip(table.schema, names, strict=True))
        return pa.Table.from_arrays(table.columns, schema=pa.schema(named))


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except BayesError as error:
        raise InputError(*error.args) from None
