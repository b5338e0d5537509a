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
    #: By column, the text that a model knows or a network declares. None of it means missing.
    values: Mapping[str, pa.Array] = field(default_factory=dict)
    #: Whether only the schema is wanted, so that unreadable rows are left for a later reading.
    schema_only: bool = False
