"""A command: its flags come from the declared options, and its result is a summary."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args, get_origin

import click

from bayes_spark.cli.display import Console
from bayes_spark.errors import BayesError, suggest
from bayes_spark.learn.registry import CLASSIFIERS
from bayes_spark.options.declare import Declared, Topic, declared_in, flag
from bayes_spark.options.toml import read_toml
from bayes_spark.spark.session import configure

_CONFIG = "A TOML file of options; flags win. --no-NAME turns off a switch that it sets."
_METAVARS = {int: "N", float: "X", tuple: "A,B", dict: "KEY=VALUE"}


class Flag(click.Option):
    def __init__(self, name: str, help: str, topic: Topic = Topic.MAIN, **settings: Any) -> None:
        super().__init__([name], help=help, **settings)
        self.topic = topic

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        """A switch's --no- form, which overrides a config file, is left out of the help."""
        return (self.opts[0], self.help or "") if self.is_flag else super().get_help_record(ctx)

    @classmethod
    def of(cls, option: Declared) -> "Flag":
        name, help = flag(option.name), option.help
        if option.name == "classifier":
            help += f" Choose from: {', '.join(CLASSIFIERS)}."
        if option.hint is bool:
            return cls(f"{name}/--no-{name[2:]}", help, option.topic, is_flag=True, default=None)
        kind = get_origin(option.hint) or option.hint
        choices = "|".join(map(str, get_args(option.hint))) if kind is Literal else None
        repeats = kind in (tuple, dict) or option.parse is not None
        metavar = choices or _METAVARS.get(kind, "TEXT")
        return cls(name, help, option.topic, metavar=metavar, multiple=repeats)


@dataclass(frozen=True)
class Command:
    """`run` takes the given arguments and options by name, and returns what `--json` prints.

    `required` and `optional` map arguments such as `input` to their help; `groups` are option
    classes. `render` prints the summary for people.
    """

    help: str
    run: Callable[..., Any]
    render: Callable[[Console, Any], None]
    required: Mapping[str, str]
    groups: tuple[type, ...] = ()
    optional: Mapping[str, str] = field(default_factory=dict)

    def flags(self) -> dict[Topic, list[Flag]]:
        """By topic, the common ones first."""
        flags = [
            *(Flag(flag(name), f"{help} Required.") for name, help in self.required.items()),
            *(Flag(flag(name), help) for name, help in self.optional.items()),
            *map(Flag.of, declared_in(*self.groups)),
            Flag("--config", _CONFIG, Topic.RUN, metavar="FILE"),
            Flag("--conf", "A Spark setting.", Topic.RUN, metavar="KEY=VALUE", multiple=True),
            Flag("--json", "Print the summary as JSON.", Topic.RUN, is_flag=True),
            Flag("--verbose", "Show Spark's log and whole traces.", Topic.RUN, is_flag=True),
        ]
        return {topic: own for topic in Topic if (own := [f for f in flags if f.topic is topic])}

    def execute(self, values: dict[str, Any], as_json: bool) -> None:
        if absent := [flag(name) for name in self.required if name not in values]:
            raise BayesError(f"Give {' and '.join(absent)}, as a flag or in the --config file.")
        summary = self.run(**values)
        if as_json:
            click.echo(json.dumps(summary, indent=2, default=str))
        else:
            import rich.console

            console = rich.console.Console(
                markup=False, highlight=False, emoji=False, soft_wrap=True
            )
            if not console.is_terminal:
                console.width = 200  # A log or a pipe gets each row of a table on one line.
            self.render(console, summary)


class Parser(click.Command):
    """Parses the command line of the one of `commands` that has this name."""

    def __init__(self, name: str, commands: Mapping[str, Command]) -> None:
        self.commands, self.command = commands, commands[name]
        self.topics = self.command.flags()
        flags: list[click.Parameter] = [one for own in self.topics.values() for one in own]
        super().__init__(name, params=flags, help=self.command.help, short_help=self.command.help)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for topic, flags in self.topics.items():
            with formatter.section(topic.value):
                formatter.write_dl([record for f in flags if (record := f.get_help_record(ctx))])

    def invoke(self, ctx: click.Context) -> None:
        flags = dict(ctx.params)
        path, conf, as_json, _ = map(flags.pop, ("config", "conf", "json", "verbose"))
        values, settings = self._read_config(path, flags) if path else ({}, {})
        configure(settings | dict(map(_setting, conf)))
        self.command.execute(values | _given(flags), as_json)

    def _read_config(
        self, path: str, known: Iterable[str]
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """The options at the top and in this command's table, and the settings in `[spark]`."""
        document = read_toml(path, "--config")
        tables = {
            name.replace("_", "-"): document.pop(name)
            for name, value in list(document.items())
            if name.replace("_", "-") in (*self.commands, "spark") and isinstance(value, dict)
        }
        given = [*document.items(), *tables.get(str(self.name), {}).items()]
        values = {key.replace("-", "_"): value for key, value in given}
        for key in values:
            if key not in known:
                lack = f'{path} has "{key}", which {self.name} lacks.'
                raise BayesError(f"{lack} {suggest(key, known)}")
        settings = _dotted(tables.get("spark", {}))
        return values, {"spark." + key.removeprefix("spark."): value for key, value in settings}


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that were given. A repeated list flag adds to its list."""
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    return {name: ",".join(v) if isinstance(v, tuple) else v for name, v in given.items()}


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise BayesError("--conf takes key=value, such as spark.driver.memory=4g.")
    return key, value


def _dotted(table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", text) for inner, text in _dotted(value))
        else:
            yield key, str(value).lower() if isinstance(value, bool) else str(value)
