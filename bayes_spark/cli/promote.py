"""`bayes-spark promote`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import Command
from bayes_spark.options.versions import Promoting

if TYPE_CHECKING:
    from rich.console import Console


def run(model: str, **options: Any) -> dict[str, Any]:
    return {"version": bs.promote(model, **options).version, **options}


def render(console: "Console", summary: dict[str, Any]) -> None:
    change = "now current"
    if "alias" in summary:
        change = f'now named "{summary["alias"]}"'
    elif "remove_alias" in summary:
        change = f'no longer named "{summary["remove_alias"]}"'
    console.print(f"Version {summary['version']} is {change}.")


COMMAND = Command(
    run, render, required={"model": "The version, as M@VERSION or M@ALIAS."}, groups=(Promoting,)
)
