"""The action of least expected cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import Classes
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch
from bayes_spark.features.schema import NUMBERS
from bayes_spark.features.values import text
from bayes_spark.model.priors import class_index
from bayes_spark.options.costs import CostOptions
from bayes_spark.scoring.scorer import Scored


@dataclass(frozen=True, eq=False)
class Costs:
    """A row's costs are `fixed` plus each column's value times its rates, all (actions, classes).

    A row that lacks a finite value in one of those columns has the cost NaN.
    """

    actions: tuple[str, ...]
    fixed: np.ndarray
    rates: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, options: CostOptions, classes: Classes) -> "Costs | None":
        if options.costs is not None and options.miss_cost:
            raise BayesError("--costs and --miss-cost both set the costs. Give one of them.")
        if options.miss_cost:
            return _matrix(_long_form(options.miss_cost, classes), classes, "--miss-cost")
        return None if options.costs is None else _matrix(options.costs, classes, "--costs")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.rates)

    def expected(self, posterior: np.ndarray, batch: Batch) -> np.ndarray:
        """Each action's expected cost, (actions, rows), under a posterior of (classes, rows)."""
        total = self.fixed @ posterior
        for column, rates in self.rates.items():
            total += rates @ posterior * _amounts(batch, column)
        return total

    def incurred(self, labels: np.ndarray, batch: Batch) -> np.ndarray:
        """Each action's cost, (actions, rows), where `labels` index each row's true class."""
        total = self.fixed[:, labels]
        for column, rates in self.rates.items():
            total += rates[:, labels] * _amounts(batch, column)
        return total


@dataclass(frozen=True)
class Decision:
    """Score columns. A tie goes to the first action, and a row of unknown cost gets nulls."""

    costs: Costs

    fields = (pa.field("decision", pa.string()), pa.field("expected_cost", pa.float64()))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.costs.columns

    def arrays(self, scored: Scored) -> Sequence[pa.Array]:
        expected = self.costs.expected(scored.posterior, scored.batch)
        least = expected.min(axis=0)
        unknown = np.isnan(least)
        chosen = pa.array(expected.argmin(axis=0), mask=unknown)
        return [pa.array(self.costs.actions).take(chosen), pa.array(least, mask=unknown)]


def _amounts(batch: Batch, column: str) -> np.ndarray:
    if (kind := batch.binding.kinds[column]) not in (*NUMBERS, "null"):
        raise BayesError(
            f'A cost depends on column "{column}", which is {kind}; expected a number. Cast it.'
        )
    amounts = batch.numbers(column)
    return np.where(np.isfinite(amounts), amounts, np.nan)


def _long_form(miss_costs: Mapping[Any, Any], classes: Classes) -> dict[str, dict[str, Any]]:
    """One action for each class, which is free when it is right."""
    names = [text(value) for value in classes]
    errors: dict[str, Any] = dict.fromkeys(names, 1)
    for name, cost in miss_costs.items():
        if isinstance(cost, str):
            try:
                cost = float(cost)
            except ValueError:
                cost = {"column": cost}
        errors[names[class_index(name, classes, "--miss-cost")]] = cost
    return {action: {c: cost for c, cost in errors.items() if c != action} for action in names}


def _matrix(table: Any, classes: Classes, named_by: str) -> Costs:
    if len(table) < 2 or not all(isinstance(costs, Mapping) for costs in table.values()):
        raise BayesError(
            f"{named_by} needs two or more actions, each a table of costs by true class, such as "
            "[decline] with ok = 10. An action that is always free is an empty table."
        )
    fixed = np.zeros((len(table), len(classes)))
    rates: dict[str, np.ndarray] = {}
    positions: dict[Any, int] = {}
    for a, (action, costs) in enumerate(table.items()):
        for name, cost in costs.items():
            if name not in positions:
                positions[name] = class_index(name, classes, named_by)
            cell = a, positions[name]
            if not _is_cost(cost):
                raise BayesError(
                    f'{named_by} gives "{text(action)}" the cost {cost!r} under "{text(name)}"; '
                    'expected a finite number, or { column = "amount", times = 1, plus = 0 }.'
                )
            if isinstance(cost, Mapping):
                rates.setdefault(cost["column"], np.zeros_like(fixed))[cell] = cost.get("times", 1)
                cost = cost.get("plus", 0)
            fixed[cell] = cost
    return Costs(tuple(map(text, table)), fixed, rates)


def _is_cost(cost: Any) -> bool:
    def is_number(value: Any) -> bool:
        return isinstance(value, Real | Decimal) and not isinstance(value, bool) and isfinite(value)

    if not isinstance(cost, Mapping):
        return is_number(cost)
    others = {key: value for key, value in cost.items() if key != "column"}
    is_linear = others.keys() <= {"times", "plus"} and all(map(is_number, others.values()))
    return isinstance(cost.get("column"), str) and is_linear
