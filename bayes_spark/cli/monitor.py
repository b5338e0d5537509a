"""`bayes-spark monitor`"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import MODEL, Command
from bayes_spark.cli.display import print_table
from bayes_spark.cli.evaluate import Layout, written

if TYPE_CHECKING:
    from rich.console import Console

_FIGURES: Layout = {
    "rows": ("Rows", ","),
    "base_rate": ("Base rate", ".2%"),
    "mean_score": ("Mean score", ".2%"),
    "log_loss": ("Log loss", ".4f"),
    "recent_log_loss": ("Recent", ".4f"),
    "auc": ("AUC", ".4f"),
    "score_drift": ("Score drift", ".3f"),
    "drift": ("Drift", ".3f"),
}


def print_tests(console: "Console", tests: Sequence[Mapping[str, Any]]) -> None:
    rows = [
        [
            test["partition"],
            *(written(test[key], form) for key, (_, form) in _FIGURES.items()),
            test["drift_column"] or "",
            test["status"],
        ]
        for test in tests
    ]
    if rows:
        headers = ["Partition", *(title for title, _ in _FIGURES.values()), "In column", ""]
        print_table(console, headers, rows, right=range(1, len(_FIGURES) + 1))
        if (positive := tests[0]["positive"]) is not None:
            console.print(f'Rates and scores are those of the class "{positive}".')


def render(console: "Console", summary: dict[str, Any]) -> None:
    console.print("Each partition, as scored before the model learned it", style="bold")
    print_tests(console, summary["partitions"])


COMMAND = Command(
    lambda model: {"partitions": bs.monitor(model)}, render, required={"model": MODEL}
)
