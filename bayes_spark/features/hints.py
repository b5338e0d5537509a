"""What is known of a table's columns before it is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from bayes_spark.features.schema import Kind


@dataclass(frozen=True)
class Hints:
    """They guide the formats whose files state no types."""

    #: A model's columns and their kinds. None in training, where every kind is inferred.
    expected: Mapping[str, Kind] | None = None
    #: Columns that may mix numbers with words.
    categories: Collection[str] = ()
    #: Columns that are quantities, even if they look like codes.
    numbers: Collection[str] = ()
    #: Those of the categories whose values are names, so that 1.1 and 1.10 are two.
    labels: Collection[str] = ()
    #: Columns that are text, whatever they look like.
    texts: Collection[str] = ()
    #: By column, the text that a model knows or a network declares. None of it means missing.
    values: Mapping[str, pa.Array] = field(default_factory=dict)
    #: Whether only the schema is wanted, so that unreadable rows are left for a later reading.
    schema_only: bool = False
