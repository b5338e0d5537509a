"""A model as two files: readable JSON, and an Arrow file of its large tables."""

import json
import re

from bayes_spark import codec
from bayes_spark.errors import BayesError
from bayes_spark.model.model import Model

FORMAT = 1


def write_model(model: Model) -> tuple[bytes, bytes, str]:
    """The two files, and the version that their content gives, as `Model.sealed` would."""
    tree, tables = codec.encode(model)
    # Partitions may be thousands, and each is set on one line afterwards.
    outline = tree | {"history": []}
    document = {"format": FORMAT, "checksum": codec.checksum(tree, tables), "model": outline}
    indented = json.dumps(document, indent=1, ensure_ascii=False)
    # A list of numbers reads better on one line.
    compact = re.sub(r"\[\n[-+\d\s.,e]+\]", lambda m: json.dumps(json.loads(m[0])), indented)
    lines = ",".join(f"\n   {json.dumps(partition)}" for partition in tree["history"])
    compact = compact.replace('\n  "history": []', f'\n  "history": [{lines}]')
    content = {name: member for name, member in tree.items() if name != "version"}
    return compact.encode(), tables, codec.tree_digest(content)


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
    return codec.decode(parsed["model"], tables)
