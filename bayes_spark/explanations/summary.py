"""A model in plain values: what `show` prints."""

from typing import Any

import numpy as np

from bayes_spark.features.encoding import Bins
from bayes_spark.features.schema import Column
from bayes_spark.features.values import text
from bayes_spark.model.model import Margin, Model
from bayes_spark.stats.counts import mutual_information

#: A column with fewer values is dealt several times, to steady what chance is found to give.
_DEALT_VALUES = 256


def summarise(model: Model) -> dict[str, Any]:
    margins = {margin.feature.column: margin for margin in model.margins}
    parents: dict[str, list[str]] = {}
    for parent, child in model.arcs:
        parents.setdefault(child, []).append(parent)
    classes = zip(model.class_names, model.class_counts, np.exp(model.log_prior), strict=True)
    keys = model.options.update_by
    return {
        "version": model.version,
        "classifier": model.options.classifier,
        "smoothing": model.options.smoothing,
        "label": model.options.label,
        "positive": None if model.positive is None else text(model.positive),
        "rows": model.rows,
        "unlabelled_rows": model.unlabelled,
        "classes": [{"name": c, "weight": float(n), "prior": float(p)} for c, n, p in classes],
        "columns": [
            _column(model, column, margins.get(column.name), parents.get(column.name, []))
            for column in model.columns
        ],
        "partitions": [
            {"key": dict(zip(keys, map(text, part.key), strict=True)), "rows": part.rows}
            for part in model.history
        ],
        "notices": [notice.text for notice in model.noted],
        "trained_on": dict(model.trained_on),
    }


def _column(
    model: Model, column: Column, margin: Margin | None, parents: list[str]
) -> dict[str, Any]:
    described: dict[str, Any] = {"name": column.name, "kind": column.kind, "role": column.role}
    if column.note:
        described["note"] = column.note
    if column.notation and column.notation.zone:
        described["time_zone"] = column.notation.zone
    if margin is not None and column.role != "left out":
        described["states"] = margin.feature.size
        described["missing"] = margin.missing / margin.counts.sum()
        described["information"] = information(model, margin.counts[:, 1:]) / np.log(2)
        if isinstance(margin.feature, Bins):
            described["cuts"] = list(margin.feature.cuts)
    return described | ({"parents": parents} if parents else {})


def information(model: Model, counts: np.ndarray) -> float:
    """What a column tells of the label in nats, from its training weights, (classes, values).

    Many values seem to tell much, so what they tell of classes dealt at random is taken off.
    """
    if not (counts.any() and model.rows):
        return 0.0
    rows = model.rows / model.class_counts.sum()
    rows = rows if model.options.weight_kind == "sampling" else max(rows, 1.0)
    sizes = np.rint(counts.sum(axis=0) * rows).astype(np.int64)
    shape = _DEALT_VALUES // len(sizes) + 1, len(sizes)
    dealt = np.random.default_rng(0).multinomial(sizes, counts.sum(axis=1) / counts.sum(), shape)
    return max(mutual_information(counts) - mutual_information(dealt), 0.0)
