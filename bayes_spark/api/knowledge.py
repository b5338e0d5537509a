"""Loads the model that a training run starts from."""

from typing import Any

from bayes_spark.api.models import as_model


def with_prior_model(options: dict[str, Any]) -> dict[str, Any]:
    """Training options in which `prior_model`, if it is an address, has been loaded."""
    if options.get("prior_model") is None:
        return options
    return options | {"prior_model": as_model(options["prior_model"])}
