"""Reads the TOML files that people write."""

from pathlib import Path
from typing import Any

import tomli

from bayes_spark.errors import BayesError


def read_toml(path: str, named_by: str) -> dict[str, Any]:
    try:
        return tomli.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise BayesError(f"{named_by} {path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise BayesError(f"{named_by} {path} is not valid TOML: {error}.") from None
