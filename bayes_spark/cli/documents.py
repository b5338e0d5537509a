"""The summary of a command that writes one file."""

from typing import TYPE_CHECKING, Any

from bayes_spark.storage.files import redacted

if TYPE_CHECKING:
    from rich.console import Console

OUTPUT = "The file to write: a path or URI."


def written(version: str, output: str, text: str) -> dict[str, Any]:
    return {"model_version": version, "output": redacted(output), "bytes": len(text.encode())}


def render(console: "Console", summary: dict[str, Any]) -> None:
    from rich.filesize import decimal

    size = decimal(summary["bytes"])
    console.print(f"Wrote {summary['output']} ({size}) from model {summary['model_version']}")
