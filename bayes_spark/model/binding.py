"""Binds an input to a trained model, whose column kinds and spellings then govern it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from bayes_spark.features.batch import Binding
from bayes_spark.features.encoding import Categories
from bayes_spark.features.schema import Kind, Schema
from bayes_spark.features.spellings import Spellings

if TYPE_CHECKING:
    from bayes_spark.model.model import Model


def bind(model: "Model", schema: Schema, kinds: Mapping[str, Kind] | None = None) -> Binding:
    """Find `kinds`, by default the model's features, in an input."""
    binding = Binding.of(schema, model.features if kinds is None else kinds)
    features = [margin.feature for margin in model.margins]
    known = {f.column: f.values for f in features if isinstance(f, Categories)}
    if model.options.label:
        known[model.options.label] = model.labels
    texts = [name for name in known if binding.kinds.get(name) == "string"]
    return replace(binding, spellings={name: Spellings(known[name]) for name in texts})
