"""`bayes-spark update`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import INPUT, Command
from bayes_spark.cli.display import print_drift, some
from bayes_spark.cli.monitor import print_tests
from bayes_spark.options.guards import Guards
from bayes_spark.options.reading import Reading
from bayes_spark.options.updating import Updating

if TYPE_CHECKING:
    from rich.console import Console

_MOST_TESTS = 10
_CHANGES = {
    "added": "Added",
    "replaced": "Replaced",
    "dropped": "Dropped",
    "too_old": "Older than the window, and not counted",
    "young": "Younger than --label-delay, and left for later",
    "unlabelled": "No labels, so nothing learned and no place in the window",
}


def run(model: str, input: str | None = None, **options: Any) -> dict[str, Any]:
    return bs.show(bs.update(model, input, **options))


def render(console: "Console", model: dict[str, Any]) -> None:
    report = model["trained_on"]
    lineage = "unchanged" if report["parent"] == model["version"] else f"from {report['parent']}"
    console.print(
        f"Model {model['version']} ({lineage}): {model['rows']:,} rows in "
        f"{len(model['partitions']):,} partitions, after reading {report['rows']:,}",
        style="bold",
    )
    replaced = [
        f"{rows['partition']} ({rows['before']:,} rows before, {rows['after']:,} now)"
        for rows in report["replaced_rows"]
    ]
    report = report | {"replaced": replaced}
    for key, title in _CHANGES.items():
        if report.get(key):
            console.print(f"{title}: {some(report[key])}")
    for notice in model["notices"]:
        console.print(notice)
    print_tests(console, report["tests"][-_MOST_TESTS:])
    print_drift(console, report["drift"])


COMMAND = Command(
    run,
    render,
    required={"model": "The folder or URI of a model that was trained with --update-by."},
    optional={"input": INPUT},
    groups=(Updating, Guards, Reading),
)
