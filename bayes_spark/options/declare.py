"""Options as dataclass fields, and their conversion from flags, TOML and Python values."""

import inspect
import os
import re
import textwrap
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from enum import Enum
from functools import cache
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from bayes_spark.errors import BayesError, suggest

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Topic(Enum):
    """The headings of the help and the reference, in their order.

    A class of options names its own as `TOPIC`. Those of any other class are the main ones.
    """

    MAIN = "Main options"
    ROWS = "Which rows to read"
    HISTORY = "History and related tables"
    GUARDS = "Guards"
    COLUMNS = "Columns"
    CLASSES = "Classes and weights"
    BINS = "Bins, constraints and scorecards"
    CLASSIFIERS = "Other classifiers"
    KNOWLEDGE = "Prior knowledge and EM"
    TEXT = "Text and sequences"
    NETWORKS = "Networks"
    COSTS = "Costs"
    OUTPUT = "Output"
    READING = "Formats and engines"
    CSV = "CSV files and text values"
    RUN = "Every command"


def option(
    default: Any,
    help: str,
    *,
    parse: Callable[[Any], Any] | None = None,
    at_least: float | None = None,
) -> Any:
    """A dataclass field that is an option. `parse` replaces conversion by the field's type."""
    if isinstance(default, str | int | float) and default is not False:
        help += f" Default: {default}."
    metadata = {"help": help, "parse": parse, "at_least": at_least}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Declared:
    """An option. `hint` is its type, without any `| None`."""

    name: str
    hint: Any
    default: Any
    topic: Topic
    help: str
    parse: Callable[[Any], Any] | None
    at_least: float | None

    def read(self, value: Any) -> Any:
        try:
            result = self.parse(value) if self.parse else _convert(value, self.hint)
            if self.at_least is not None and not result >= self.at_least:
                raise ValueError(f"a number of at least {self.at_least:g}")
        except (ValueError, TypeError) as error:
            expected = error if isinstance(error, ValueError) else "another kind of value"
            raise BayesError(f"{flag(self.name)} is {value!r}; expected {expected}.") from None
        return result


@cache
def declared_in(*groups: type) -> list[Declared]:
    """These groups' options, by topic. Of two that have one name, the first stands."""
    found: dict[str, Declared] = {}
    for group in groups:
        hints, own = get_type_hints(group), {one.name: one for one in fields(group)}
        for cls in group.__mro__:
            for name in inspect.get_annotations(cls):
                if get_origin(hint := hints[name]) in (Union, types.UnionType):
                    hint = get_args(hint)[0]
                default = None if own[name].default in (MISSING, ()) else own[name].default
                settings = {"topic": vars(cls).get("TOPIC", Topic.MAIN), **own[name].metadata}
                found.setdefault(name, Declared(name, hint, default, **settings))
    return [one for topic in Topic for one in found.values() if one.topic is topic]


def takes(*groups: type) -> Callable[[F], F]:
    """Lists these groups' options in the signature and the help of a function with `**options`."""

    def describe(function: F) -> F:
        signature = inspect.signature(function)
        *own, others = signature.parameters.values()
        declared = [one for one in declared_in(*groups) if one.name not in signature.parameters]
        added = [
            others.replace(
                name=one.name, kind=others.KEYWORD_ONLY, default=one.default, annotation=_taken(one)
            )
            for one in declared
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *added, others])
        wrapper = textwrap.TextWrapper(92, initial_indent=" " * 4, subsequent_indent=" " * 8)
        listed = "\n".join(wrapper.fill(f"{one.name}: {one.help}") for one in declared)
        function.__doc__ = f"{inspect.getdoc(function)}\n\nOptions:\n{listed}"
        return function

    return describe


def _taken(option: Declared) -> Any:
    """The types that a value may be given in. None stands for the default."""
    loose = {tuple: str | Sequence[str], dict: str | Mapping[str, Any]}
    hint = Any if option.parse else loose.get(get_origin(option.hint), option.hint)
    return hint if hint is Any else hint | None


def build(group: type[T], values: Mapping[str, Any]) -> T:
    """The group's options from loosely typed values. None stands for the default."""
    (built,) = build_all([group], values)
    return built


def build_all(groups: list[type], values: Mapping[str, Any]) -> list[Any]:
    """Share `values` out among several groups. A name that none declares is an error."""
    known = [declared.name for group in groups for declared in fields(group)]
    for name in values:
        if name not in known:
            raise BayesError(f'There is no option "{name}". {suggest(name, known)}')
    return [_build(group, values) for group in groups]


def names(value: Any) -> tuple[str, ...]:
    """A list, from a comma-separated string or a sequence."""
    if isinstance(value, str):
        return tuple(part.strip() for part in value.split(",") if part.strip())
    return tuple(str(part) for part in value)


def pairs(value: Any, *, free_keys: bool = False) -> dict[str, Any]:
    """A mapping, from `key=value,key=value`, a sequence of `key=value`, or a mapping.

    A value may hold commas and equals signs, as in `city=Paris, TX`. With `free_keys` it may not,
    and a key may hold equals signs instead, as the class does in `<=50K=0.7`.
    """
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        value = names(value) if free_keys else re.split(r",(?=[^,=]+=)", value)
    found: dict[str, Any] = {}
    for part in map(str, value):
        key, equals, text = part.rpartition("=") if free_keys else part.partition("=")
        if not equals or not key.strip():
            raise ValueError("key=value")
        if key.strip() in found:
            raise ValueError("each key once")
        found[key.strip()] = text.strip()
    return found


def _build(group: type, values: Mapping[str, Any]) -> Any:
    given = (one for one in declared_in(group) if values.get(one.name) is not None)
    return group(**{one.name: one.read(values[one.name]) for one in given})


def _convert(value: Any, hint: Any) -> Any:
    origin = get_origin(hint)
    if origin is Literal:
        if value not in get_args(hint):
            raise ValueError("one of " + ", ".join(map(str, get_args(hint))))
        return value
    if hint is Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    if origin is tuple:
        return names(value)
    if origin is dict:
        return pairs(value)
    if hint is bool:
        if not isinstance(value, bool):
            raise ValueError("true or false")
        return value
    if hint in (int, float):
        return _number(value, hint)
    if not isinstance(value, str | os.PathLike):
        raise ValueError("text")
    return os.fspath(value)


def _number(value: Any, kind: type) -> Any:
    try:
        number = kind(value)
        if not isinstance(value, bool) and (isinstance(value, str) or number == value):
            return number
    except (ValueError, TypeError, OverflowError):
        pass
    raise ValueError("a whole number" if kind is int else "a number")
