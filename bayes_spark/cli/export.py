"""`bayes-spark export`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli import documents
from bayes_spark.cli.command import MODEL, Command
from bayes_spark.options.exporting import Exporting

if TYPE_CHECKING:
    from rich.console import Console


def run(model: str, output: str, **options: Any) -> dict[str, Any]:
    from bayes_spark.api.networks import as_network_or_model

    found = as_network_or_model(model)
    if isinstance(found, bs.Model):
        return documents.written(found.version, output, bs.export(found, output=output, **options))
    # By its address, so that the network's own file is refused as the output.
    text = bs.export(model, output=output, **options)
    return documents.written("", output, text) | {"model_version": None}


def render(console: "Console", summary: dict[str, Any]) -> None:
    if summary["model_version"] is None:
        console.print(f"Wrote {summary['output']}")
    else:
        documents.render(console, summary)


COMMAND = Command(
    run,
    render,
    required={"model": f"{MODEL} Or a .bif or .toml network file.", "output": documents.OUTPUT},
    groups=(Exporting,),
)
