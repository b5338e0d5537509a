"""What each action costs under each true class."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayes_spark.options.declare import option, pairs
from bayes_spark.options.toml import read_toml


def parse_tables(value: Any, named_by: str) -> dict[Any, Any]:
    """A mapping, or the content of the TOML file that is named."""
    if isinstance(value, str | os.PathLike):
        return read_toml(os.fspath(value), named_by)
    if not isinstance(value, Mapping):
        raise ValueError("a TOML file, or a mapping with the same content")
    return dict(value)


@dataclass(frozen=True, kw_only=True)
class CostOptions:
    costs: str | dict[str, Any] | None = option(
        None,
        "A TOML file with each action's cost under each true class.",
        parse=lambda value: parse_tables(value, "--costs"),
    )
    miss_cost: dict[str, Any] = option(
        {},
        "class=cost or class=column: what missing that class costs. Other errors cost 1.",
        parse=lambda value: pairs(value, free_keys=True),
    )
