"""Options as dataclass fields, and their conversion from flags, TOML and Python values."""

import inspect
import os
import re
import textwrap
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, Field, field, fields
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from bayes_spark.errors import BayesError, suggest

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def option(
    default: Any,
    help: str,
    *,
    parse: Callable[[Any], Any] | None = None,
    at_least: float | None = None,
) -> Any:
    """A dataclass field that is an option. `parse` replaces conversion by the field's type."""
    metadata = {"help": help, "parse": parse, "at_least": at_least}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def value_types(group: type) -> dict[str, Any]:
    """Each option's type, without its `| None`."""
    hints = get_type_hints(group)
    for name, hint in hints.items():
        if get_origin(hint) in (Union, types.UnionType):
            hints[name] = next(arm for arm in get_args(hint) if arm is not type(None))
    return hints


def declared_in(group: type) -> list[Field[Any]]:
    """A group's options, with its own before those that it inherits."""
    order = [name for cls in group.__mro__ for name in inspect.get_annotations(cls)]
    return sorted(fields(group), key=lambda declared: order.index(declared.name))


def help_for(declared: Field[Any]) -> str:
    has_default = isinstance(declared.default, str | int | float) and declared.default is not False
    return declared.metadata["help"] + f" Default: {declared.default}." * has_default


def takes(*groups: type) -> Callable[[F], F]:
    """Lists these groups' options in the signature and the help of a function with `**options`."""

    def describe(function: F) -> F:
        signature = inspect.signature(function)
        *own, others = signature.parameters.values()
        added, lines = {}, {}
        for group in groups:
            hints = value_types(group)
            for declared in declared_in(group):
                if (name := declared.name) not in signature.parameters:
                    default = None if declared.default in (MISSING, ()) else declared.default
                    hint = Any if declared.metadata["parse"] else _accepted(hints[name])
                    added[name] = inspect.Parameter(
                        name, others.KEYWORD_ONLY, default=default, annotation=hint
                    )
                    words = f"{name}: {help_for(declared)}"
                    lines[name] = textwrap.fill(words, 88, subsequent_indent="    ")
        vars(function)["__signature__"] = signature.replace(
            parameters=[*own, *added.values(), others]
        )
        listed = textwrap.indent("\n".join(lines.values()), "    ")
        function.__doc__ = f"{inspect.getdoc(function)}\n\nOptions:\n{listed}"
        return function

    return describe


def _accepted(hint: Any) -> Any:
    """What `_convert` makes a value of this type from. None stands for the default."""
    loose = {tuple: str | Sequence[str], dict: str | Mapping[str, Any]}
    return loose.get(get_origin(hint) or hint, hint) | None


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
    hints = value_types(group)
    converted = {}
    for declared in fields(group):
        value = values.get(declared.name)
        if value is None:
            continue
        parse, floor = declared.metadata["parse"], declared.metadata["at_least"]
        try:
            result = parse(value) if parse else _convert(value, hints[declared.name])
            if floor is not None and not result >= floor:
                raise ValueError(f"a number of at least {floor:g}")
        except (ValueError, TypeError) as error:
            expected = error if isinstance(error, ValueError) else "another kind of value"
            raise BayesError(f"{flag(declared.name)} is {value!r}; expected {expected}.") from None
        converted[declared.name] = result
    return group(**converted)


def _convert(value: Any, hint: Any) -> Any:
    origin = get_origin(hint)
    if origin is Literal:
        if value not in get_args(hint):
            raise ValueError("one of " + ", ".join(map(str, get_args(hint))))
        return value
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
