"""`bayes-spark score`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import INPUT, MODEL, Command
from bayes_spark.cli.display import print_drift, some
from bayes_spark.options.guards import ScoreGuards
from bayes_spark.options.reading import Reading
from bayes_spark.options.scoring import Scoring
from bayes_spark.options.writing import Writing

if TYPE_CHECKING:
    from rich.console import Console


def run(input: str, model: str, **options: Any) -> dict[str, Any]:
    return bs.score(model, input, **options)


def render(console: "Console", summary: dict[str, Any]) -> None:
    console.print(
        f"Scored {summary['rows']:,} rows with model {summary['model_version']} "
        f"into {summary['output']}",
        style="bold",
    )
    if summary["partitions"]:
        console.print(f"Partitions: {some(summary['partitions'])}")
    if "flagged" in summary:
        console.print(f'Flagged {summary["flagged"]:,} of them as "{summary["positive"]}".')
    if summary["impossible_rows"]:
        console.print(f"{summary['impossible_rows']:,} rows fit no class, and got the prior.")
    if summary["score_drift"] is not None:
        moved, version = summary["score_drift"], summary["baseline_version"]
        console.print(f"The scores have drifted by {moved:.3f} from those of version {version}.")
    print_drift(console, summary["drift"])


COMMAND = Command(
    run,
    render,
    required={"input": INPUT, "model": MODEL, "output": "A path or URI, or table:NAME."},
    groups=(Scoring, Writing, ScoreGuards, Reading),
)
