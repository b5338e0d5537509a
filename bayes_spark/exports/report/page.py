"""Gathers what the page shows, and writes it with its scripts as one file."""

import json
from dataclasses import dataclass
from html import escape
from importlib import resources
from typing import Any

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs

from bayes_spark.explanations.evidence import Evidence, evidence_of
from bayes_spark.explanations.summary import summarise
from bayes_spark.explanations.wording import finest_bins
from bayes_spark.exports.report.calculator import calculator_for
from bayes_spark.exports.report.card import Occasion, model_card, training_facts
from bayes_spark.exports.report.diagram import diagram
from bayes_spark.exports.report.performance import monitoring_of
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.features.schema import NUMBERS
from bayes_spark.features.values import numbers
from bayes_spark.learn.registry import learner
from bayes_spark.limits import RARE_ROWS
from bayes_spark.model.block import Worded, parts
from bayes_spark.model.blocks.lookup import LookupBlock
from bayes_spark.model.model import Model

_MOST_COLUMNS = 1000
#: Cells of (class, value) that all columns share, and the values that any column may list.
_LISTED_CELLS, _FEWEST_VALUES = 200_000, 20
_SCRIPTS = (
    "page.js",
    "evidence.js",
    "posterior.js",
    "diagram.js",
    "performance.js",
    "monitoring.js",
    "start.js",
)


@dataclass(frozen=True, repr=False)
class Report:
    """The page. In a notebook it shows itself."""

    html: str
    version: str

    def __repr__(self) -> str:
        return f"<bayes_spark report, {len(self.html) / 1e6:.1f} MB of HTML>"

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width:100%;height:820px;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


def build_report(
    model: Model, chosen: int, performance: dict[str, Any] | None, occasion: Occasion
) -> Report:
    """`chosen` is the class that the page opens with."""
    evidence = []
    if model.options.label is not None:
        evidence = evidence_of(model, _MOST_COLUMNS, _most_values(model))
    calculator, monitoring = calculator_for(model, evidence), monitoring_of(model)
    data = {
        "label": model.options.label,
        "classes": model.class_names,
        "prior": np.exp(model.log_prior).tolist(),
        "shares": (model.class_counts / model.class_counts.sum()).tolist(),
        "chosen": chosen,
        "rareRows": RARE_ROWS,
        "columns": _columns(model, evidence),
        "adjusts": _adjusts_for(model),
        "calculator": calculator.data,
        "diagram": diagram(model, evidence),
        "performance": performance and performance["charts"],
        "monitoring": monitoring and {key: monitoring[key] for key in ("rows", "charts")},
    }
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    html = environment.from_string(_own("page.html")).render(
        model=summarise(model),
        features=len(model.features),
        unlisted=len(model.features.keys() - {found.column for found in evidence}),
        weight=model.options.weight,
        training=training_facts(model),
        card=model_card(model, performance, monitoring["rows"] if monitoring else [], occasion),
        monitoring=monitoring,
        shown=data,
        measured=performance,
        # With no "<" left, nothing in the data can end its script element.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        style=_own("page.css"),
        plotly=get_plotlyjs(),
        formula=calculator.script,
        script="\n".join(map(_own, _SCRIPTS)),
    )
    return Report(html, model.version)


def _most_values(model: Model) -> int:
    """An equal share of the cells for each column, where small ones leave theirs to the others."""
    worded = [part for part in parts(model.blocks) if isinstance(part, Worded)]
    sizes = [margin.feature.size for margin in model.margins]
    sizes += [len(listing.values) for block in worded for listing in block.listings()]
    room = _LISTED_CELLS // len(model.classes)
    for place, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - place)):
            return max(share, _FEWEST_VALUES)
        room -= size
    return max(sizes, default=0)


def _columns(model: Model, evidence: list[Evidence]) -> list[dict[str, Any]]:
    margins = {margin.feature.column: margin.feature for margin in model.margins}
    finest = finest_bins(model)
    normal = {column.name for column in model.columns if column.role == "gaussian"}
    return [
        _column(e, margins.get(e.column), finest.get(e.column))
        | {"monotone": e.column in model.options.monotone, "normal": e.column in normal}
        for e in evidence
    ]


def _adjusts_for(model: Model) -> list[str]:
    """What sets a value's evidence apart from its own rate. Counted tables allow for nothing."""
    options, is_fitted = model.options, learner(model.options.classifier).is_discriminative
    has_parents = any(isinstance(block, LookupBlock) for block in model.blocks)
    shares = len(model.features) > 1 and (is_fitted or options.calibrate or has_parents)
    causes = {"other columns": shares, "change over time": is_fitted and options.time_column}
    return [cause for cause, holds in causes.items() if holds]


def _column(found: Evidence, feature: Feature | None, finest: Bins | None) -> dict[str, Any]:
    examples = found.examples
    _, alike, sizes = np.unique(found.weights[0].round(9), return_inverse=True, return_counts=True)
    column = {
        "name": found.column,
        "kind": "calendar" if found.is_calendar else "words" if examples is None else "values",
        "size": found.size,
        "rare": found.rare,
        "values": found.values,
        "counts": [[_short(n) for n in row] for row in found.counts.round(3).tolist()],
        "weights": found.weights.round(3).tolist(),
        "pooled": np.flatnonzero(sizes[alike] > 1).tolist(),
        "power": found.power.round(4).tolist(),
    }
    if examples is None or not isinstance(feature, Bins):
        return column
    # Where the model sees more than the range, the page names the number, and lets it be changed.
    is_finer = finest is None or finest.cuts != feature.cuts
    return column | {
        "kind": "ranges",
        "cuts": feature.cuts,
        "milliseconds": {"date": 86_400_000, "timestamp": 1000}.get(feature.kind),
        "numbers": [None if np.isnan(x) else x for x in numbers(examples).tolist()],
        "examples": examples.cast("string").to_pylist() if is_finer else None,
        "exact": is_finer and feature.kind in NUMBERS,
    }


def _short(count: float) -> float:
    return int(count) if count.is_integer() else count


def _own(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")
