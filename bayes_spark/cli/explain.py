"""`bayes-spark explain`"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import INPUT, MODEL, Command
from bayes_spark.options.reading import Reading
from bayes_spark.options.scoring import Explaining

if TYPE_CHECKING:
    from rich.console import Console


def run(input: str, model: str, **options: Any) -> dict[str, Any]:
    explanation = bs.explain(model, input, **options)
    return asdict(explanation, dict_factory=_for_json) | {"text": repr(explanation)}


def _for_json(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON has no infinity, which is the evidence of a value that rules a class out."""
    infinite = (float("inf"), float("-inf"))
    return {name: str(value) if value in infinite else value for name, value in members}


def render(console: "Console", summary: dict[str, Any]) -> None:
    from rich.text import Text

    text = Text(summary["text"])
    text.highlight_regex(r"(?m)\A.*|^(Prior|Posterior)  .*", "bold")
    text.highlight_regex("█+(?=│)", "dark_orange")
    text.highlight_regex("(?<=│)█+", "dodger_blue2")
    console.print(text, soft_wrap=True)


COMMAND = Command(
    run, render, required={"input": INPUT, "model": MODEL}, groups=(Explaining, Reading)
)
