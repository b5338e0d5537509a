"""The variables of a network as a user declares them, and the checks on that declaration."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.schema import fold
from bayes_spark.inference.graph import find_cycle
from bayes_spark.limits import MAX_TABLE_ENTRIES, MAX_TABLE_PARENTS

_ROUNDING = 5e-4 + 1e-12  # of an entry that is written to three places
_MOST_ROUNDING = 0.02  # of a whole row, so that a wrong entry among many is still found
_KEYS = ("states", "parents", "table")


class DefinitionError(BayesError):
    """A fault in one variable, and perhaps in one row of its table, named by parent states."""

    def __init__(self, variable: str, problem: str, row: tuple[str, ...] | None = None) -> None:
        super().__init__(variable, problem, row)
        self.variable, self.problem, self.row = variable, problem, row

    def __str__(self) -> str:
        row = f", row ({', '.join(self.row)})" if self.row else ""
        return f'Variable "{self.variable}"{row}: {self.problem}'


@dataclass(frozen=True, eq=False)
class Variable:
    """`table` is shaped (*parent states, states). Training fills in what is left empty."""

    name: str
    states: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    table: np.ndarray | None = None


def state_name(value: Any) -> str:
    """The name of the state that a Python or TOML value stands for."""
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def find_name(name: object, variables: Collection[str]) -> str | None:
    """The variable of this name, or the only one that differs by case and spacing alone."""
    if not isinstance(name, str):
        return None
    alike = [name] if name in variables else [v for v in variables if fold(v) == fold(name)]
    return alike[0] if len(alike) == 1 else None


def position_of(name: str, variables: Sequence[str], named_by: str) -> int:
    """Where a variable is, whatever the case of its name."""
    found = find_name(name, variables)
    if found is None:
        raise BayesError(
            f'{named_by} names "{name}", which is not a variable of the network. '
            + suggest(name, variables)
        )
    return variables.index(found)


def declare(definitions: Mapping[str, Mapping[str, Any]]) -> tuple[Variable, ...]:
    """Checked variables, from each name's `states`, `parents` and `table`."""
    if not isinstance(definitions, Mapping) or not definitions:
        raise BayesError(
            "A network needs at least one variable. Map each name to its states, parents and table."
        )
    outlines = {name: _outline(name, fields) for name, fields in definitions.items()}
    _check_graph(outlines)
    variables = []
    for name, outline in outlines.items():
        table = definitions[name].get("table")
        if table is not None:
            table = _table(outline, [outlines[parent] for parent in outline.parents], table)
        variables.append(Variable(name, outline.states, outline.parents, table))
    return tuple(variables)


def definitions_of(variables: Iterable[Variable]) -> dict[str, dict[str, Any]]:
    """The inverse of `declare`, in plain lists and numbers."""
    return {
        v.name: {"states": v.states, "parents": v.parents}
        | ({} if v.table is None else {"table": v.table.tolist()})
        for v in variables
    }


def _outline(name: str, fields: Mapping[str, Any]) -> Variable:
    if not isinstance(name, str) or not name:
        raise DefinitionError(name, "a name must be text, and not empty. Rename it.")
    if not isinstance(fields, Mapping):
        raise DefinitionError(name, f"found {fields!r}. Give its states, parents and table.")
    for key in fields:
        if key not in _KEYS:
            raise DefinitionError(name, f'unknown key "{key}". {suggest(str(key), _KEYS)}')
    return Variable(name, _names(name, fields, "states"), _names(name, fields, "parents"))


def _names(variable: str, fields: Mapping[str, Any], key: str) -> tuple[str, ...]:
    values = fields.get(key, ())
    if not _is_list(values):
        raise DefinitionError(variable, f"its {key} are {values!r}. Give a list of names.")
    names = tuple(state_name(value) for value in values)
    for name, times in Counter(names).items():
        if times > 1:
            raise DefinitionError(variable, f'"{name}" is among its {key} twice. Remove one.')
    return names


def _is_list(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str)


def _check_graph(outlines: Mapping[str, Variable]) -> None:
    names = list(outlines)
    position = {name: i for i, name in enumerate(names)}
    for name, outline in outlines.items():
        for parent in outline.parents:
            if parent not in outlines:
                problem = f'its parent "{parent}" is not a variable. {suggest(parent, names)}'
                raise DefinitionError(name, problem)
    cycle = find_cycle([[position[p] for p in outline.parents] for outline in outlines.values()])
    if cycle:
        path = " -> ".join(names[i] for i in cycle)
        raise DefinitionError(names[cycle[0]], f"it is on the cycle {path}. Remove one arc.")


