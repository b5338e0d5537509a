"""An evaluation, as the page shows it."""

from dataclasses import asdict
from typing import Any

from bayes_spark.metrics.evaluation import Evaluation, Likelihood

_FIGURES = {
    "accuracy": ("Accuracy", "{:.1%}"),
    "log_loss": ("Log loss", "{:.3f}"),
    "brier": ("Brier score", "{:.3f}"),
    "auc": ("ROC AUC", "{:.3f}"),
    "average_precision": ("Average precision", "{:.3f}"),
    "cost": ("Cost for each row", "{:,.4g}"),
}
#: Points on the curves of all the classes together.
_MOST_POINTS = 40_000


def performance_of(result: Evaluation | Likelihood, source: str) -> dict[str, Any]:
    """`charts` go to the page's script, and the rest to its template."""
    groups = {name: (part.rows, _figures(part)) for name, part in result.groups.items()}
    return {
        "about": " ".join([f"On {result.rows:,} rows of {source}.", *result.notices]),
        "figures": _figures(result),
        "baseline": _figures(result.baseline) if isinstance(result, Evaluation) else {},
        "groups": groups,
        "drift": sorted(result.drift, key=lambda column: -column.psi),
        "charts": _charts(result) if isinstance(result, Evaluation) else None,
    }


def _figures(result: Any) -> dict[str, str]:
    forms = {"log_likelihood": ("Mean log-likelihood", "{:.3f}"), **_FIGURES}
    values = {name: getattr(result, name, None) for name in forms}
    return {forms[n][0]: forms[n][1].format(v) for n, v in values.items() if v is not None}


def _charts(result: Evaluation) -> dict[str, Any]:
    names = [own.name for own in result.classes]
    step = 1 + sum(len(curve.recall) for curve in result.curves.values()) // _MOST_POINTS
    curves = {
        name: {key: [round(x, 5) for x in axis[::-step][::-1]] for key, axis in asdict(own).items()}
        for name, own in result.curves.items()
    }
    return {
        "positive": None if result.positive is None else names.index(result.positive),
        "classes": [asdict(own) | {"curve": curves.get(own.name)} for own in result.classes],
        "calibration": [asdict(band) for band in result.calibration],
        "confusion": result.confusion,
        "cost": asdict(result.cost_curve) if result.cost_curve else None,
    }
