"""Prints what `evaluate`, `compare` and `cross-validate` have measured."""

from collections.abc import Mapping

from bayes_spark.cli.display import (
    TEXT,
    WEIGHT,
    WRITTEN,
    Console,
    Layout,
    Summary,
    print_drift,
    print_heading,
    print_table,
    written,
)

_METRICS: Layout = {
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
    "name": ("Class", TEXT),
    "support": ("Rows", WEIGHT),
    "share": ("Share", ".1%"),
    "precision": ("Precision", ".1%"),
    "recall": ("Recall", ".1%"),
    "f1": ("F1", ".3f"),
    "auc": _METRICS["auc"],
    "average_precision": _METRICS["average_precision"],
}
_ACTIONS: Layout = {
    "name": ("Decision", TEXT),
    "share": ("Share", ".1%"),
    "cost": ("Adds to cost per row", ",.4f"),
}
_CALIBRATION: Layout = {
    "weight": ("Rows", WEIGHT),
    "predicted": ("Predicted", ".2%"),
    "observed": ("Observed", ".2%"),
}
_LIFT: Layout = {
    "top": ("Top", ".0%"),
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


def print_evaluation(console: Console, result: Summary) -> None:
    heading = f"Model {result['model_version']} on {result['rows']:,} rows"
    print_heading(console, heading, result["notices"])
    if "impact" in result:
        _print_impact(console, result)
        return
    if "log_likelihood" in result:
        _print(console, "", {"All rows": result, **result["groups"]}, {**_ROWS, **_LIKELIHOOD})
    else:
        _print_classifier(console, result)
    print_drift(console, [c for c in result["drift"] if c["psi"] >= _STABLE or c["unseen"] > 0.001])


def _print_classifier(console: Console, result: Summary) -> None:
    positive, shown = result["positive"], _metrics_of(result)
    console.print(_areas_note(positive))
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
    print_table(console, _ACTIONS, result["actions"], _MOST_ROWS)
    print_table(console, _CLASSES, result["classes"], _MOST_ROWS)
    _print_confusion(console, [entry["name"] for entry in result["classes"]], result["confusion"])
    bins = {f"{b['low']:.1f} to {b['high']:.1f}": b for b in result["calibration"]}
    _print(console, "Confidence" if positive is None else f"P({positive})", bins, _CALIBRATION)
    print_table(console, _LIFT, result["lift"])


def _print_impact(console: Console, fairness: Summary) -> None:
    groups = {
        own["group"]: own | dict(zip(("low", "high"), own["interval"] or (), strict=False))
        for own in fairness["impact"]
    }
    _print(console, f"Favourable: {fairness['favourable']}", groups, {**_ROWS, **_IMPACT})


def _print_confusion(console: Console, names: list[str], confusion: list[list[float]]) -> None:
    if len(names) <= _MATRIX_CLASSES:
        rows = {name: dict(enumerate(cells)) for name, cells in zip(names, confusion, strict=True)}
        _print(console, "Actual \\ predicted", rows, dict(enumerate((n, WEIGHT) for n in names)))
        return
    mistakes = sorted(
        (-cell, a, p) for a, row in enumerate(confusion) for p, cell in enumerate(row) if a != p
    )
    layout = {0: ("Actual", TEXT), 1: ("Most often taken for", TEXT), 2: ("Rows", WEIGHT)}
    worst = [{0: names[a], 1: names[p], 2: -n} for n, a, p in mistakes[:_MISTAKES] if n]
    print_table(console, layout, worst)


def print_contest(console: Console, result: Summary) -> None:
    best, verdict = result["standings"][0], "No model is better beyond noise"
    if result["winner"]:
        kind = "Column" if best["classifier"] == "score column" else "Version"
        verdict = f"{kind} {result['winner']} wins" + ", and is now current" * result["promoted"]
    notices = [*result["notices"], _areas_note(result["positive"])]
    print_heading(console, f"{verdict}, on {result['rows']:,} rows", notices)
    names = {"version": ("Version", TEXT), "classifier": ("Classifier", TEXT)}
    print_table(console, {**names, **_metrics_of(best)}, result["standings"])
    rows = []
    for one in result["differences"]:
        title, form = _METRICS[one["metric"]]
        mean, low, high = (written(one[key], f"+{form}") for key in ("difference", "low", "high"))
        rows.append(one | {"metric": title, "difference": mean, "interval": f"{low} to {high}"})
    layout = {
        "version": names["version"],
        "metric": ("", TEXT),
        "difference": (f"Less {best['version']}", WRITTEN),
        "interval": (f"{result['confidence']:.1%} interval", WRITTEN),
    }
    print_table(console, layout, rows)
    if swaps := result["swaps"]:
        rate = f"Observed {result['positive']}", ".1%"
        layout = {"version": (f"Against {swaps[0]['against']}", TEXT)}
        layout |= {"newly_flagged": ("Newly flagged", WEIGHT), "newly_flagged_rate": rate}
        layout |= {"newly_cleared": ("Newly cleared", WEIGHT), "newly_cleared_rate": rate}
        print_table(console, layout, swaps)


def print_comparison(console: Console, summary: Summary) -> None:
    folds, results, shown = summary["folds"], summary["results"], _metrics_of(summary)
    held_out = sum(fold["rows"] for fold in folds)
    heading = f"{len(folds)} folds {summary['method']}; {held_out:,} rows held out"
    print_heading(console, heading, [*summary["notices"], _areas_note(summary["positive"])])
    rows = []
    for rank, result in enumerate(results, start=1):
        spread = {key: written(result["spread"][key], form) for key, (_, form) in shown.items()}
        rows.append(result | {"rank": rank, "name": _candidate(result, results)})
        rows.append({key: f"± {one}" if one != "-" else "" for key, one in spread.items()})
    rows.append(summary["baseline"] | {"name": "Baseline (prior only)"})
    print_table(console, {"rank": ("", WRITTEN), "name": ("Classifier", TEXT), **shown}, rows)
    ranked_by = "cost" if "cost" in shown else "log loss"
    console.print(f"\nRanked by {ranked_by}; ± is the standard deviation across folds.")


def _candidate(result: Summary, results: list[Summary]) -> str:
    """The classifier, and whatever else differs between the candidates."""
    words = [result["classifier"]]
    if len({other["smoothing"] for other in results}) > 1:
        words.append(result["smoothing"])
    if result["smoothing_strength"] is not None:
        words.append(f"strength {result['smoothing_strength']:g}")
    return ", ".join(words)


def _metrics_of(result: Summary) -> Layout:
    return {key: how for key, how in _METRICS.items() if key != "cost" or result[key] is not None}


def _areas_note(positive: str | None) -> str:
    if positive is None:
        return "Areas are means of each class against the rest; --positive names one."
    return f'The positive class is "{positive}".'


def _print(console: Console, heading: str, entries: Mapping[str, Mapping], layout: Layout) -> None:
    """A line for each entry, with its name under the heading."""
    rows = ({**entry, "entry": name} for name, entry in entries.items())
    print_table(console, {"entry": (heading, TEXT), **layout}, rows, _MOST_ROWS)
