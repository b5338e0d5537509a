"""`bayes-spark prune`"""

from typing import TYPE_CHECKING, Any

import bayes_spark as bs
from bayes_spark.cli.command import Command
from bayes_spark.cli.display import some
from bayes_spark.options.versions import Pruning

if TYPE_CHECKING:
    from rich.console import Console


def render(console: "Console", summary: dict[str, Any]) -> None:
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


COMMAND = Command(
    lambda model, **options: bs.prune(model, **options),
    render,
    required={"model": "The model's folder or URI."},
    groups=(Pruning,),
)
