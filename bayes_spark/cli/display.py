"""Tables and lines that several commands print."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import rich.console

#: Rich is imported only to print, so that `--help` is quick.
Console: TypeAlias = "rich.console.Console"
Summary: TypeAlias = Mapping[str, Any]
#: Each column's key in a row, with its heading and its format.
Layout: TypeAlias = Mapping[Any, tuple[str, str]]
#: Formats of our own: words, a sum of row weights, and a figure that is written already.
TEXT, WEIGHT, WRITTEN = "text", "weight", ""

_DRIFT: Layout = {
    "column": ("Column", TEXT),
    "missing": ("Missing", ".1%"),
    "unseen": ("Unseen", ".1%"),
    "psi": ("Drift", ".3f"),
}


def print_table(
    console: Console, layout: Layout, rows: Iterable[Mapping[Any, Any]], most: int | None = None
) -> None:
    """Prints nothing if there are no rows."""
    from rich import box
    from rich.table import Table

    if not (rows := list(rows)):
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title, form in layout.values():
        table.add_column(title, justify="left" if form == TEXT else "right", overflow="fold")
    for row in rows[:most]:
        table.add_row(*(written(row.get(key), form) for key, (_, form) in layout.items()))
    console.print()
    console.print(table, soft_wrap=False)
    if most and len(rows) > most:
        console.print(f"and {len(rows) - most:,} more; --json lists all.")


def written(value: Any, form: str) -> str:
    if value is None:
        return "" if form in (TEXT, WRITTEN) else "-"
    if isinstance(value, str):
        return value
    if form == WEIGHT:
        return f"{value:,.0f}" if value >= 100 or value == round(value) else f"{value:.3g}"
    return format(value, form)


def print_heading(console: Console, heading: str, notices: Iterable[str] = ()) -> None:
    console.print(heading, style="bold")
    for notice in notices:
        console.print(notice)


def print_drift(console: Console, columns: Iterable[Summary]) -> None:
    """The columns that differ most from training."""
    ranked = sorted(columns, key=lambda column: -max(column["psi"], column["unseen"]))
    print_table(console, _DRIFT, ranked, most=10)


def some(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
