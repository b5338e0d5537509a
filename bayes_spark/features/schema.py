"""The columns of a table: their kinds, and how names find them."""

import dataclasses
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from bayes_spark.errors import BayesError, suggest

Kind = Literal[
    "string", "boolean", "integer", "float", "decimal", "date", "timestamp",
    "list", "vector", "null", "other",
]  # fmt: skip
Role = Literal[
    "categorical", "numeric", "gaussian", "text", "sequence", "label", "weight", "left out"
]

NUMBERS = ("integer", "float", "decimal")
ORDERED = (*NUMBERS, "date", "timestamp")
SIMPLE = ("string", "boolean", *ORDERED)
_VECTOR_FIELDS = ["type", "size", "indices", "values"]
#: In an Arrow field's metadata: why its values could not be converted.
UNREADABLE = b"bayes_spark.unreadable"


@dataclass(frozen=True)
class Column:
    """A column of the training table, and what the model does with it."""

    name: str
    kind: Kind
    role: Role
    note: str = ""


@dataclass(frozen=True)
class Field:
    """A column, or a field within structs, of the table that is being read."""

    name: str
    path: tuple[str, ...]
    type: pa.DataType
    kind: Kind
    fault: str = ""

    def check_readable(self) -> None:
        if self.fault:
            raise BayesError(
                f'Column "{self.name}" cannot be read: {self.fault}. '
                "Give its values one type, or train without it by --ignore."
            )

    def check_kind(self, kinds: tuple[str, ...], named_by: str) -> None:
        self.check_readable()
        if self.kind not in kinds:
            raise BayesError(
                f'{named_by} names "{self.name}", of type {self.type}; expected '
                f"{', '.join(kinds[:-1])} or {kinds[-1]}. Cast it, or choose another column."
            )


def kind_of(dtype: pa.DataType) -> Kind:
    is_ = pa.types
    if is_.is_dictionary(dtype):
        return kind_of(dtype.value_type)
    if is_.is_struct(dtype) and [child.name for child in dtype] == _VECTOR_FIELDS:
        return "vector"
    tests: dict[Kind, bool] = {
        "string": str(dtype) in ("string", "large_string", "string_view"),
        "boolean": is_.is_boolean(dtype),
        "integer": is_.is_integer(dtype),
        "float": is_.is_floating(dtype),
        "decimal": is_.is_decimal(dtype),
        "date": is_.is_date(dtype),
        "timestamp": is_.is_timestamp(dtype),
        "list": is_.is_list(dtype) or is_.is_large_list(dtype) or is_.is_fixed_size_list(dtype),
        "null": is_.is_null(dtype),
    }
    return next((kind for kind, holds in tests.items() if holds), "other")


def exact_kind(dtype: pa.DataType) -> Kind:
    """The kind for values that are names, such as classes. A double would merge long ones."""
    values = dtype.value_type if pa.types.is_dictionary(dtype) else dtype
    return "integer" if pa.types.is_decimal(values) and values.scale == 0 else kind_of(dtype)


def fold(name: str) -> str:
    """A name without its case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


class Schema:
    """A table's fields by name. A field within a struct is named by its path: `address.city`."""

    def __init__(self, arrow: pa.Schema, partition_columns: Iterable[str] = ()) -> None:
        self.arrow = arrow
        self.partition_columns = tuple(partition_columns)
        self.fields: dict[str, Field] = {}
        self._folded: dict[str, list[Field]] = {}
        top_level = set(arrow.names)
        for path, leaf in _leaves(arrow, ()):
            name = ".".join(path)
            if len(path) > 1 and name in top_level:
                name = ".".join(f"`{part}`" for part in path)
            if name in self.fields:
                raise BayesError(f'The input has two columns named "{name}". Rename one.')
            fault = (leaf.metadata or {}).get(UNREADABLE, b"").decode()
            self.fields[name] = Field(name, path, leaf.type, kind_of(leaf.type), fault)
            self._folded.setdefault(fold(name), []).append(self.fields[name])

    def find(self, name: str) -> Field | None:
        """The field to read under this name, if the input has one."""
        if found := self._match(name):
            found.check_readable()
        return found

    def _match(self, name: str) -> Field | None:
        """The field of this name, or the only one that differs by case and spacing alone."""
        alike = self._folded.get(fold(name), [])
        return self.fields.get(name) or (alike[0] if len(alike) == 1 else None)

    def require(self, name: str, named_by: str) -> Field:
        found = self.find(name)
        if found is None:
            raise BayesError(
                f'{named_by} names "{name}", which is not a column of the input. '
                + suggest(name, self.fields)
            )
        return found

    def names_of(
        self, names: Iterable[str], named_by: str, kinds: tuple[str, ...] = SIMPLE
    ) -> tuple[str, ...]:
        """The named columns under the input's own names. Each is empty, or of one of `kinds`."""
        fields = [self.require(name, named_by) for name in names]
        for field in fields:
            if field.kind != "null":
                field.check_kind(kinds, named_by)
        return tuple(dict.fromkeys(field.name for field in fields))

    def whole_decimals(self, names: Iterable[str]) -> dict[str, Kind]:
        """Those of these columns that are decimals, and are read as integers to serve as names."""
        exact = {name: exact_kind(self.fields[name].type) for name in names}
        return {name: kind for name, kind in exact.items() if kind != self.fields[name].kind}

    def expand(self, names: Iterable[str], named_by: str) -> list[Field]:
        """The named fields, where a struct's name stands for all the fields in it."""
        found = []
        for name in names:
            match = self._match(name)
            found += [match] if match else self._within(name) or [self.require(name, named_by)]
        return found

    def _within(self, name: str) -> list[Field]:
        prefix = fold(name) + "."
        return [f for f in self.fields.values() if f.path[1:] and fold(f.name).startswith(prefix)]


def _leaves(
    parent: Iterable[pa.Field], path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], pa.Field]]:
    for child in parent:
        if pa.types.is_struct(child.type) and kind_of(child.type) != "vector":
            yield from _leaves(child.type, (*path, child.name))
        else:
            yield (*path, child.name), child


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
    values: Mapping[str, pa.Array] = dataclasses.field(default_factory=dict)
    #: Whether only the schema is wanted, so that unreadable rows are left for a later reading.
    schema_only: bool = False
