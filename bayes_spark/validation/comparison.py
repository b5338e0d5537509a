"""The results of a cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np

from bayes_spark.metrics.figures import Metrics


@dataclass(frozen=True)
class FoldSize:
    """The labelled rows that a fold holds out, and their weight."""

    name: str
    rows: int
    weight: float


@dataclass(frozen=True)
class Result(Metrics):
    """One candidate: the mean of its `folds` by their weight, and their standard deviation."""

    classifier: str
    smoothing: str
    smoothing_strength: float | None
    spread: Metrics = field(repr=False)
    folds: tuple[Metrics, ...] = field(repr=False)


@dataclass(frozen=True)
class Comparison(Metrics):
    """`results` are ranked, by cost if there are costs and else by log loss.

    The comparison's own metrics are those of the `best`.
    """

    results: tuple[Result, ...]
    baseline: Metrics
    folds: tuple[FoldSize, ...]
    method: str
    classes: tuple[str, ...]
    positive: str | None
    notices: tuple[str, ...]
    input: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def best(self) -> Result:
        return self.results[0]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def mean_of(folds: Sequence[Metrics], sizes: Sequence[FoldSize]) -> dict[str, Any]:
    """Each metric over the folds in which it is defined; but for the areas, the pooled one."""
    weights = np.array([size.weight for size in sizes])
    return {
        name: float(np.average(values[defined], weights=weights[defined]))
        if defined.any()
        else None
        for name, values, defined in _columns(folds)
    }


def spread_of(folds: Sequence[Metrics]) -> dict[str, Any]:
    return {
        name: float(values[defined].std(ddof=1)) if defined.sum() > 1 else None
        for name, values, defined in _columns(folds)
    }


def metrics_alone(result: Metrics) -> dict[str, Any]:
    return {metric.name: getattr(result, metric.name) for metric in fields(Metrics)}


def _columns(folds: Sequence[Metrics]) -> list[tuple[str, np.ndarray, np.ndarray]]:
    table = np.array([[*metrics_alone(fold).values()] for fold in folds], float)
    return [(f.name, v, ~np.isnan(v)) for f, v in zip(fields(Metrics), table.T, strict=True)]
