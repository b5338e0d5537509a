"""Config files. Top-level keys are options; a table named for a command holds its own."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bayes_spark.cli.main import COMMANDS
from bayes_spark.errors import BayesError, suggest
from bayes_spark.options.toml import read_toml


def read_config(
    path: str, command: str, known: Sequence[str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The command's options, and the Spark settings of the `[spark]` table."""
    document = read_toml(path, "--config")
    sections = {
        name.replace("_", "-"): document.pop(name)
        for name, value in list(document.items())
        if name.replace("_", "-") in (*COMMANDS, "spark") and isinstance(value, dict)
    }
    given = [*document.items(), *sections.get(command, {}).items()]
    values = {key.replace("-", "_"): value for key, value in given}
    for key in values:
        if key not in known:
            raise BayesError(f'{path} has "{key}", which {command} lacks. {suggest(key, known)}')
    settings = dict(_dotted(sections.get("spark", {})))
    return values, {"spark." + key.removeprefix("spark."): v for key, v in settings.items()}


def _dotted(table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", text) for inner, text in _dotted(value))
        else:
            yield key, str(value).lower() if isinstance(value, bool) else str(value)
