"""The terms of a Spark SQL predicate, and the columns that they name. Spark alone evaluates it."""

import re
from collections.abc import Sequence

from bayes_spark.features.schema import fold


def named_in(predicate: str, columns: Sequence[str]) -> list[str]:
    """The columns that a predicate may name."""
    found = re.findall(r"'[^']*'|`((?:[^`]|``)*)`|(\w+)", predicate)
    words = {fold(ticked.replace("``", "`") or bare) for ticked, bare in found}
    return [name for name in columns if fold(name) in words]


def conjuncts(predicate: str) -> list[str]:
    """Terms that must all hold for a SQL predicate to hold; itself, where that is not plain."""
    tokens = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|[()]|--|/\*|\w+"""
    terms, start, depth, between = [], 0, 0, False
    for token in re.finditer(tokens, predicate):
        word = token[0].lower()
        depth += (word == "(") - (word == ")")
        if word in ("--", "/*") or (depth == 0 and word in ("or", "case")):
            return [predicate]
        if depth == 0 and word == "and" and not between:
            terms.append(predicate[start : token.start()])
            start = token.end()
        elif depth == 0 and word in ("and", "between"):
            between = word == "between"
    return [term.strip() for term in (*terms, predicate[start:])]
