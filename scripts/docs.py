"""Writes the reference page, and the stub that editors read, from the declared options."""

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

import bayes_spark as bs
from bayes_spark.cli.commands import COMMANDS
from bayes_spark.options.declare import Topic

ROOT = Path(__file__).parents[1]
NOTICE = "Written by scripts/docs from the declared options. Do not edit."
#: The rest of a model's members are not public.
MODEL_MEMBERS = ("version", "classes", "arcs", "trained_on", "predict", "predict_proba")
#: A topic's options are listed once if so many commands take the same ones.
SHARED_BY = 3
DOTTED = re.compile(r"\b((?:[a-z_]+\.)+)([A-Z]\w*)")

INTRODUCTION = """# Reference

Look up any command, option or Python name here. Each command is also a Python function with the
same options, so these two do the same:

```text
bayes-spark train --input lake/customers --label churn --max-bins 16 --model models/churn
bs.train("lake/customers", label="churn", max_bins=16, model="models/churn")
```

In Python, `--input` is the argument `data`, a list such as `A,B` may be a sequence, and `KEY=VALUE`
pairs may be a mapping. It does not take the options of [every command](#every-command). The
[glossary](glossary.md) defines the words that this page uses.
"""


def reference() -> str:
    tables = {
        name: {topic: _table(flags) for topic, flags in command.flags().items()}
        for name, command in COMMANDS.items()
    }
    uses = Counter(section for own in tables.values() for section in own.items())
    shared = {
        topic: table
        for (topic, table), count in reversed(uses.most_common())
        if count >= SHARED_BY and topic is not Topic.MAIN
    }
    parts = [f"<!-- {NOTICE} -->", INTRODUCTION, "## Commands"]
    for name, own in tables.items():
        parts += _command(name, own, shared)
    parts.append("## Shared options")
    for topic in filter(shared.get, Topic):
        parts += [f"### {topic.value}", shared[topic]]
    parts.append("## Other Python names")
    for name in bs.__all__:
        if name.replace("_", "-") not in COMMANDS:
            parts += [
                f"### bs.{name}",
                *_described(f"bs.{name}", inspect.unwrap(getattr(bs, name))),
            ]
    parts.append("The stages of `bayes_spark.ml` are in [pyspark.ml](mllib.md).")
    return "\n\n".join(filter(None, map(str.strip, parts))) + "\n"


def _command(name: str, tables: dict[Topic, str], shared: dict[Topic, str]) -> Iterator[str]:
    yield from (f"### {name}", COMMANDS[name].help)
    links = []
    for topic, table in tables.items():
        if shared.get(topic) == table:
            links.append(f"[{topic.value}](#{topic.value.lower().replace(' ', '-')})")
        else:
            yield table.replace("| Option |", f"| {topic.value} |", 1)
    yield f"Shared options: {', '.join(links)}."
    function = name.replace("-", "_")
    yield from _described(f"bs.{function}", inspect.unwrap(getattr(bs, function)))


def _table(options: list[Any]) -> str:
    def row(option: click.Option) -> str:
        value = "" if option.is_flag or option.metavar in (None, "TEXT") else f" {option.metavar}"
        if "|" in value:
            value, choices = "", f" One of `{'`, `'.join(value.strip().split('|'))}`."
        else:
            choices = ""
        words = re.sub(r"([*<>|_\[\]])", r"\\\1", option.help or "")
        return f"| `{option.opts[0]}{value}` | {words}{choices} |"

    return "\n".join(["| Option | Meaning |", "|---|---|", *map(row, options)])


def _described(name: str, value: Any) -> Iterator[str]:
    if inspect.isclass(value):
        yield _words(value)
        members = [field.name for field in fields(value)] if is_dataclass(value) else []
        members += [member for member in vars(value) if not member.startswith("_")]
        members = list(MODEL_MEMBERS if value is bs.Model else dict.fromkeys(members))
        methods = [m for m in members if inspect.isroutine(getattr(value, m, None))]
        if attributes := [f"`{member}`" for member in members if member not in methods]:
            yield textwrap.fill(f"Attributes: {', '.join(attributes)}.", 100)
        for method in methods:
            yield from _described(f"{name.removeprefix('bs.')}.{method}", getattr(value, method))
    else:
        code = value.__code__
        named = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        kept = [
            parameter.replace(annotation=parameter.empty)
            for parameter in inspect.signature(value).parameters.values()
            if parameter.name != "self"
            and (parameter.name in named or parameter.kind is parameter.VAR_KEYWORD)
        ]
        yield f"`{name}{inspect.Signature(kept)}`\n\n{_words(value)}"


def _words(value: Any) -> str:
    """The docstring, without its options, and not one that `dataclass` has made up."""
    words = inspect.cleandoc(value.__doc__ or "").split("\n\nOptions:\n")[0]
    words = re.sub(r"(?ms)^>>> .*?(?=\n\n|\Z)", r"```text\n\g<0>\n```", words)
    return "" if words.startswith(f"{value.__name__}(") else words


def stub() -> str:
    """Editors do not run code, and so cannot see the signatures that `takes` makes."""
    public = {name: inspect.unwrap(getattr(bs, name)) for name in bs.__all__}
    functions = "\n".join(_stub(f) for f in public.values() if inspect.isfunction(f))
    imports = {
        f"from {c.__module__} import {n} as {n}" for n, c in public.items() if inspect.isclass(c)
    }
    for module, name in DOTTED.findall("".join(re.findall(r"(?ms)^def .*?:$", functions))):
        if name not in public:
            imports.add(f"from {module[:-1]} import {name}")
    # The package passes the public class's base around, and only ever makes the public one.
    imports.add("from bayes_spark.model.model import Model as AnyModel")
    functions = re.sub(r"(?<!-> )bayes_spark.model.model.Model", "AnyModel", functions)
    functions = re.sub(r"(?ms)^def .*?:$", lambda head: DOTTED.sub(r"\2", head[0]), functions)
    head = [f"# {NOTICE}", "# ruff: noqa", "# fmt: off", *sorted(imports)]
    return "\n".join([*head, "", "__version__: str", "", functions])


def _stub(function: Any) -> str:
    signature, lines = inspect.signature(function), []
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in lines:
            lines.append("*")
        if parameter.kind is not parameter.VAR_KEYWORD:
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            lines.append(f"{parameter.name}: {_type(parameter.annotation)}{default}")
    arguments = "".join(f"    {line},\n" for line in lines)
    words = textwrap.indent(f'r"""{inspect.getdoc(function)}\n"""', "    ")
    result = _type(signature.return_annotation)
    return f"def {function.__name__}(\n{arguments}) -> {result}:\n{words}\n"


def _type(hint: Any) -> str:
    """The same text under every version of Python, with each class under its full name."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " | ".join(map(_type, arguments))
    if origin is Literal:
        return f"typing.Literal[{', '.join(map(repr, arguments))}]"
    if origin:
        return f"{_type(origin)}[{', '.join(map(_type, arguments))}]"
    if hint in (None, NoneType):
        return "None"
    return f"{hint.__module__}.{hint.__name__}".removeprefix("builtins.")


FILES = {ROOT / "docs" / "reference.md": reference, ROOT / "bayes_spark" / "__init__.pyi": stub}

if __name__ == "__main__":
    for file, text in FILES.items():
        file.write_text(text(), "utf-8")
