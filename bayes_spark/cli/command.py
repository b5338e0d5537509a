"""A command: its flags come from the declared options, and its result is a summary."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

import click

from bayes_spark.cli.config import read_config
from bayes_spark.errors import BayesError
from bayes_spark.learn.registry import CLASSIFIERS
from bayes_spark.options.declare import declared_in, flag, help_for, value_types
from bayes_spark.spark.session import configure

if TYPE_CHECKING:
    from rich.console import Console

INPUT = "The table: a path or URI, table:NAME or sql:QUERY."
MODEL = "The model's folder or URI; M@VERSION names a fixed version."
_CONFIG = "A TOML file of options; flags win. --no-NAME turns off a switch that it sets."
_METAVARS = {int: "N", float: "X", tuple: "A,B", dict: "KEY=VALUE"}


@dataclass(frozen=True)
class Command:
    """`run` takes the given arguments and options by name, and returns what `--json` prints.

    `required` and `optional` map arguments such as `input` to their help; `groups` are option
    classes. `render` prints the summary for people.
    """

    run: Callable[..., Any]
    render: Callable[["Console", Any], None]
    required: Mapping[str, str]
    groups: tuple[type, ...] = ()
    optional: Mapping[str, str] = field(default_factory=dict)

    def to_click(self, name: str, help: str) -> click.Command:
        # Where two groups declare one name, the last one's help stands.
        declared = {option.name: option for group in self.groups for option in flags_of(group)}
        own = [
            *(click.Option([flag(n)], help=f"{h} Required.") for n, h in self.required.items()),
            *(click.Option([flag(n)], help=h) for n, h in self.optional.items()),
            *declared.values(),
        ]
        shared = [
            click.Option(["--config"], metavar="FILE", help=_CONFIG),
            click.Option(["--conf"], metavar="KEY=VALUE", multiple=True, help="A Spark setting."),
            click.Option(["--json", "as_json"], is_flag=True, help="Print the summary as JSON."),
            click.Option(["--verbose"], is_flag=True, help="Show Spark's log and whole traces."),
        ]

        def invoke(
            config: str | None, conf: Any, as_json: bool, verbose: bool, **flags: Any
        ) -> None:
            values, settings = read_config(config, name, list(flags)) if config else ({}, {})
            configure(settings | dict(map(_setting, conf)))
            self._execute(values | _given(flags), as_json)

        return click.Command(name, params=[*own, *shared], callback=invoke, help=help)

    def _execute(self, values: dict[str, Any], as_json: bool) -> None:
        if absent := [flag(name) for name in self.required if name not in values]:
            raise BayesError(f"Give {' and '.join(absent)}, as a flag or in the --config file.")
        summary = self.run(**values)
        if as_json:
            click.echo(json.dumps(summary, indent=2, default=str))
        else:
            from rich.console import Console

            console = Console(markup=False, highlight=False, emoji=False)
            if not console.is_terminal:
                console.width = 120
            self.render(console, summary)


class _Switch(click.Option):
    """Its --no- form, which overrides a config file, is left out of the help."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return self.opts[0], self.help or ""


def flags_of(group: type) -> Iterator[click.Option]:
    types = value_types(group)
    for declared in declared_in(group):
        name, hint, help = flag(declared.name), types[declared.name], help_for(declared)
        if declared.name == "classifier":
            help += f" Choose from: {', '.join(CLASSIFIERS)}."
        kind = get_origin(hint) or hint
        if hint is bool:
            yield _Switch([f"{name}/--no-{name[2:]}"], is_flag=True, default=None, help=help)
        else:
            choices = "|".join(map(str, get_args(hint))) if kind is Literal else None
            repeats = kind in (tuple, dict) or declared.metadata["parse"] is not None
            metavar = choices or _METAVARS.get(kind, "TEXT")
            yield click.Option([name], metavar=metavar, multiple=repeats, help=help)


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that were given. A repeated list flag adds to its list."""
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    return {name: ",".join(v) if isinstance(v, tuple) else v for name, v in given.items()}


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise BayesError("--conf takes key=value, such as spark.driver.memory=4g.")
    return key, value
