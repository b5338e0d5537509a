"""A model as two files: readable JSON, and an Arrow file of its large tables."""

import json
import re
from dataclasses import replace

from bayes_spark import codec
from bayes_spark.errors import BayesError
from bayes_spark.model.migration import FORMAT, decode
from bayes_spark.model.model import Model


def write_model(model: Model) -> tuple[bytes, bytes]:
    tree, tables = codec.encode(model)
    # A version is the digest of all the rest. A migration changes the rest, and leaves a seal.
    proof = "seal" if model.seal else "version"
    if tree.get(proof) != codec.tree_digest({k: v for k, v in tree.items() if k != proof}):
        raise BayesError(
            f"This model is a changed copy of version {model.version}, so it was not saved. "
            "Save the original, and give options such as priors when you score."
        )
    # Partitions may be thousands, and each is set on one line afterwards.
    outline = tree | {"history": []}
    document = {"format": FORMAT, "checksum": codec.checksum(tree, tables), "model": outline}
    indented = json.dumps(document, indent=1, ensure_ascii=False)
    # A list of numbers reads better on one line.
    compact = re.sub(r"\[\n[-+\d\s.,e]+\]", lambda m: json.dumps(json.loads(m[0])), indented)
    lines = ",".join(f"\n   {json.dumps(partition)}" for partition in tree["history"])
    compact = compact.replace('\n  "history": []', f'\n  "history": [{lines}]')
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
        if parsed["checksum"] != codec.checksum(parsed["model"], tables):
            raise damaged
    except (ValueError, KeyError, TypeError):
        raise damaged from None
    model = decode(parsed["model"], tables, parsed["format"])
    return model if parsed["format"] == FORMAT else replace(model, seal=codec.digest(model))
