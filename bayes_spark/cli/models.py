"""Prints a model, and what has become of it: its updates, its tests and its versions."""

from typing import Any

import bayes_spark as bs
from bayes_spark.cli import display
from bayes_spark.cli.display import TEXT, WRITTEN, Console, Layout, Summary, print_table, some

_COLUMNS: Layout = {
    "name": ("Column", TEXT),
    "role": ("Role", TEXT),
    "states": ("Values", WRITTEN),
    "missing": ("Missing", ".1%"),
    "information": ("Bits", ".3f"),
    "parents": ("Parents", TEXT),
}
_TESTS: Layout = {
    "partition": ("Partition", TEXT),
    "status": ("", TEXT),
    "rows": ("Rows", ","),
    "base_rate": ("Base rate", ".2%"),
    "mean_score": ("Mean score", ".2%"),
    "log_loss": ("Log loss", ".4f"),
    "recent_log_loss": ("Recent", ".4f"),
    "auc": ("AUC", ".4f"),
    "score_drift": ("Score drift", ".3f"),
    "drift": ("Drift", ".3f"),
    "drift_column": ("In column", TEXT),
}
_VERSIONS: Layout = {
    "version": ("Version", TEXT),
    "names": ("", TEXT),
    "time": ("Stored", TEXT),
    "change": ("Made by", TEXT),
}
_CHANGES = {
    "added": "Added",
    "replaced": "Replaced",
    "dropped": "Dropped",
    "too_old": "Older than the window, and not counted",
    "young": "Younger than --label-delay, and left for later",
    "unlabelled": "No labels, so nothing learned and no place in the window",
}
_MOST_TESTS = 10


def train(input: str, **options: Any) -> Summary:
    model = bs.train(input, **options)
    return bs.show(model) | {"notices": list(model.notices)}


def print_model(console: Console, model: Summary, most: int | None = None) -> None:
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
    print_table(console, _COLUMNS, map(_column, used), most)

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


def _origin(model: Summary) -> str:
    line, origin = f"Trained on {model['rows']:,} rows", model["trained_on"]
    if "input" in origin:
        line += f" of {origin['input']}"
    if "snapshot" in origin:
        line += f" at snapshot {origin['snapshot']}"
    if model["unlabelled_rows"]:
        line += f"; {model['unlabelled_rows']:,} more had no label"
    return line


def _column(column: Summary) -> Summary:
    states = None
    if "states" in column and column["role"] != "gaussian":
        states = f"{column['states']:,}" + " bins" * ("cuts" in column)
    return {**column, "states": states, "parents": some(column.get("parents", []), 4)}


def print_update(console: Console, model: Summary) -> None:
    report = model["trained_on"]
    lineage = "unchanged" if report["parent"] == model["version"] else f"from {report['parent']}"
    heading = (
        f"Model {model['version']} ({lineage}): {model['rows']:,} rows in "
        f"{len(model['partitions']):,} partitions, after reading {report['rows']:,}"
    )
    replaced = [
        f"{rows['partition']} ({rows['before']:,} rows before, {rows['after']:,} now)"
        for rows in report["replaced_rows"]
    ]
    report = report | {"replaced": replaced}
    changes = [
        f"{title}: {some(report[key])}" for key, title in _CHANGES.items() if report.get(key)
    ]
    display.print_heading(console, heading, [*changes, *model["notices"]])
    _print_tests(console, report["tests"][-_MOST_TESTS:])
    display.print_drift(console, report["drift"])


def print_record(console: Console, summary: Summary) -> None:
    console.print("Each partition, as scored before the model learned it", style="bold")
    _print_tests(console, summary["partitions"])


def _print_tests(console: Console, tests: list[Summary]) -> None:
    print_table(console, _TESTS, tests)
    if tests and (positive := tests[0]["positive"]) is not None:
        console.print(f'Rates and scores are those of the class "{positive}".')


def print_versions(console: Console, summary: Summary) -> None:
    print_table(console, _VERSIONS, map(_version, summary["versions"]))


def _version(version: Summary) -> Summary:
    origin, names = version["trained_on"], ["current"] * version["current"] + version["aliases"]
    kinds = filter(origin.get, ("added", "replaced", "dropped"))
    change = "; ".join(f"{kind} {some(origin[kind], 2)}" for kind in kinds)
    training = f"training on {origin.get('input', 'a table')}"
    return {**version, "names": ", ".join(names), "change": change or training}


def print_promoted(console: Console, summary: Summary) -> None:
    change = "now current"
    if "alias" in summary:
        change = f'now named "{summary["alias"]}"'
    elif "remove_alias" in summary:
        change = f'no longer named "{summary["remove_alias"]}"'
    console.print(f"Version {summary['version']} is {change}.")


def print_pruned(console: Console, summary: Summary) -> None:
    removed, kept = summary["removed"], summary["kept"]
    console.print(
        f"{'Would remove' if summary['dry_run'] else 'Removed'} {len(removed):,} of "
        f"{len(removed) + len(kept):,} versions, and {summary['removed_statistics']:,} stored "
        "statistics",
        style="bold",
    )
    if removed:
        console.print(f"{'To remove' if summary['dry_run'] else 'Removed'}: {some(removed)}")
    console.print(f"Kept: {some(kept)}")
