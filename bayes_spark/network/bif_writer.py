"""Writing the Bayesian Interchange Format, in the part of it that other tools all read.

Those tools disagree about quotes and punctuation. So a name such as `(0, 5]` is written as a
plain stand-in, and the name itself goes in a property, from which our reader restores it.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from urllib.parse import quote

import numpy as np

from bayes_spark.network.bif import NAME_PROPERTY, STATES_PROPERTY
from bayes_spark.network.variables import Variable

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_PLAIN_STATE = re.compile(rf"{_PLAIN_NAME.pattern}|0|-?[1-9][0-9]{{0,8}}")
_KEYWORDS = {
    "network",
    "variable",
    "probability",
    "property",
    "type",
    "discrete",
    "table",
    "default",
}
_SIGNS = {"<=": " le ", ">=": " ge ", "<": " lt ", ">": " gt ", "+": " plus "}


def format_bif(variables: Sequence[Variable]) -> str:
    names = _spellings([variable.name for variable in variables], _PLAIN_NAME)
    states = {variable.name: _spellings(variable.states, _PLAIN_STATE) for variable in variables}
    lines = ["network unknown {", "}"]
    for variable in variables:
        lines += _declaration(variable, names[variable.name], list(states[variable.name].values()))
    for variable in variables:
        lines += _distribution(variable, names, states)
    return "\n".join(lines) + "\n"


def _declaration(variable: Variable, name: str, states: Sequence[str]) -> Iterator[str]:
    yield f"variable {name} {{"
    yield f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};"
    if name != variable.name:
        yield f'  property {NAME_PROPERTY} = "{_escaped(variable.name)}";'
    if tuple(states) != variable.states:
        yield f'  property {STATES_PROPERTY} = "{"|".join(map(_escaped, variable.states))}";'
    yield "}"


def _distribution(
    variable: Variable, names: Mapping[str, str], states: Mapping[str, Mapping[str, str]]
) -> Iterator[str]:
    given = " | " + ", ".join(names[p] for p in variable.parents) if variable.parents else ""
    yield f"probability ( {names[variable.name]}{given} ) {{"
    rows = np.asarray(variable.table).reshape(-1, len(variable.states)).tolist()
    contexts = product(*(states[parent].values() for parent in variable.parents))
    for context, row in zip(contexts, rows, strict=True):
        start = f"({', '.join(context)})" if context else "table"
        yield f"  {start} {', '.join(map(repr, row))};"
    yield "}"


def _escaped(name: str) -> str:
    return quote(name, safe=" ()[]<>,+:&$#@!?'")


def _spellings(names: Sequence[str], plain: re.Pattern[str]) -> dict[str, str]:
    """Each name itself if it is plain, and otherwise a stand-in that no other name has."""
    kept = {name for name in names if plain.fullmatch(name) and name not in _KEYWORDS}
    taken = set(kept)
    spellings = {}
    for position, name in enumerate(names, 1):
        spelling = name
        if name not in kept:
            spelling = _stand_in(name)
            while spelling in taken:
                spelling += f"_{position}"
            taken.add(spelling)
        spellings[name] = spelling
    return spellings


def _stand_in(name: str) -> str:
    text = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    for sign, word in _SIGNS.items():
        text = text.replace(sign, word)
    text = "_".join(re.findall(r"[A-Za-z0-9_.-]+", text))
    return text if _PLAIN_NAME.fullmatch(text) and text not in _KEYWORDS else f"_{text}"
