"""`bayes-spark compare`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import INPUT, Command
from bayes_spark.cli.display import print_table
from bayes_spark.cli.evaluate import METRICS, areas_note, metrics_shown, written
from bayes_spark.options.evaluating import Comparing
from bayes_spark.options.reading import Reading

if TYPE_CHECKING:
    from rich.console import Console


def run(input: str, models: Any, **options: Any) -> dict[str, Any]:
    return bs.compare(models, input, **options).to_dict()


def render(console: "Console", result: dict[str, Any]) -> None:
    verdict = "No model is better beyond noise"
    if result["winner"]:
        verdict = f"Version {result['winner']} wins" + ", and is now current" * result["promoted"]
    console.print(f"{verdict}, on {result['rows']:,} rows", style="bold")
    for notice in result["notices"]:
        console.print(notice)
    console.print(areas_note(result["positive"]))
    shown = metrics_shown(result["standings"][0])
    rows = [
        [
            s["version"],
            s["classifier"],
            *(written(s[key], form) for key, (_, form) in shown.items()),
        ]
        for s in result["standings"]
    ]
    headers = ["Version", "Classifier", *(title for title, _ in shown.values())]
    print_table(console, headers, rows, right=range(2, len(headers)))
    rows = []
    for one in result["differences"]:
        title, form = METRICS[one["metric"]]
        mean, low, high = (written(one[key], f"+{form}") for key in ("difference", "low", "high"))
        rows.append([one["version"], title, mean, f"{low} to {high}"])
    if rows:
        headers = ["Version", "", "Less the first", f"{result['confidence']:.1%} interval"]
        print_table(console, headers, rows, right=[2, 3])


COMMAND = Command(
    run,
    render,
    required={"input": INPUT, "models": "Two or more, such as M,M@latest or M@champion,M@VERSION."},
    groups=(Comparing, Reading),
)
