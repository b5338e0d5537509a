"""`bayes-spark evaluate`"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import INPUT, MODEL, Command
from bayes_spark.cli.display import print_drift, print_table
from bayes_spark.options.evaluating import Evaluating
from bayes_spark.options.reading import Reading

if TYPE_CHECKING:
    from rich.console import Console

#: A figure's key, with its heading and its format.
Layout = Mapping[str, tuple[str, str]]

METRICS: Layout = {
    "accuracy": ("Accuracy", ".2%"),
    "log_loss": ("Log loss", ".4f"),
    "brier": ("Brier score", ".4f"),
    "auc": ("ROC AUC", ".4f"),
    "average_precision": ("Avg precision", ".4f"),
    "cost": ("Cost per row", ",.4f"),
}
_SEPARATION: Layout = {"ks": ("KS", ".4f"), "gini": ("Gini", ".4f")}
_FLAGGED: Layout = {
    "selection_rate": ("Selection rate", ".2%"),
    "precision": ("Precision", ".1%"),
    "recall": ("Recall", ".1%"),
}
_ROWS: Layout = {"rows": ("Rows", ",")}
_IMPACT: Layout = {
    "favourable_rate": ("Rate", ".2%"),
    "ratio": ("Adverse-impact ratio", ".3f"),
    "low": ("95% from", ".3f"),
    "high": ("to", ".3f"),
}
_CLASSES: Layout = {
    "support": ("Rows", "weight"),
    "share": ("Share", ".1%"),
    "precision": ("Precision", ".1%"),
    "recall": ("Recall", ".1%"),
    "f1": ("F1", ".3f"),
    "auc": METRICS["auc"],
    "average_precision": METRICS["average_precision"],
}
_ACTIONS: Layout = {"share": ("Share", ".1%"), "cost": ("Adds to cost per row", ",.4f")}
_RATES: Layout = {"predicted": ("Predicted", ".2%"), "observed": ("Observed", ".2%")}
_LIFT: Layout = {
    "threshold": ("Down to", ".4f"),
    "precision": ("Precision", ".1%"),
    "recall": ("Recall", ".1%"),
    "lift": ("Lift", ".2f"),
    "predicted": ("Band predicted", ".2%"),
    "observed": ("Band observed", ".2%"),
}
_LIKELIHOOD: Layout = {
    "log_likelihood": ("Log-likelihood per row", ",.4f"),
    "total_log_likelihood": ("Total", ",.1f"),
}
_MOST_ROWS, _MATRIX_CLASSES, _MISTAKES = 40, 10, 10
#: Below this a population stability index is usually taken for no change.
_STABLE = 0.1


def run(input: str, model: str, **options: Any) -> dict[str, Any]:
    return bs.evaluate(model, input, **options).to_dict()


def render(console: "Console", result: dict[str, Any]) -> None:
    console.print(f"Model {result['model_version']} on {result['rows']:,} rows", style="bold")
    for notice in result["notices"]:
        console.print(notice)
    if "impact" in result:
        _print_impact(console, result)
        return
    if "log_likelihood" in result:
        _print(console, "", {"All rows": result, **result["groups"]}, {**_ROWS, **_LIKELIHOOD})
    else:
        _print_classifier(console, result)
    print_drift(console, [c for c in result["drift"] if c["psi"] >= _STABLE or c["unseen"] > 0.001])


def written(value: float | None, form: str) -> str:
    if value is None:
        return "-"
    if form == "weight":
        return f"{value:,.0f}" if value >= 100 or value == round(value) else f"{value:.3g}"
    return format(value, form)


def metrics_shown(result: Mapping[str, Any]) -> Layout:
    return {key: how for key, how in METRICS.items() if key != "cost" or result[key] is not None}


def areas_note(positive: str | None) -> str:
    if positive is None:
        return "Areas are means of each class against the rest; --positive names one."
    return f'The positive class is "{positive}".'


def _print_classifier(console: "Console", result: dict[str, Any]) -> None:
    positive, shown = result["positive"], metrics_shown(result)
    console.print(areas_note(positive))
    ends = [{name: both[end] for name, both in result["intervals"].items()} for end in (0, 1)]
    figures = {"Model": result, "  95% from": ends[0], "  to": ends[1]}
    figures["Baseline (prior only)"] = result["baseline"]
    _print(console, "", figures, {**shown, **_SEPARATION})
    _print(console, "Group", result["groups"], {**_ROWS, **shown, **_SEPARATION})
    if flagged := result["flagged"]:
        groups = {name: group["flagged"] for name, group in result["groups"].items()}
        heading = f"Flagged from P({positive}) = {flagged['threshold']:.4g}"
        _print(console, heading, {"All rows": flagged, **groups}, _FLAGGED)
    if result["fairness"]:
        _print_impact(console, result["fairness"])
    _print(console, "Decision", {entry["name"]: entry for entry in result["actions"]}, _ACTIONS)
    _print(console, "Class", {entry["name"]: entry for entry in result["classes"]}, _CLASSES)
    _print_confusion(console, [entry["name"] for entry in result["classes"]], result["confusion"])
    bins = {f"{b['low']:.1f} to {b['high']:.1f}": b for b in result["calibration"]}
    heading = "Confidence" if positive is None else f"P({positive})"
    _print(console, heading, bins, {"weight": ("Rows", "weight"), **_RATES})
    _print(console, "Top", {f"{band['top']:.0%}": band for band in result["lift"]}, _LIFT)


def _print_impact(console: "Console", fairness: dict[str, Any]) -> None:
    groups = {
        own["group"]: own | dict(zip(("low", "high"), own["interval"] or (), strict=False))
        for own in fairness["impact"]
    }
    _print(console, f"Favourable: {fairness['favourable']}", groups, {**_ROWS, **_IMPACT})


def _print_confusion(console: "Console", names: list[str], confusion: list[list[float]]) -> None:
    if len(names) <= _MATRIX_CLASSES:
        rows = [
            [name, *(written(cell, "weight") for cell in cells)]
            for name, cells in zip(names, confusion, strict=True)
        ]
        print_table(console, ["Actual \\ predicted", *names], rows, range(1, len(names) + 1))
        return
    mistakes = sorted(
        (-cell, a, p) for a, row in enumerate(confusion) for p, cell in enumerate(row) if a != p
    )
    rows = [[names[a], names[p], written(-n, "weight")] for n, a, p in mistakes[:_MISTAKES] if n]
    if rows:
        print_table(console, ["Actual", "Most often taken for", "Rows"], rows, right=[2])


def _print(console: "Console", heading: str, entries: Mapping[str, Any], layout: Layout) -> None:
    rows = [
        [name, *(written(entry.get(key), form) for key, (_, form) in layout.items())]
        for name, entry in entries.items()
    ]
    if rows:
        headers = [heading, *(title for title, _ in layout.values())]
        print_table(console, headers, rows[:_MOST_ROWS], right=range(1, len(headers)))
    if len(rows) > _MOST_ROWS:
        console.print(f"and {len(rows) - _MOST_ROWS:,} more; --json lists all.")


COMMAND = Command(
    run, render, required={"input": INPUT, "model": MODEL}, groups=(Evaluating, Reading)
)
