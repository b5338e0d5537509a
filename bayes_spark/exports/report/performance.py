"""An evaluation and a model's track record, as the page shows them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bayes_spark.limits import RARE_ROWS
from bayes_spark.metrics.drift import stability_index
from bayes_spark.metrics.evaluation import Evaluation, Likelihood
from bayes_spark.metrics.impact import Fairness
from bayes_spark.metrics.track_record import monitor_table
from bayes_spark.model.model import Model

_FIGURES = {
    "log_likelihood": ("Mean log-likelihood", ".3f"),
    "accuracy": ("Accuracy", ".1%"),
    "log_loss": ("Log loss", ".3f"),
    "brier": ("Brier score", ".3f"),
    "auc": ("ROC AUC", ".3f"),
    "average_precision": ("Average precision", ".3f"),
    "ks": ("KS", ".3f"),
    "gini": ("Gini", ".3f"),
    "cost": ("Cost for each row", ",.4g"),
}
_FLAGGED = {
    "threshold": ("Threshold", ".2%"),
    "selection_rate": ("Flagged", ".1%"),
    "precision": ("Precision", ".1%"),
    "recall": ("Recall", ".1%"),
    "adverse_impact_ratio": ("Impact ratio", ".2f"),
}
#: Points on the curves of all the classes together.
_MOST_POINTS = 40_000
_MOST_CLASSES, _MOST_PAIRS, _LATEST_PARTITIONS = 40, 10, 30
#: Each chart of the track record: its format, and its lines by their keys in `monitor_table`.
_TRACKED = {
    "Log loss": (".3f", {"log_loss": "Log loss", "recent_log_loss": "Recent level"}),
    "Base rate and mean score": (".1%", {"base_rate": "Base rate", "mean_score": "Mean score"}),
    "ROC AUC": (".3f", {"auc": "AUC"}),
    "Stability index": (".3f", {"drift": "Column drift", "score_drift": "Score drift"}),
}


@dataclass(frozen=True)
class Printed:
    """A table of text. Its first `words` columns hold words, and the rest numbers."""

    headings: Sequence[str]
    cells: Sequence[Sequence[str]]
    words: int = 1


def performance_of(
    model: Model,
    result: Evaluation | Likelihood,
    source: str,
    mixes: Sequence[np.ndarray],
    by_share: bool,
) -> dict[str, Any]:
    """`charts` go to the page's script, and the rest to its template. `mixes` are `Baseline`'s.

    With `by_share`, rows were flagged by a budget.
    """
    figures = _figures(result)
    named = {name: part for name, part in result.groups.items() if part.rows >= RARE_ROWS}
    by_group = {name: _figures(part) | _flagged(part) for name, part in named.items()}
    headings = list(dict.fromkeys(heading for own in by_group.values() for heading in own))
    groups = [
        [name, f"{result.groups[name].rows:,}", *(own.get(heading, "") for heading in headings)]
        for name, own in by_group.items()
    ]
    notices = list(result.notices)
    if rare := [part.rows for name, part in result.groups.items() if name not in named]:
        pooled = f"({len(rare):,} with fewer than {RARE_ROWS} rows each)"
        groups.append([pooled, f"{sum(rare):,}", *[""] * len(headings)])
    if result.rows == model.rows and result.input.get("input") == model.trained_on.get("input"):
        notices.append("These seem to be the training rows, on which a model looks too good.")
    if positive := getattr(result, "positive", None):
        notices.insert(0, f"The positive class is “{positive}”.")
    shown = {
        "about": " ".join([f"On {result.rows:,} rows of {source}.", *notices]),
        "figures": figures,
        "impact": _impact(getattr(result, "fairness", None)),
        "groups": Printed(["Group", "Rows", *headings], groups),
        "drift": sorted(result.drift, key=lambda column: -column.psi),
    }
    if not isinstance(result, Evaluation):
        return shown | {
            "baseline": {},
            "intervals": {},
            "flagged": {},
            "calibration": {},
            "label_drift": "",
            "charts": None,
        }
    flagged = result.flagged and asdict(result.flagged)
    return shown | {
        "baseline": _figures(result.baseline),
        "intervals": {
            heading: " to ".join(format(end, form) for end in result.intervals[name])
            for name, (heading, form) in _FIGURES.items()
            if name in result.intervals
        },
        "flagged": _flagged(result),
        "calibration": _calibration(result),
        "label_drift": _label_drift(model, result, mixes),
        "classes": _by_class(model, result),
        "confused": _most_confused(result),
        "confusion": _confusion(result),
        "charts": _charts(result) | {"flagged": flagged, "byShare": by_share},
    }


def monitoring_of(model: Model) -> dict[str, Any] | None:
    """`rows` and `charts` go to the page's script too. A chart needs two points."""
    rows = monitor_table(model)
    charts: dict[str, Any] = {}
    for title, (form, lines) in _TRACKED.items():
        if found := {k: name for k, name in lines.items() if any(r[k] is not None for r in rows)}:
            charts[title] = {"format": form, "lines": found}
    if len(rows) < 2 or not charts:
        return None
    shown = [(k, name, c["format"]) for c in charts.values() for k, name in c["lines"].items()]
    cells = [
        [
            row["partition"],
            row["status"],
            f"{row['rows']:,}",
            *(_written(row[k], f) for k, _, f in shown),
        ]
        for row in rows[::-1][:_LATEST_PARTITIONS]
    ]
    return {
        "rows": rows,
        "charts": {
            title: chart
            for title, chart in charts.items()
            if any(sum(row[key] is not None for row in rows) > 1 for key in chart["lines"])
        },
        "table": Printed(
            ["Partition", "Status", "Rows", *(name for _, name, _ in shown)], cells, 2
        ),
        "positive": rows[0]["positive"],
    }