def table_shape(variable: Variable, parents: Sequence[Variable]) -> tuple[int, ...]:
    """(*parent states, states), refused if no table of that shape can be held."""
    for member in (*parents, variable):
        if not member.states:
            problem = f'its table needs the states of "{member.name}". List them.'
            raise DefinitionError(variable.name, problem)
    shape = tuple(len(member.states) for member in (*parents, variable))
    if len(parents) > MAX_TABLE_PARENTS or prod(shape) > MAX_TABLE_ENTRIES:
        raise DefinitionError(
            variable.name,
            f"its table is too large: the limits are {MAX_TABLE_PARENTS} parents and "
            f"{MAX_TABLE_ENTRIES:,} entries. Give it fewer parents.",
        )
    return shape


def _table(variable: Variable, parents: Sequence[Variable], given: Any) -> np.ndarray:
    shape = table_shape(variable, parents)
    if isinstance(given, Mapping) and parents:
        table = _table_from_rows(variable, parents, given, shape)
    else:
        table = _numbers(variable, given, None)
        if table.shape not in (shape, (prod(shape[:-1]), shape[-1])):
            raise DefinitionError(
                variable.name,
                f"its table has shape {table.shape}, and {shape} is expected. "
                "Give a probability for each state, for each combination of parent states.",
            )
    table = _normalised(variable, parents, table.reshape(shape))
    table.flags.writeable = False
    return table


def _table_from_rows(
    variable: Variable, parents: Sequence[Variable], given: Mapping, shape: tuple[int, ...]
) -> np.ndarray:
    table, filled = np.zeros(shape), np.zeros(shape[:-1], bool)
    positions = [{state: i for i, state in enumerate(parent.states)} for parent in parents]
    for row, values in _rows(given, (), len(parents)):
        if len(row) != len(parents):
            problem = f"expected one state for each of {', '.join(variable.parents)}."
            raise DefinitionError(variable.name, problem, row)
        for parent, known, state in zip(parents, positions, row, strict=True):
            if state not in known:
                problem = f'"{parent.name}" has no state "{state}". {suggest(state, known)}'
                raise DefinitionError(variable.name, problem, row)
        index = tuple(known[state] for known, state in zip(positions, row, strict=True))
        numbers = _numbers(variable, values, row)
        if numbers.shape != shape[-1:]:
            problem = f"found {numbers.size} probabilities. Give {shape[-1]}, one for each state."
            raise DefinitionError(variable.name, problem, row)
        if filled[index]:
            raise DefinitionError(variable.name, "this row is given twice. Remove one.", row)
        table[index], filled[index] = numbers, True
    if not filled.all():
        raise DefinitionError(
            variable.name, "this row is missing. Add it.", _first(parents, ~filled)
        )
    return table


def _rows(given: Any, row: tuple[str, ...], depth: int) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Rows keyed by tuples of parent states, or nested one parent at a time."""
    if not isinstance(given, Mapping) or len(row) >= depth:
        yield row, given
        return
    for key, inner in given.items():
        states = key if isinstance(key, tuple) else (key,)
        yield from _rows(inner, (*row, *map(state_name, states)), depth)


def _numbers(variable: Variable, values: Any, row: tuple[str, ...] | None) -> np.ndarray:
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        problem = "expected lists of numbers, with one probability for each state in order."
        raise DefinitionError(variable.name, problem, row) from None


def _normalised(variable: Variable, parents: Sequence[Variable], table: np.ndarray) -> np.ndarray:
    outside = ~((table >= 0) & (table <= 1 + _ROUNDING))
    if outside.any():
        problem = f"found {table[outside][0]:g}. A probability must be from 0 to 1."
        raise DefinitionError(variable.name, problem, _first(parents, outside))
    sums = table.sum(axis=-1, keepdims=True)
    wrong = abs(sums - 1) > min(_ROUNDING * table.shape[-1], _MOST_ROUNDING)
    if wrong.any():
        problem = f"the probabilities sum to {sums[wrong][0]:.6g}. Make them sum to 1."
        raise DefinitionError(variable.name, problem, _first(parents, wrong))
    # Rows that are right to rounding stay as they are, so that writing and reading changes no bit.
    return table / np.where(abs(sums - 1) > 1e-12, sums, 1.0)


def _first(parents: Sequence[Variable], where: np.ndarray) -> tuple[str, ...]:
    """The parent states of the first marked row."""
    index = np.unravel_index(where.argmax(), where.shape)
    return tuple(parent.states[i] for parent, i in zip(parents, index, strict=False))
