"""Which earlier rows and related tables to derive features from."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayes_spark.options.declare import Topic, build, names, option, pairs
from bayes_spark.options.times import Duration

#: Among the related tables, the name of the one that holds the main table's earlier rows.
OWN = "history"
#: A URI's host and an address's prefix may hold colons, and so may any folder but the last.
_FLAG = re.compile(r"((?:table:|file:)?(?:.*/)?[^:]*)(?::([^:]+))?(?::([^:]+))?")


def parse_windows(value: Any) -> tuple[Duration, ...]:
    given = names(value) if isinstance(value, str) else value
    windows = tuple(map(Duration.parse, given if isinstance(given, list | tuple) else [given]))
    if not all(0 < window.amount < math.inf for window in windows):
        raise ValueError("lengths of time above 0, such as 1h,7d,90d")
    return windows


@dataclass(frozen=True, kw_only=True)
class Related:
    input: Any = option(None, "The table.")
    on: tuple[str, ...] = option((), "Keys, each as KEY or as MAIN_NAME=NAME_HERE.")
    time_column: str | None = option(None, "The column that says when a row became known.")
    static: bool = option(False, "Every row was known before any row of the main table.")
    columns: tuple[str, ...] = option((), "The columns to use. Default: all.")
    windows: tuple[Duration, ...] = option((), "As --history-windows.", parse=parse_windows)
    max_silence: Duration | None = option(
        None, "How long before the main rows the table may end.", parse=Duration.parse
    )


def parse_related(value: Any) -> dict[str, Related]:
    """By name, a table or its settings; or a flag's NAME=INPUT:KEY:TIME."""
    found = {}
    for name, given in pairs(value).items():
        if not isinstance(value, Mapping):
            if not (parts := _FLAG.fullmatch(given)) or given.startswith("sql:"):
                raise ValueError("NAME=INPUT:KEY:TIME. Give a query in the config file")
            given = {"input": parts[1], "on": parts[2]}
            given |= {"static": True} if parts[3] == "static" else {"time_column": parts[3]}
        given = given if isinstance(given, Mapping) else {"input": given}
        given = {key.replace("-", "_"): setting for key, setting in given.items()}
        found[name] = build(Related, given)
    return found


@dataclass(frozen=True, kw_only=True)
class Deriving:
    TOPIC = Topic.HISTORY
    history: tuple[str, ...] = option(
        (), "Derive features from the earlier rows that have the same value in each such column."
    )
    history_windows: tuple[Duration, ...] = option(
        (),
        "How far back derived features look, such as 1h,7d,90d. Default: chosen from the data.",
        parse=parse_windows,
    )
