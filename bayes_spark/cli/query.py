"""`bayes-spark query`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import Command
from bayes_spark.cli.display import print_table
from bayes_spark.options.declare import build, names
from bayes_spark.options.network import Querying

if TYPE_CHECKING:
    from rich.console import Console

SOURCES = {
    "network": "A .bif or .toml file.",
    "model": "A saved naive, tan or network model, in place of --network.",
}


def run(target: Any, network: Any = None, model: Any = None, **options: Any) -> dict[str, Any]:
    targets, querying = names(target), build(Querying, options)
    answer = bs.query(network, targets, model=model, **options)
    errors = answer.standard_errors
    summary: dict[str, Any] = {
        "target": targets,
        "given": querying.given,
        "method": querying.sampler if errors else "exact",
        "posterior": [
            {"states": states, "probability": probability}
            | ({"standard_error": errors[states]} if errors else {})
            for states, probability in answer.items()
        ],
    }
    if errors:
        summary |= {"samples": querying.samples, "effective_samples": answer.effective_samples}
    return summary


def render(console: "Console", summary: dict[str, Any]) -> None:
    given = ", ".join(f"{name}={state}" for name, state in summary["given"].items())
    console.print(f"P({', '.join(summary['target'])}{given and ' | '}{given})", style="bold")
    figures = {"probability": "Probability"}
    if "samples" in summary:
        figures["standard_error"] = "Standard error"
        console.print(
            f"By {summary['method'].replace('-', ' ')}: {summary['samples']:,} samples, "
            f"worth {summary['effective_samples']:,.0f} independent ones."
        )
    rows = [[*row["states"], *(_figure(row[f]) for f in figures)] for row in summary["posterior"]]
    headers = [*summary["target"], *figures.values()]
    print_table(console, headers, rows, right=range(len(summary["target"]), len(headers)))


def _figure(value: float) -> str:
    return f"{value:.2e}" if 0 < value < 1e-5 else f"{value:.6f}"


COMMAND = Command(
    run,
    render,
    required={"target": "The variable to ask about, or several for their joint posterior."},
    optional=SOURCES,
    groups=(Querying,),
)
