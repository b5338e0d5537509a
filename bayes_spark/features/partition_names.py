"""A partition as people write it."""

from collections.abc import Mapping
from typing import Any

from bayes_spark.features.values import text


def partition_name(values: Mapping[str, Any]) -> str:
    """Such as `dt=2026-12-06,region=north`."""
    return ",".join(f"{column}={text(value)}" for column, value in values.items())
