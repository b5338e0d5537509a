"""`bayes-spark versions`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import Command
from bayes_spark.cli.display import print_table, some

if TYPE_CHECKING:
    from rich.console import Console


def render(console: "Console", summary: dict[str, Any]) -> None:
    rows = [
        (v["version"], _names(v), v["time"], _change(v["trained_on"])) for v in summary["versions"]
    ]
    print_table(console, ["Version", "", "Stored", "Made by"], rows, right=[])


def _names(version: dict[str, Any]) -> str:
    return ", ".join(["current"] * version["current"] + version["aliases"])


def _change(origin: dict[str, Any]) -> str:
    changes = [
        f"{k} {some(origin[k], 2)}" for k in ("added", "replaced", "dropped") if origin.get(k)
    ]
    return "; ".join(changes) or f"training on {origin.get('input', 'a table')}"


COMMAND = Command(
    lambda model: {"versions": bs.versions(model)},
    render,
    required={"model": "The model's folder or URI."},
)
