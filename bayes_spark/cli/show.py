"""`bayes-spark show`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import MODEL, Command
from bayes_spark.cli.display import print_table, some

if TYPE_CHECKING:
    from rich.console import Console


def render(console: "Console", model: dict[str, Any], most: int | None = None) -> None:
    from bayes_spark.features.keys import partition_name

    target = f'of "{model["label"]}"' if model["label"] else "density"
    console.print(f"Model {model['version']}: {model['classifier']} {target}", style="bold")
    console.print(_origin(model))
    if model["label"]:
        total = sum(c["weight"] for c in model["classes"])
        shares = [f"{c['name']} {c['weight'] / total:.1%}" for c in model["classes"]]
        prior = [f"{c['name']} {c['prior']:.1%}" for c in model["classes"]]
        console.print(f"Classes: {some(shares, 12)}")
        if model["positive"] is not None:
            console.print(f"Positive class: {model['positive']}")
        if prior != shares:
            console.print(f"Prior for new rows: {some(prior, 12)}")
    if keys := [partition_name(part["key"]) for part in model["partitions"]]:
        span = keys[0] if len(keys) == 1 else f"{keys[0]} to {keys[-1]}"
        console.print(f"Partitions: {len(keys):,}, {span}")

    used = [c for c in model["columns"] if c["role"] not in ("label", "weight", "left out")]
    used.sort(key=lambda column: -column.get("information", 0))
    if used:
        headers = ["Column", "Role", "Values", "Missing", "Bits", "Parents"]
        print_table(console, headers, map(_row, used[:most]), right=[2, 3, 4])
    if most and len(used) > most:
        console.print(f"and {len(used) - most:,} more; `bayes-spark show` lists all.")

    left_out: dict[str, list[str]] = {}
    for column in model["columns"]:
        if column["role"] == "left out":
            left_out.setdefault(column["note"], []).append(column["name"])
    if left_out or model["notices"]:
        console.print()
    for why, names in left_out.items():
        console.print(f"Left out ({why}): {some(names, most or len(names))}")
    for notice in model["notices"]:
        console.print(notice)


def _origin(model: dict[str, Any]) -> str:
    line, origin = f"Trained on {model['rows']:,} rows", model["trained_on"]
    if "input" in origin:
        line += f" of {origin['input']}"
    if "snapshot" in origin:
        line += f" at snapshot {origin['snapshot']}"
    if model["unlabelled_rows"]:
        line += f"; {model['unlabelled_rows']:,} more had no label"
    return line


def _row(column: dict[str, Any]) -> list[str]:
    figures = ["", "", ""]
    if "states" in column:
        states = f"{column['states']:,}" + (" bins" if "cuts" in column else "")
        states = "" if column["role"] == "gaussian" else states
        figures = [states, f"{column['missing']:.1%}", f"{column['information']:.3f}"]
    return [column["name"], column["role"], *figures, some(column.get("parents", []), 4)]


COMMAND = Command(lambda model: bs.show(model), render, required={"model": MODEL})
