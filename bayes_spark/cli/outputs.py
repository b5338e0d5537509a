"""The summaries of the commands that put a model to use: scores, files, answers and samples."""

from dataclasses import asdict
from typing import Any

import bayes_spark as bs
from bayes_spark.cli.display import TEXT, WRITTEN, Console, Summary, print_drift, print_table, some
from bayes_spark.options.declare import build, names
from bayes_spark.options.network import Querying
from bayes_spark.storage.files import redacted


def print_scored(console: Console, summary: Summary) -> None:
    rows, version = summary["rows"], summary["model_version"]
    console.print(
        f"Scored {rows:,} rows with model {version} into {summary['output']}", style="bold"
    )
    if summary["partitions"]:
        console.print(f"Partitions: {some(summary['partitions'])}")
    if "flagged" in summary:
        console.print(f'Flagged {summary["flagged"]:,} of them as "{summary["positive"]}".')
    if summary["impossible_rows"]:
        console.print(f"{summary['impossible_rows']:,} rows fit no class, and got the prior.")
    if summary["score_drift"] is not None:
        moved, version = summary["score_drift"], summary["baseline_version"]
        console.print(f"The scores have drifted by {moved:.3f} from those of version {version}.")
    print_drift(console, summary["drift"])


def print_features(console: Console, summary: Summary) -> None:
    console.print(f"Wrote {summary['rows']:,} rows to {summary['output']}, with:", style="bold")
    for name in summary["columns"]:
        console.print(f"  {name}")


def print_sampled(console: Console, summary: Summary) -> None:
    console.print(
        f"Wrote {summary['rows']:,} simulated rows of {len(summary['columns']):,} columns to "
        f"{summary['output']}, from seed {summary['seed']}",
        style="bold",
    )


def report(model: str, output: str, input: str | None = None, **options: Any) -> Summary:
    page = bs.report(model, input, output=output, **options)
    return _file(page.version, output, page.html)


def export(model: str, output: str, **options: Any) -> Summary:
    from bayes_spark.api.networks import as_network_or_model

    found = as_network_or_model(model)
    if not isinstance(found, bs.Model):
        # A network goes by its address, so that its own file is refused as the output.
        return _file(None, output, bs.export(model, output=output, **options))
    summary = _file(found.version, output, bs.export(found, output=output, **options))
    positive = found.positive_index(options.get("positive"))
    return {**summary, "positive": None if positive is None else found.class_names[positive]}


def _file(version: str | None, output: str, content: str | bytes) -> Summary:
    size = len(content.encode() if isinstance(content, str) else content)
    return {"model_version": version, "output": redacted(output), "bytes": size}


def print_file(console: Console, summary: Summary) -> None:
    from rich.filesize import decimal

    source = f" from model {version}" if (version := summary["model_version"]) else ""
    console.print(f"Wrote {summary['output']} ({decimal(summary['bytes'])}){source}")
    if summary.get("positive") is not None:
        console.print(f'The positive class is "{summary["positive"]}".')


def explain(input: str, model: str, **options: Any) -> Summary:
    explanation = bs.explain(model, input, **options)
    return asdict(explanation, dict_factory=_for_json) | {"text": repr(explanation)}


def _for_json(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON has no infinity, which is the evidence of a value that rules a class out."""
    infinite = (float("inf"), float("-inf"))
    return {name: str(value) if value in infinite else value for name, value in members}


def print_explanation(console: Console, summary: Summary) -> None:
    from rich.text import Text

    text = Text(summary["text"])
    text.highlight_regex(r"(?m)\A.*|^(Prior|Posterior)  .*", "bold")
    text.highlight_regex("█+(?=│)", "dark_orange")
    text.highlight_regex("(?<=│)█+", "dodger_blue2")
    console.print(text)


def query(target: Any, network: Any = None, model: Any = None, **options: Any) -> Summary:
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


def print_posterior(console: Console, summary: Summary) -> None:
    given = ", ".join(f"{name}={state}" for name, state in summary["given"].items())
    console.print(f"P({', '.join(summary['target'])}{given and ' | '}{given})", style="bold")
    figures = {"probability": ("Probability", WRITTEN)}
    if "samples" in summary:
        figures["standard_error"] = ("Standard error", WRITTEN)
        console.print(
            f"By {summary['method'].replace('-', ' ')}: {summary['samples']:,} samples, "
            f"worth {summary['effective_samples']:,.0f} independent ones."
        )
    rows = [
        dict(enumerate(row["states"])) | {key: _chance(row[key]) for key in figures}
        for row in summary["posterior"]
    ]
    print_table(console, dict(enumerate((n, TEXT) for n in summary["target"])) | figures, rows)


def _chance(value: float) -> str:
    return f"{value:.2e}" if 0 < value < 1e-5 else f"{value:.6f}"
