"""Prints a tree of expressions as text, in SQL or in JavaScript."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from bayes_spark.exports.expressions import Expr, constant, place_in_table, stages

#: Each operation's format string. The fields are its arguments, in order.
COMMON = {
    "minus": "({0} - {1})",
    "times": "({0} * {1})",
    "over": "({0} / {1})",
    "modulo": "({0} % {1})",
    "less": "{0} < {1}",
    "square": "pow({0}, 2)",
    "greatest": "greatest({all})",
    "least": "least({all})",
    "real": "{0}",
    **{name: name + "({0})" for name in ("abs", "exp", "ln", "sqrt", "floor")},
}


def folds(template: str) -> dict[str, str]:
    """The folds of a language in which `template` runs STEP from START, as `a` meets each `b`."""
    steps = {
        "sum_of": ("0e0", "a + b"),
        "max_of": ("-1e300", "greatest(a, b)"),
        "log_sum_of": ("-1e300", "greatest(a, b) + ln(1 + exp(-abs(a - b)))"),
    }
    return {op: template.replace("START", a).replace("STEP", b) for op, (a, b) in steps.items()}


class Printer(ABC):
    """An operation is printed by its entry in `syntax`, or else by the method of its name."""

    def __init__(self, syntax: Mapping[str, str], results: Sequence[Expr]) -> None:
        self.syntax = syntax
        self.stages = stages(results)
        values = (value for stage in self.stages for value in stage)
        self.names = {value: f"{value.data}_{i}" for i, value in enumerate(values)}

    def print(self, value: Expr) -> str:
        if method := getattr(self, f"print_{value.op}", None):
            return method(value)
        return self.format(value.op, *map(self.print, value.args), type=value.type)

    def format(self, op: str, *args: str, type: str = "real", **fields: str) -> str:
        spelt = self.syntax.get(f"{type}_type")
        return self.syntax[op].format(*args, all=", ".join(args), type=spelt, **fields)

    @abstractmethod
    def table(self, cells: np.ndarray, type: str) -> str:
        """A constant array."""

    def print_named(self, value: Expr) -> str:
        return self.names[value]

    def print_axis(self, value: Expr) -> str:
        return value.data[0]

    def print_constant(self, value: Expr) -> str:
        digits = repr(value.data)
        if value.type == "real":  # Without an exponent, SQL would read a decimal.
            digits = self.format("real", digits if "e" in digits else f"{digits}e0")
        return f"({digits})" if digits.startswith("-") else digits

    def print_sum(self, value: Expr) -> str:
        """Nested in groups, since a long chain would overflow a parser's stack."""
        terms = list(map(self.print, value.args))
        while len(terms) > 16:
            terms = [f"({' + '.join(terms[i : i + 16])})" for i in range(0, len(terms), 16)]
        return f"({' + '.join(terms)})"

    def print_lookup(self, value: Expr) -> str:
        table = self.table(value.data.ravel(), value.type)
        return self.format("at", table, self.print(place_in_table(value)), type=value.type)

    def print_bin(self, value: Expr) -> str:
        tests = (self.print(value.args[0] < constant(float(cut))) for cut in value.data)
        branches = [self.format("branch", test, str(i)) for i, test in enumerate(tests, 1)]
        return self.format("case", " ".join(branches), str(len(branches) + 1))
