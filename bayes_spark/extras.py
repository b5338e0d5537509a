"""Libraries that only some users need, and that a plain install lacks."""

from importlib import import_module
from types import ModuleType

from bayes_spark.errors import BayesError

_DISTRIBUTIONS = {"mlflow": "mlflow-skinny", "sklearn": "scikit-learn"}


class MissingExtra(BayesError, ImportError):
    """Also an ImportError, which is what a program that probes for an adapter catches."""


def require(library: str, needed_by: str) -> ModuleType:
    """The library, or an error with the command that installs it."""
    try:
        return import_module(library)
    except ModuleNotFoundError as error:
        if error.name != library:
            raise
        name = _DISTRIBUTIONS.get(library, library)
        raise MissingExtra(
            f"{needed_by} needs {name}, which is not installed. Run: pip install {name}"
        ) from None
