"""What is known of a table's columns before it is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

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
    #: Columns in which the model knows NA as a value.
    codes: Collection[str] = ()
    #: Whether only the schema is wanted, so that unreadable rows are left for a later reading.
    schema_only: bool = False
