"""Binds an input to a trained model, whose column kinds and spellings then govern it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from bayes_spark.features.batch import Binding
from bayes_spark.features.hints import Hints
from bayes_spark.features.schema import Kind, Schema
from bayes_spark.features.spellings import Spellings

if TYPE_CHECKING:
    from bayes_spark.model.model import Model


def hints_for(model: "Model", kinds: Mapping[str, Kind]) -> Hints:
    """How to read these columns from a file that states no types."""
    roles = {column.name: column.role for column in model.columns}
    # Text under a name that training lacked is the label, as `evaluate` may be given it.
    known = {name: model.labels for name in kinds if name not in roles} | _known(model)
    return Hints(kinds, values={n: v for n, v in known.items() if kinds.get(n) == "string"})


def bind(model: "Model", schema: Schema, kinds: Mapping[str, Kind] | None = None) -> Binding:
    """Find `kinds`, by default the model's features, in an input."""
    binding, known = Binding.of(schema, model.features if kinds is None else kinds), _known(model)
    texts = [name for name in known if binding.kinds.get(name) == "string"]
    return replace(binding, spellings={name: Spellings(known[name]) for name in texts})


def _known(model: "Model") -> dict[str, pa.Array]:
    return model.vocabularies | ({model.options.label: model.labels} if model.options.label else {})
