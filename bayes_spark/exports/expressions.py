"""A typed tree of expressions over one row. SQL, ONNX and the report's page are printed from it.

Two rules let every printer evaluate a tree as its engine likes. A comparison with a missing
number is false. An index is in range even in the branch of a `when` that is not taken.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

Type = Literal["bool", "int", "real", "text", "reason"]
Operand: TypeAlias = "Expr | float"

#: Stands for the log of 0, so that no sum or difference is NaN in any engine.
LOG_ZERO = -1e250


class NotExact(Exception):
    """A part of the model has no exact formula. The message completes "the model ..."."""


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    """A value of `type` or, with a `size`, an array of at most that many, counted from 0.

    `data` is what `op` needs beside its `args`, such as a table. `stage` is the length of the
    longest chain of named values that ends here.
    """

    op: str
    type: Type
    args: tuple["Expr", ...] = ()
    data: Any = None
    size: int | None = None
    stage: int = field(init=False)

    def __post_init__(self) -> None:
        before = max((arg.stage for arg in self.args), default=0)
        object.__setattr__(self, "stage", before + (self.op == "named"))

    def __add__(self, other: Operand) -> "Expr":
        return call("sum", self, other)

    def __sub__(self, other: Operand) -> "Expr":
        return call("minus", self, other)

    def __mul__(self, other: Operand) -> "Expr":
        return call("times", self, other)

    def __truediv__(self, other: Operand) -> "Expr":
        return call("over", self, other)

    def __mod__(self, other: Operand) -> "Expr":
        return call("modulo", self, other)

    def __lt__(self, other: Operand) -> "Expr":
        return Expr("less", "bool", _alike(self, other))

    def __gt__(self, other: Operand) -> "Expr":
        return Expr("less", "bool", _alike(other, self))

    def equals(self, other: Operand) -> "Expr":
        return Expr("equal", "bool", _alike(self, other))

    def __getitem__(self, index: "Expr | int") -> "Expr":
        return Expr("at", self.type, (self, _typed(index, "int")))


def constant(value: float) -> Expr:
    return _typed(value, "real" if isinstance(value, float) else "int")


def text(value: str) -> Expr:
    return Expr("constant", "text", data=value)


def call(op: str, *operands: Operand) -> Expr:
    """Arithmetic, or `abs`, `exp`, `ln`, `sqrt`, `square`, `floor`, `greatest` or `least`."""
    args = _alike(*operands)
    return Expr(op, args[0].type, args)


def total(terms: Iterable[Operand]) -> Expr:
    first, *rest = list(terms) or [0.0]
    return call("sum", first, *rest) if rest else _alike(first)[0]


def when(test: Expr, then: Operand, otherwise: Operand) -> Expr:
    branches = _alike(then, otherwise)
    return Expr("when", branches[0].type, (_typed(test, "bool"), *branches))


def is_missing(value: Expr) -> Expr:
    return Expr("is_missing", "bool", (value,))


def lookup(table: np.ndarray, *indices: "Expr | int") -> Expr:
    """The cell of a constant array, by one index for each axis."""
    assert table.ndim == len(indices)
    kind: Type = "real" if table.dtype.kind == "f" else "text" if table.dtype.kind == "O" else "int"
    cells = np.maximum(table.astype(float), LOG_ZERO) if kind == "real" else table
    return Expr("lookup", kind, tuple(_typed(index, "int") for index in indices), cells)


def place_in_table(cell: Expr) -> Expr:
    """Where the cell of a `lookup` is among the table's cells, laid end to end."""
    strides = np.cumprod([1, *cell.data.shape[:0:-1]])[::-1].tolist()
    return total(i if n == 1 else i * n for i, n in zip(cell.args, strides, strict=True))


def axis(name: Literal["c", "k", "s"], size: int) -> Expr:
    """The index of a `vector`. One over `s` is folded at once, and may stand within another."""
    return Expr("axis", "int", data=(name, size))


def vector(index: Expr, body: Expr, length: Expr | None = None) -> Expr:
    """`body` for each value of an axis. Those from `length` on are not read, and may be skipped."""
    size = index.data[1]
    return Expr("vector", body.type, (index, body, length or constant(size)), size=size)


def array(items: Sequence[Expr]) -> Expr:
    return Expr("array", items[0].type, _alike(*items), size=len(items))


def fold(op: Literal["sum", "max", "log_sum"], array: Expr) -> Expr:
    """`log_sum` is the log of the sum of the exponentials."""
    assert array.size is not None and array.type == "real"
    return Expr(f"{op}_of", "real", (array,))


def named(prefix: str, value: Expr) -> Expr:
    """A value that is computed once for a row. It has no axis but that of its own vector."""
    return Expr("named", value.type, (value,), prefix, value.size)


def stages(results: Sequence[Expr]) -> list[list[Expr]]:
    """The named values that the results need. Each needs only the row and the stages before."""
    found: list[list[Expr]] = [[] for _ in range(max(result.stage for result in results))]
    seen, pending = set(), list(reversed(results))
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            pending += reversed(value.args)
            if value.op == "named":
                found[value.stage - 1].append(value)
    return found


def _alike(*operands: Operand) -> tuple[Expr, ...]:
    """Operands of one type, which Python's numbers take from the others."""
    typed = [x for x in operands if isinstance(x, Expr)] or [constant(operands[0])]  # type: ignore[arg-type]
    return tuple(_typed(operand, typed[0].type) for operand in operands)


def _typed(operand: Operand, wanted: Type) -> Expr:
    if isinstance(operand, Expr):
        assert (operand.type, operand.size) == (wanted, None), f"{operand.op} is no {wanted}"
        return operand
    if np.isinf(operand):
        raise NotExact("has an infinite cut or parameter")
    return Expr("constant", wanted, data=float(operand) if wanted == "real" else int(operand))
