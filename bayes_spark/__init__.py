"""Bayesian classification for data lakes, on Apache Spark."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Each name is imported on first use, so that tasks and `--help` load only what they need.
_PUBLIC = {
    "BayesError": "errors",
    "Comparison": "validation.comparison",
    "ConflictError": "errors",
    "Contest": "validation.contest",
    "Evaluation": "metrics.evaluation",
    "Explanation": "explanations.steps",
    "GuardError": "errors",
    "Likelihood": "metrics.evaluation",
    "Model": "explanations.model",
    "Network": "network.network",
    "Posterior": "network.network",
    "Report": "exports.report.page",
    "compare": "api.compare",
    "cross_validate": "api.cross_validate",
    "evaluate": "api.evaluate",
    "explain": "api.explain",
    "export": "api.export",
    "features": "api.features",
    "load": "api.models",
    "monitor": "api.models",
    "promote": "api.models",
    "prune": "api.models",
    "query": "api.query",
    "report": "api.report",
    "sample": "api.sample",
    "save": "api.models",
    "score": "api.score",
    "show": "api.models",
    "train": "api.train",
    "update": "api.update",
    "versions": "api.models",
}
__all__ = list(_PUBLIC)

# A package's first import binds its name here, and this one's would hide the function `features`.
import_module(f"{__name__}.features")
del globals()["features"]


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
