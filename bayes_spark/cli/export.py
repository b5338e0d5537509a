"""`bayes-spark export`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli import documents
from bayes_spark.cli.command import MODEL, Command
from bayes_spark.options.exporting import Exporting
from bayes_spark.storage.files import redacted

if TYPE_CHECKING:
    from rich.console import Console


def run(model: str, output: str, **options: Any) -> dict[str, Any]:
    from bayes_spark.api.networks import as_network_or_model

    found = as_network_or_model(model)
    version = found.version if isinstance(found, bs.Model) else None
    # A network goes by its address, so that its own file is refused as the output.
    content = bs.export(found if version else model, output=output, **options)
    size = len(content.encode() if isinstance(content, str) else content)
    summary = {"model_version": version, "output": redacted(output), "bytes": size}
    if isinstance(found, bs.Model):
        positive = found.positive_index(options.get("positive"))
        summary["positive"] = None if positive is None else found.class_names[positive]
    return summary


def render(console: "Console", summary: dict[str, Any]) -> None:
    if summary["model_version"] is None:
        console.print(f"Wrote {summary['output']}")
    else:
        documents.render(console, summary)
        if summary["positive"] is not None:
            console.print(f'The positive class is "{summary["positive"]}".')


COMMAND = Command(
    run,
    render,
    required={"model": f"{MODEL} Or a .bif or .toml network file.", "output": documents.OUTPUT},
    groups=(Exporting,),
)
