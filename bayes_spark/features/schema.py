"""The columns of a table: their kinds, and how names find them."""

import dataclasses
import json
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa

from bayes_spark.codec import TRANSIENT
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
#: In an Arrow field's metadata: the input lacks the column, so its values are unknown.
ABSENT = b"bayes_spark.absent"
#: In an Arrow field's metadata: the time zone of its instants, which its type no longer shows.
ZONE = b"bayes_spark.zone"


@dataclass(frozen=True)
class Notation:
    """How a column's values are written, where they are not to be taken as they stand."""

    #: Values that mean missing. In text that spells numbers or dates, None is the usual markers.
    null_values: tuple[str, ...] | None = None
    decimal: str | None = None
    date_order: str | None = None
    #: What training's column held, if not its kind: "text", "binary", "duration" or "time".
    source: str = ""
    #: Whether text that spells no number or date is missing. Otherwise it is refused.
    lenient: bool = False
    #: Whether all that counts is that a row has a value, as with a ticket number.
    presence: bool = False
    #: The zone on whose clocks an instant is read. With none, it is read in its own or the
    #: session's. A time that names no zone is always taken as it stands.
    zone: str = ""
    #: The currency sign or the % that its numbers had. Text in another unit is refused.
    unit: str = ""
    #: Whether a file without types has only bare digits here.
    digits: bool = dataclasses.field(default=False, compare=False, metadata=TRANSIENT)


@dataclass(frozen=True)
class Column:
    """A column of the training table, and what the model does with it. It is read as `kind`."""

    name: str
    kind: Kind
    role: Role
    note: str = ""
    notation: Notation | None = None
    #: For the time column, how its text or its numbers spell a time: see `Clock`.
    time_spelling: str = ""
    #: Whether its kind and role come from its type alone, so that its values may change them.
    provisional: bool = dataclasses.field(default=False, compare=False, metadata=TRANSIENT)
    #: Whether no type says that its whole numbers are quantities.
    may_be_codes: bool = dataclasses.field(default=False, compare=False, metadata=TRANSIENT)


@dataclass(frozen=True)
class Field:
    """A column, or a field within structs, of the table that is being read."""

    name: str
    path: tuple[str, ...]
    type: pa.DataType
    kind: Kind
    fault: str = ""
    absent: bool = False
    #: Whether the table calls its values categories, as pandas and Arrow can.
    is_category: bool = False
    #: For a column of instants, its own time zone. UTC, which is how all are stored, is none.
    zone: str = ""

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


def value_type(dtype: pa.DataType) -> pa.DataType:
    """The type of the values, however they are encoded."""
    if pa.types.is_dictionary(dtype) or pa.types.is_run_end_encoded(dtype):
        return value_type(dtype.value_type)
    if isinstance(dtype, pa.BaseExtensionType):
        return pa.bool_() if dtype.extension_name == "arrow.bool8" else dtype.storage_type
    return dtype


def source_of(dtype: pa.DataType) -> str:
    """The name of a type that is read as another: bytes as text, and lengths of time as seconds."""
    if pa.types.is_interval(value_type(dtype)):
        return "duration"
    name = str(value_type(dtype)).removeprefix("large_").removeprefix("fixed_size_")
    is_such = not name.startswith("timestamp")
    return next((s for s in ("binary", "duration", "time") if is_such and name.startswith(s)), "")


def own_zone(field: pa.Field) -> str:
    zone = getattr(value_type(field.type), "tz", None) or ""
    is_utc = zone.removeprefix("Etc/") in ("UTC", "GMT", "+00:00", "")
    return (field.metadata or {}).get(ZONE, b"").decode() if is_utc else zone


def holds_instants(dtype: pa.DataType) -> bool:
    return bool(getattr(value_type(dtype), "tz", None))


def kind_of(dtype: pa.DataType) -> Kind:
    is_, dtype = pa.types, value_type(dtype)
    if source := source_of(dtype):
        return "string" if source == "binary" else "float"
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
    values = value_type(dtype)
    return "integer" if pa.types.is_decimal(values) and values.scale == 0 else kind_of(dtype)


