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
        is_column = result["standings"][0]["classifier"] == "score column"
        verdict = (
            f"{'Column' if is_column else 'Version'} {result['winner']} wins"
            + ", and is now current" * result["promoted"]
        )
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
    if swaps := result["swaps"]:
        rate = f"Observed {result['positive']}"
        headers = [f"Against {swaps[0]['against']}", "Newly flagged", rate, "Newly cleared", rate]
        print_table(console, headers, list(map(_swap, swaps)), right=range(1, 5))


def _swap(swap: dict[str, Any]) -> list[str]:
    cells = [swap["version"]]
    for key in ("newly_flagged", "newly_cleared"):
        cells += [written(swap[key], "weight"), written(swap[f"{key}_rate"], ".1%")]
    return cells


COMMAND = Command(
    run,
    render,
    required={
        "input": INPUT,
        "models": "Such as M,M@latest. One is enough beside --score-columns.",
    },
    groups=(Comparing, Reading),
)
