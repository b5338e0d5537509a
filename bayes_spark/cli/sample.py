"""`bayes-spark sample`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import Command
from bayes_spark.cli.query import SOURCES
from bayes_spark.options.network import Sampling

if TYPE_CHECKING:
    from rich.console import Console


def run(**options: Any) -> dict[str, Any]:
    return bs.sample(**options)


def render(console: "Console", summary: dict[str, Any]) -> None:
    console.print(
        f"Wrote {summary['rows']:,} rows of {len(summary['columns']):,} columns to "
        f"{summary['output']}, from seed {summary['seed']}",
        style="bold",
    )


COMMAND = Command(
    run,
    render,
    required={"output": "A new path or URI, or table:NAME."},
    optional=SOURCES,
    groups=(Sampling,),
)
