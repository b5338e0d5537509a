"""`bayes-spark features`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import INPUT, MODEL, Command
from bayes_spark.options.reading import Reading
from bayes_spark.options.writing import Replacing

if TYPE_CHECKING:
    from rich.console import Console


def run(input: str, model: str, **options: Any) -> dict[str, Any]:
    return bs.features(model, input, **options)


def render(console: "Console", summary: dict[str, Any]) -> None:
    console.print(f"Wrote {summary['rows']:,} rows to {summary['output']}, with:", style="bold")
    for name in summary["columns"]:
        console.print(f"  {name}")


COMMAND = Command(
    run,
    render,
    required={"input": INPUT, "model": MODEL, "output": "A path or URI, or table:NAME."},
    groups=(Replacing, Reading),
)
