"""A model as two files: readable JSON, and an Arrow file of its large tables."""

import hashlib
import json
import re
from typing import Any

from bayes_spark import codec
from bayes_spark.errors import BayesError
from bayes_spark.model.model import Model

FORMAT = 1


def write_model(model: Model) -> tuple[bytes, bytes]:
    tree, tables = codec.encode(model)
    document = {"format": FORMAT, "checksum": _checksum(tree, tables), "model": tree}
    indented = json.dumps(document, indent=1, ensure_ascii=False)
    # A list of numbers reads better on one line.
    compact = re.sub(r"\[\n[-+\d\s.,e]+\]", lambda m: json.dumps(json.loads(m[0])), indented)
    return compact.encode(), tables


def read_model(document: bytes, tables: bytes, name: str) -> Model:
    damaged = BayesError(
        f"The model {name} is damaged: its files are missing, cut short or changed. "
        "Restore them, promote another version, or train again."
    )
    try:
        parsed = json.loads(document)
        if parsed["format"] > FORMAT:
            raise BayesError(
                f"The model {name} has format {parsed['format']}, and this bayes-spark reads "
                f"formats up to {FORMAT}. Upgrade bayes-spark."
            )
        if parsed["checksum"] != _checksum(parsed["model"], tables):
            raise damaged
    except (ValueError, KeyError, TypeError):
        raise damaged from None
    return codec.decode(parsed["model"], tables)


def _checksum(tree: Any, tables: bytes) -> str:
    return hashlib.sha256(json.dumps(tree, sort_keys=True).encode() + tables).hexdigest()
