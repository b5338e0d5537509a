"""What each action costs under each true class."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayes_spark.options.declare import Topic, option, pairs
from bayes_spark.options.toml import read_toml


def tables_option(flag: str, help: str) -> Any:
    """An option that is a mapping, or names a TOML file with the same content."""

    def parse(value: Any) -> dict[Any, Any]:
        if isinstance(value, str | os.PathLike):
            return read_toml(os.fspath(value), flag)
        if not isinstance(value, Mapping):
            raise ValueError("a TOML file, or a mapping with the same content")
        return dict(value)

    return option(None, help, parse=parse)


@dataclass(frozen=True, kw_only=True)
class CostOptions:
    TOPIC = Topic.COSTS
    costs: str | dict[str, Any] | None = tables_option(
        "--costs", "A TOML file with each action's cost under each true class."
    )
    miss_cost: dict[str, Any] = option(
        {},
        "class=cost or class=column: what missing that class costs. Other errors cost 1.",
        parse=lambda value: pairs(value, free_keys=True),
    )
