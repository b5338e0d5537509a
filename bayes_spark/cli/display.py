"""Tables and lines that several commands print."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console


def print_table(
    console: "Console", headers: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[int]
) -> None:
    """`right` are the positions of the columns that hold numbers."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for i, header in enumerate(headers):
        table.add_column(header, justify="right" if i in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print()
    console.print(table)


def print_drift(console: "Console", columns: Sequence[Mapping[str, Any]], most: int = 10) -> None:
    """The columns that differ most from training."""
    ranked = sorted(columns, key=lambda column: -max(column["psi"], column["unseen"]))
    rows = [
        (c["column"], f"{c['missing']:.1%}", f"{c['unseen']:.1%}", f"{c['psi']:.3f}")
        for c in ranked[:most]
    ]
    if rows:
        print_table(console, ["Column", "Missing", "Unseen", "Drift"], rows, right=[1, 2, 3])
    if len(ranked) > most:
        console.print(f"and {len(ranked) - most:,} more that differ less; --json lists all.")


def some(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