def fold(name: str) -> str:
    """A name without its case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


class Names:
    """Finds a name among these, though it is written in another case or with other spaces."""

    def __init__(self, names: Iterable[str]) -> None:
        self._alike: dict[str, list[str]] = {}
        for name in names:
            self._alike.setdefault(fold(name).replace(" ", ""), []).append(name)

    def find(self, name: str) -> str | None:
        """The name itself, or else the nearest, if just one is so near."""
        alike = self._alike.get(fold(name).replace(" ", ""), [])
        nearest = [name] if name in alike else [n for n in alike if fold(n) == fold(name)] or alike
        return nearest[0] if len(nearest) == 1 else None


class Schema:
    """A table's fields by name. A field within a struct is named by its path: `address.city`."""

    def __init__(
        self,
        arrow: pa.Schema,
        partition_columns: Iterable[str] = (),
        notations: Mapping[str, Notation] | None = None,
        zone: str = "UTC",
    ) -> None:
        self.arrow = arrow
        #: The session's time zone.
        self.zone = zone
        #: How columns are written, by the options for reading or by a CSV file's text.
        self.notations = dict(notations or {})
        self.partition_columns = tuple(partition_columns)
        self.fields: dict[str, Field] = {}
        top_level, categories = set(arrow.names), _pandas_categories(arrow)
        for path, leaf in _leaves(arrow, ()):
            name = ".".join(path)
            if len(path) > 1 and name in top_level:
                name = ".".join(f"`{part}`" for part in path)
            if name in self.fields:
                raise BayesError(f'The input has two columns named "{name}". Rename one.')
            marks = leaf.metadata or {}
            fault = marks.get(UNREADABLE, b"").decode()
            kind = "other" if fault else kind_of(leaf.type)
            is_category = (
                not leaf.type.ordered if pa.types.is_dictionary(leaf.type) else name in categories
            )
            self.fields[name] = Field(
                name, path, leaf.type, kind, fault, ABSENT in marks, is_category, own_zone(leaf)
            )
        self._names = Names(self.fields)

    def notation(self, name: str) -> Notation:
        return self.notations.get(self._names.find(name) or name, Notation())

    def find(self, name: str) -> Field | None:
        """The field to read under this name, if the input has one."""
        if found := self.fields.get(self._names.find(name) or name):
            found.check_readable()
        return found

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
                kind = "other" if source_of(field.type) else field.kind  # no key is converted
                dataclasses.replace(field, kind=kind).check_kind(kinds, named_by)
        return tuple(dict.fromkeys(field.name for field in fields))

    def whole_decimals(self, names: Iterable[str]) -> dict[str, Kind]:
        """Those of these columns that are decimals, and are read as integers to serve as names."""
        exact = {name: exact_kind(self.fields[name].type) for name in names}
        return {name: kind for name, kind in exact.items() if kind != self.fields[name].kind}

    def expand(self, names: Iterable[str], named_by: str) -> list[Field]:
        """The named fields, where a struct's name stands for all the fields in it."""
        found, nested = [], [field for field in self.fields.values() if field.path[1:]]
        for name in names:
            prefix, match = fold(name) + ".", self.fields.get(self._names.find(name) or name)
            within = (f for f in nested if fold(f.name).startswith(prefix))
            found += [match] if match else list(within) or [self.require(name, named_by)]
        return found


def _pandas_categories(arrow: pa.Schema) -> set[str]:
    """Parquet holds a pandas category of numbers as plain numbers, with a note in its footer."""
    described = json.loads((arrow.metadata or {}).get(b"pandas", "{}")).get("columns", ())
    categories = [column for column in described if column["pandas_type"] == "categorical"]
    return {c["field_name"] for c in categories if not (c["metadata"] or {}).get("ordered")}


def _leaves(
    parent: Iterable[pa.Field], path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], pa.Field]]:
    for child in parent:
        dtype = getattr(child.type, "storage_type", child.type)
        if pa.types.is_struct(dtype) and kind_of(dtype) != "vector":
            yield from _leaves(dtype, (*path, child.name))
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
    #: By column, how a model has had it written.
    notations: Mapping[str, Notation] = dataclasses.field(default_factory=dict)
    #: Whether only the schema is wanted, so that unreadable rows are left for a later reading.
    schema_only: bool = False
    #: By key, the first day that is wanted. A reader may pass over the partitions before it.
    since: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: Given the values of a folder's keys, whether a reader may pass over it.
    skips: Callable[[Mapping[str, Any]], bool] | None = None
