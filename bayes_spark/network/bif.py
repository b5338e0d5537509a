"""Reading the Bayesian Interchange Format. Every fault is reported with its line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from bayes_spark.errors import BayesError, suggest
from bayes_spark.limits import MAX_TABLE_ENTRIES
from bayes_spark.network.variables import (
    DefinitionError,
    Variable,
    declare,
    table_shape,
)

_TOKEN = re.compile(
    r"""(?P<skip>  [\s,]+ | //[^\n]* | /\*.*?\*/ )
      | (?P<mark>  [{}()\[\];|] )
      | "(?P<quoted> [^"\n]* )"
      | (?P<word>  (?: [^\s,{}()\[\];|"/]+ | /(?![/*])
                     | (?<=:) // [^\s,{}()\[\];|"]*  # a URL, and no comment
                   ){1,999} )
      | (?P<stray> . )""",
    re.VERBOSE | re.DOTALL,
)
# How `bif_writer` records names that BIF cannot spell.
NAME_PROPERTY, STATES_PROPERTY = "original_name", "original_states"


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


@dataclass
class _Declaration:
    """A `variable` block."""

    line: int
    states: list[str] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)


@dataclass
class _Distribution:
    """A `probability` block."""

    line: int
    parents: list[str]
    rows: dict[tuple[str, ...], list[float]] = field(default_factory=dict)
    row_lines: dict[tuple[str, ...], int] = field(default_factory=dict)
    whole: list[float] | None = None
    default: list[float] | None = None


def parse_bif(text: str, source: str = "BIF") -> tuple[Variable, ...]:
    return _Parser(text, source).variables()


class _Parser:
    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self.declarations: dict[str, _Declaration] = {}
        self.distributions: dict[str, _Distribution] = {}
        self.entries = 0
        self.tokens = self._tokenise(text)
        self.next = next(self.tokens)

    def variables(self) -> tuple[Variable, ...]:
        blocks = {"network": self._network, "variable": self._variable, "probability": self._block}
        while self.next.kind != "end" or not self.declarations:
            blocks[self._expect(*blocks)]()
        for name, block in self.distributions.items():
            for member in (name, *block.parents):
                if member not in self.declarations:
                    hint = suggest(member, self.declarations)
                    raise self._error(block.line, f'"{member}" is not a variable. {hint}')
        try:
            variables = declare({name: self._definition(name) for name in self.declarations})
        except DefinitionError as error:
            block = self.distributions[error.variable]
            line = block.row_lines.get(error.row or (), block.line)
            raise self._error(line, str(error)) from None
        return self._with_original_names(variables)

    # Tokens

    def _tokenise(self, text: str) -> Iterator[_Token]:
        line = 1
        for match in _TOKEN.finditer(text):
            kind = str(match.lastgroup)
            if kind == "stray":
                raise self._error(line, "A quotation or comment starts here and is never closed.")
            if kind == "skip":
                line += match[0].count("\n")
            else:
                yield _Token(kind, match[kind], line)
        while True:
            yield _Token("end", "", line - text.endswith("\n"))

    def _error(self, line: int, problem: str) -> BayesError:
        return BayesError(f"{self.source}, line {line}: {problem}")

    def _unexpected(self, expected: str) -> BayesError:
        found = "the end of the file" if self.next.kind == "end" else repr(self.next.text[:40])
        return self._error(self.next.line, f"Expected {expected}, and found {found}.")

    def _take(self) -> str:
        taken, self.next = self.next, next(self.tokens)
        return taken.text

    def _at(self, *texts: str) -> bool:
        return self.next.text in texts and self.next.kind != "quoted"

    def _expect(self, *texts: str) -> str:
        if not self._at(*texts):
            raise self._unexpected(" or ".join(map(repr, texts)))
        return self._take()

    def _name(self) -> str:
        if self.next.kind not in ("word", "quoted"):
            raise self._unexpected("a name")
        return self._take()

    def _names(self, closing: str) -> list[str]:
        names = []
        while self.next.kind in ("word", "quoted"):
            names.append(self._take())
        self._expect(closing)
        return names

    def _numbers(self) -> list[float]:
        numbers = []
        while not self._at(";"):
            try:
                numbers.append(float(self.next.text))
            except ValueError:
                raise self._unexpected("a probability or ';'") from None
            self._take()
        self._take()
        return numbers

    # Blocks

    def _property(self) -> dict[str, str]:
        words = []
        while not self._at(";"):
            if self.next.kind == "end":
                raise self._unexpected("';' after a property")
            words.append(self._take())
        self._take()
        return {words[0]: words[2]} if len(words) == 3 and words[1] == "=" else {}

    def _network(self) -> None:
        self._names("{")
        while self._expect("property", "}") != "}":
            self._property()

    def _variable(self) -> None:
        declaration, name = _Declaration(self.next.line), self._name()
        if name in self.declarations:
            raise self._error(declaration.line, f'"{name}" is declared twice. Remove one.')
        self._expect("{")
        while (keyword := self._expect("type", "property", "}")) != "}":
            if keyword == "type":
                declaration.states = self._states(name)
            else:
                declaration.properties |= self._property()
        if not declaration.states:
            raise self._error(declaration.line, f'"{name}" has no states. Add its "type" line.')
        self.declarations[name] = declaration

    def _states(self, name: str) -> list[str]:
        line = self.next.line
        self._expect("discrete")
        self._expect("[")
        count = self._name()
        self._expect("]")
        self._expect("{")
        states = self._names("}")
        self._expect(";")
        if count != str(len(states)) or len(set(states)) < len(states):
            raise self._error(
                line,
                f'"{name}" should have {count} states, all different, and lists {len(states)}, '
                f"{len(set(states))} different. Put a name with spaces in double quotes.",
            )
        return states

    def _block(self) -> None:
        line = self.next.line
        self._expect("(")
        name = self._name()
        if name in self.distributions:
            raise self._error(line, f'"{name}" has two probability blocks. Remove one.')
        if self._at("|"):
            self._take()
        block = self.distributions[name] = _Distribution(line, self._names(")"))
        self._expect("{")
        while not self._at("}"):
            self._entry(block)
        self._take()

    def _entry(self, block: _Distribution) -> None:
        line = self.next.line
        keyword = self._expect("(", "table", "default", "property", "}")
        if keyword == "property":
            self._property()
            return
        row = tuple(self._names(")")) if keyword == "(" else ()
        if row in block.row_lines or block.whole is not None or (keyword == "table" and block.rows):
            raise self._error(line, "These probabilities are given twice. Remove one entry.")
        block.row_lines[row] = line
        if keyword == "default":
            block.default = self._numbers()
        elif row:
            block.rows[row] = self._numbers()
        else:
            block.whole = self._numbers()

    # Meaning

    def _definition(self, name: str) -> dict[str, Any]:
        declaration, block = self.declarations[name], self.distributions.get(name)
        if block is None:
            raise self._error(declaration.line, f'"{name}" has no probability block. Add one.')
        *parents, child = (
            Variable(member, tuple(self.declarations[member].states))
            for member in (*block.parents, name)
        )
        shape = table_shape(child, parents)
        self.entries += prod(shape)  # a few "default" lines could otherwise fill any memory
        if self.entries > MAX_TABLE_ENTRIES:
            raise DefinitionError(name, f"the tables pass {MAX_TABLE_ENTRIES:,} entries in all.")
        table: Any = block.rows
        if block.whole is not None:
            if len(block.whole) != prod(shape):
                problem = f"found {len(block.whole)} probabilities, and expected {prod(shape)}."
                raise DefinitionError(name, problem)
            # In a whole table the variable's own state changes slowest.
            table = np.reshape(block.whole, (shape[-1], -1)).T
        elif block.default is not None:
            every_row = product(*(parent.states for parent in parents))
            table = dict.fromkeys(every_row, block.default) | block.rows
        if isinstance(table, dict) and not parents:
            table = block.default if not block.rows and block.default else []
        return {"states": child.states, "parents": block.parents, "table": table}

    def _with_original_names(self, variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
        names: dict[str, str] = {}
        states: dict[str, tuple[str, ...]] = {}
        taken = set()
        for spelling, declaration in self.declarations.items():
            name, listed = map(declaration.properties.get, (NAME_PROPERTY, STATES_PROPERTY))
            names[spelling] = unquote(name) if name else spelling
            own = declaration.states if listed is None else map(unquote, listed.split("|"))
            states[spelling] = tuple(own)
            counts = {len(declaration.states), len(states[spelling]), len(set(states[spelling]))}
            if len(counts) > 1 or names[spelling] in taken:
                problem = f'The original names of "{spelling}" repeat, or miss a state. Fix them.'
                raise self._error(declaration.line, problem)
            taken.add(names[spelling])
        return tuple(
            Variable(names[v.name], states[v.name], tuple(names[p] for p in v.parents), v.table)
            for v in variables
        )