def _written(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _count(weight: float) -> str:
    return f"{weight:,.0f}" if weight >= 10 else f"{weight:.3g}"


def _figures(result: Any, forms: dict[str, tuple[str, str]] = _FIGURES) -> dict[str, str]:
    values = {name: getattr(result, name, None) for name in forms}
    return {forms[n][0]: format(v, forms[n][1]) for n, v in values.items() if v is not None}


def _flagged(result: Any) -> dict[str, str]:
    return _figures(getattr(result, "flagged", None), _FLAGGED)


def _calibration(result: Evaluation) -> dict[str, str]:
    if not (bins := result.calibration):
        return {}
    weights, *rates = np.array([(b.weight, b.predicted, b.observed) for b in bins]).T
    predicted, observed = (np.average(own, weights=weights) for own in rates)
    subject = "being right" if result.positive is None else f"“{result.positive}”"
    said = f"The mean chance of {subject} is {predicted:.2%}, and {observed:.2%} was observed."
    if bands := [band for band in result.lift if band.top > 0.1]:
        worst = max(bands, key=lambda band: abs(band.predicted - band.observed))
        top = next(band for band in result.lift if band.top == 0.1).precision
        widths = np.diff([0, *(band.top for band in result.lift)])[: -len(bands)]
        expected = np.average([band.predicted for band in result.lift[: -len(bands)]], None, widths)
        said += (
            f" The likeliest tenth of the rows has {expected:.2%} and {top:.2%}. Of the other "
            f"tenths, the furthest out has {worst.predicted:.2%} and {worst.observed:.2%}."
        )
    return {"Calibration": said}


def _impact(fairness: Fairness | None) -> dict[str, str]:
    return {
        own.group: f"{own.favourable_rate:.1%} of {own.rows:,} rows are {fairness.favourable}"
        + (
            f", a ratio of {own.ratio:.2f} ({own.interval[0]:.2f} to {own.interval[1]:.2f}) to "
            f"{own.against}"
            if own.interval
            else ""
        )
        for own in (fairness.impact if fairness else ())
        if fairness and own.rows >= RARE_ROWS
    }


def _label_drift(model: Model, result: Evaluation, mixes: Sequence[np.ndarray]) -> str:
    now = np.array([own.share for own in result.classes])
    nearest = int(np.argmin([stability_index(mix, now) for mix in mixes]))
    before = mixes[nearest] / mixes[nearest].sum()
    moved = int(np.abs(now - before).argmax())
    if result.positive is not None and len(now) == 2:
        moved = model.class_names.index(result.positive)
    return (
        f"The label has a stability index of {stability_index(before, now):.3f}. "
        f"The class “{model.class_names[moved]}”{', which moved most,' if len(now) > 2 else ''} "
        f"has {now[moved]:.1%} of these rows, and had {before[moved]:.1%} "
        + ("in the stated priors." if nearest else "in training.")
    )


def _by_class(model: Model, result: Evaluation) -> Printed:
    headings = ["Class", "Rows", "Share", "In training", "Precision", "Recall", "F1", "AUC"]
    cells = [
        [
            own.name,
            _count(own.support),
            *(_written(share, ".1%") for share in (own.share, before, own.precision, own.recall)),
            *(_written(figure, ".3f") for figure in (own.f1, own.auc)),
        ]
        for own, before in zip(
            result.classes, model.class_counts / model.class_counts.sum(), strict=True
        )
    ]
    return Printed(headings, cells)


def _most_confused(result: Evaluation) -> Printed:
    errors, classes = np.array(result.confusion), result.classes
    np.fill_diagonal(errors, 0)
    worst = np.argsort(-errors, axis=None, kind="stable")[:_MOST_PAIRS]
    cells = [
        [classes[a].name, classes[p].name, _count(n), f"{n / classes[a].support:.1%}"]
        for a, p in zip(*np.unravel_index(worst, errors.shape), strict=True)
        if (n := errors[a, p])
    ]
    return Printed(["Actual", "Predicted", "Rows", "Share"], cells, words=2)


def _confusion(result: Evaluation) -> dict[str, Any]:
    """Each cell is a count and its shade. On a root scale, small shares of errors still show."""
    counts = np.array(result.confusion)
    totals = counts.sum(axis=1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    cells = [
        [(_count(n), round((n / totals[a]) ** 0.5, 2)) if n else ("", 0) for n in counts[a, kept]]
        for a in kept
    ]
    return {"names": [result.classes[c].name for c in kept], "cells": cells}


def _charts(result: Evaluation) -> dict[str, Any]:
    names = [own.name for own in result.classes]
    step = 1 + sum(len(curve.recall) for curve in result.curves.values()) // _MOST_POINTS
    curves = {
        name: {
            key: [float(f"{x:.7g}") for x in axis[::-step][::-1]]
            for key, axis in asdict(own).items()
        }
        for name, own in result.curves.items()
    }
    return {
        "positive": None if result.positive is None else names.index(result.positive),
        "classes": [asdict(own) | {"curve": curves.get(own.name)} for own in result.classes],
        "exact": step == 1,
        "calibration": [asdict(band) for band in result.calibration],
        "cost": asdict(result.cost_curve) if result.cost_curve else None,
    }
