"""A model as a notebook shows it: small, and with no script, so that it survives any viewer."""

from html import escape
from typing import Any

import numpy as np

from bayes_spark.explanations.evidence import Evidence, evidence_of
from bayes_spark.limits import RARE_ROWS
from bayes_spark.model.model import Model

_COLUMNS, _VALUES = 10, 3
_LEFT = 'style="text-align:left"'


def featured_class(model: Model, named: Any = None) -> int:
    """The class that people ask about: the positive one, and else the commonest."""
    positive = model.positive_index(named)
    return int(model.class_counts.argmax()) if positive is None else positive


def to_html(model: Model) -> str:
    title = f"<p><b>{escape(repr(model)[1:-1])}</b></p>"
    found = evidence_of(model, 3 * _COLUMNS, 32) if model.options.label else []
    if not found:
        return title
    chosen = featured_class(model)
    found.sort(key=lambda evidence: -evidence.power[chosen])
    name, most = escape(model.class_names[chosen]), found[0].power[chosen]
    headers = ["Column", "Power", f"Evidence for {name}", "Against"]
    rows = [_cells(evidence, chosen, max(most, 1e-9)) for evidence in found[:_COLUMNS]]
    head = "".join(f"<th {_LEFT}>{header}</th>" for header in headers)
    body = "".join(f"<tr>{''.join(f'<td {_LEFT}>{c}</td>' for c in row)}</tr>" for row in rows)
    pooled = f" Values with fewer than {RARE_ROWS} rows are pooled." * any(e.rare for e in found)
    return (
        f"{title}<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        f"<p>Weights are natural log odds.{pooled} "
        "<code>bayes_spark.report(model)</code> shows all.</p>"
    )


def _cells(evidence: Evidence, chosen: int, most: float) -> list[str]:
    weights, power = evidence.weights[chosen], evidence.power[chosen]
    # Rare values have the wildest weights and matter least.
    order = np.argsort(-np.abs(weights) * np.sqrt(evidence.counts.sum(axis=0)))
    sides = [[i for i in order if sign * weights[i] > 0.005][:_VALUES] for sign in (1, -1)]
    bar = f"display:inline-block;height:.7em;width:{60 * max(power, 0) / most:.0f}px"
    return [
        escape(evidence.column),
        f'<span style="{bar};background:#0072b2"></span> {power:.2f}',
        *(", ".join(f"{escape(evidence.values[i])} ({weights[i]:+.2f})" for i in s) for s in sides),
    ]
