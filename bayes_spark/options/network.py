"""Options for learning, querying and sampling general Bayesian networks."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from bayes_spark.options.declare import Topic, names, option
from bayes_spark.options.writing import Formatting

REQUIRED, FORBIDDEN = "->", "!->"
_ARC = re.compile(r"\s*(.+?)\s*(!?->)\s*(.+?)\s*")


def split_arc(arc: str) -> tuple[str, str, str]:
    """(parent, REQUIRED or FORBIDDEN, child)"""
    match = _ARC.fullmatch(arc)
    if not match:
        raise ValueError("arcs as parent->child to require one, or parent!->child to forbid one")
    return match[1], match[2], match[3]


def parse_structure(value: Any) -> tuple[str, ...]:
    """Arcs as text, from text or from (parent, child) pairs under `required` and `forbidden`."""
    if isinstance(value, Mapping):
        arrows = {"required": REQUIRED, "forbidden": FORBIDDEN}
        if not value.keys() <= arrows.keys():
            raise ValueError("only the keys required and forbidden")
        value = [_arc(pair, arrows[key]) for key, pairs in value.items() for pair in pairs]
    elif not isinstance(value, str):
        value = [arc if isinstance(arc, str) else _arc(arc, REQUIRED) for arc in value]
    return tuple("".join(split_arc(arc)) for arc in names(value))


def _arc(pair: Any, arrow: str) -> str:
    if isinstance(pair, str) or len(pair) != 2:
        raise ValueError("each arc as a pair of parent and child")
    return f"{pair[0]}{arrow}{pair[1]}"


def parse_network(value: Any) -> str | Mapping[str, Any]:
    """A file's name, or the definitions that `Network` takes."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return value
    if not hasattr(value, "definitions"):
        raise ValueError("a .bif or .toml file, a Network, or a mapping of variables")
    return value.definitions()


@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    TOPIC = Topic.NETWORKS
    max_parents: int | None = option(
        None, "The most parents of a column, beside the label. Default: 4 in a network.", at_least=0
    )
    structure: tuple[str, ...] = option(
        (), "Arcs to require (a->b) or forbid (a!->b, *!->b).", parse=parse_structure
    )
    order: tuple[str, ...] = option(
        (), "Learn a network in which each column's parents come before it in this list."
    )
    structure_score: Literal["bic", "bdeu", "k2"] = option(
        "bic", "How a network's candidate parents are judged."
    )
    network: str | Mapping[str, Any] | None = option(
        None, "A .bif or .toml file that gives a network's structure.", parse=parse_network
    )
    fixed: tuple[str, ...] = option(
        (), "Variables that keep their tables. Default: those with one, unless all have one."
    )
    hidden: tuple[str, ...] = option((), "Variables of the given network that have no column.")


@dataclass(frozen=True, kw_only=True)
class Querying:
    given: dict[str, Any] = option({}, "The evidence, as variable=state.")
    samples: int | None = option(
        None, "Estimate the answer from this many samples. Default: exact.", at_least=1
    )
    sampler: Literal["likelihood-weighting", "rejection"] = option(
        "likelihood-weighting", "How samples take the evidence into account."
    )
    seed: int = option(0, "The same seed gives the same samples.", at_least=0)


@dataclass(frozen=True, kw_only=True)
class Sampling(Formatting):
    example: Literal["payments"] | None = option(
        None, "Write the tutorial's table to a local folder, in place of a network's rows."
    )
    days: int = option(73, "How many days --example has run for.", at_least=1)
    rows: int = option(1000, "How many rows to draw.", at_least=1)
    seed: int = option(0, "The same seed gives the same rows.", at_least=0)
    tasks: int | None = option(
        None, "How many tasks share the rows, each writing a file. Default: by size.", at_least=1
    )
