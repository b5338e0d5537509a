"""Bayesian classification for data lakes, on Apache Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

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
    "Model": "model.model",
    "Network": "network.network",
    "Posterior": "network.network",
    "Report": "exports.report.page",
    "compare": "api.compare",
    "cross_validate": "api.cross_validate",
    "evaluate": "api.evaluate",
    "explain": "api.explain",
    "export": "api.export",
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

if TYPE_CHECKING:
    from bayes_spark.api.compare import compare as compare
    from bayes_spark.api.cross_validate import cross_validate as cross_validate
    from bayes_spark.api.evaluate import evaluate as evaluate
    from bayes_spark.api.explain import explain as explain
    from bayes_spark.api.export import export as export
    from bayes_spark.api.models import load as load
    from bayes_spark.api.models import monitor as monitor
    from bayes_spark.api.models import promote as promote
    from bayes_spark.api.models import prune as prune
    from bayes_spark.api.models import save as save
    from bayes_spark.api.models import show as show
    from bayes_spark.api.models import versions as versions
    from bayes_spark.api.query import query as query
    from bayes_spark.api.report import report as report
    from bayes_spark.api.sample import sample as sample
    from bayes_spark.api.score import score as score
    from bayes_spark.api.train import train as train
    from bayes_spark.api.update import update as update
    from bayes_spark.errors import BayesError as BayesError
    from bayes_spark.errors import ConflictError as ConflictError
    from bayes_spark.errors import GuardError as GuardError
    from bayes_spark.explanations.steps import Explanation as Explanation
    from bayes_spark.exports.report.page import Report as Report
    from bayes_spark.metrics.evaluation import Evaluation as Evaluation
    from bayes_spark.metrics.evaluation import Likelihood as Likelihood
    from bayes_spark.model.model import Model as Model
    from bayes_spark.network.network import Network as Network
    from bayes_spark.network.network import Posterior as Posterior
    from bayes_spark.validation.comparison import Comparison as Comparison
    from bayes_spark.validation.contest import Contest as Contest
else:

    def __getattr__(name: str) -> Any:
        if name not in _PUBLIC:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
