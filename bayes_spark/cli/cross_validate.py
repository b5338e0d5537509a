"""`bayes-spark cross-validate`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import INPUT, Command
from bayes_spark.cli.display import print_table
from bayes_spark.cli.evaluate import areas_note, metrics_shown, written
from bayes_spark.options.evaluating import Candidates, Folding, Judging
from bayes_spark.options.history import Deriving
from bayes_spark.options.reading import Reading

if TYPE_CHECKING:
    from rich.console import Console


def run(input: str, **options: Any) -> dict[str, Any]:
    return bs.cross_validate(input, **options).to_dict()


def render(console: "Console", summary: dict[str, Any]) -> None:
    folds, results, shown = summary["folds"], summary["results"], metrics_shown(summary)
    rows = sum(fold["rows"] for fold in folds)
    console.print(f"{len(folds)} folds {summary['method']}; {rows:,} rows held out", style="bold")
    for notice in summary["notices"]:
        console.print(notice)
    console.print(areas_note(summary["positive"]))

    def figures(result: dict[str, Any]) -> list[str]:
        return [written(result[key], form) for key, (_, form) in shown.items()]

    table = []
    for rank, result in enumerate(results, start=1):
        table.append([str(rank), _name(result, results), *figures(result)])
        table.append(["", "", *(f"± {x}" if x != "-" else "" for x in figures(result["spread"]))])
    table.append(["", "Baseline (prior only)", *figures(summary["baseline"])])
    headers = ["", "Classifier", *(title for title, _ in shown.values())]
    print_table(console, headers, table, right=[0, *range(2, len(headers))])
    ranked_by = "cost" if "cost" in shown else "log loss"
    console.print(f"\nRanked by {ranked_by}; ± is the standard deviation across folds.")


def _name(result: dict[str, Any], results: list[dict[str, Any]]) -> str:
    """The classifier, and whatever else differs between the candidates."""
    words = [result["classifier"]]
    if len({other["smoothing"] for other in results}) > 1:
        words.append(result["smoothing"])
    if result["smoothing_strength"] is not None:
        words.append(f"strength {result['smoothing_strength']:g}")
    return ", ".join(words)


COMMAND = Command(
    run, render, required={"input": INPUT}, groups=(Folding, Candidates, Deriving, Judging, Reading)
)
