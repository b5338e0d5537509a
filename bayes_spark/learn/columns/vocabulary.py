"""Chooses the commonest tokens of each column, whatever the order and partitioning of the rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.engine.plan import Plan, ask
from bayes_spark.learn.task import Found, Kept, Task, told
from bayes_spark.stats.token_counts import CountTokens, RecountTokens, TokenCounts, TokenProfile

#: A profile holds this many times the tokens that a vocabulary keeps.
HEADROOM = 4


def choose_vocabularies(
    task: Task, role: str, request: CountTokens, profile: TokenProfile, most: int
) -> Plan[tuple[dict[str, TokenCounts], Found]]:
    """Exact counts of at most `most` tokens of each column, under the task's classes.

    `profile` answers `request`. A column with more tokens than it holds is counted again.
    """
    wanted = {name: c.tokens.values for name, c in profile.columns.items() if c.tokens.slack}
    if wanted:
        profile = yield from ask(Kept(role, RecountTokens(request, wanted)))
    chosen, found = {}, Found()
    for name, counts in profile.columns.items():
        floor = _certain_above(counts, request.limit) if name in wanted else 0.0
        is_cut = floor > 0 or (counts.size is None and len(counts.tokens.values) > most)
        if is_cut:
            counts = counts.only(_commonest(counts, floor, most))
            found += told(
                "limit",
                f'"{name}" has more distinct tokens than a model keeps; '
                f"the {len(counts.tokens.values):,} commonest count.",
            )
        chosen[name] = counts.for_classes(task.classes)
    if wanted and task.options.update_by:
        # Which rare tokens were recounted depends on the partitioning, so none may be stored.
        final = {name: chosen[name].tokens.values for name in wanted}
        yield from ask(Kept(role, RecountTokens(request, final)))
    return chosen, found


def _certain_above(counts: TokenCounts, limit: int) -> float:
    """A count above which no summary of `limit` tokens can have lost one.

    Each cut lowers more than `limit` counts, so for any k the cuts add up to at most
    (total - the k highest counts) / (limit + 1 - k). The least of these needs only counts
    that are above it, and so is the same for every summary.
    """
    highest = np.cumsum(np.append(0, -np.sort(-counts.tokens.totals)))
    return float(((counts.total - highest) / (limit + 1 - np.arange(len(highest)))).min())


def _commonest(counts: TokenCounts, floor: float, most: int) -> pa.Array:
    tokens = counts.tokens.select(np.round(counts.tokens.totals - floor, 6) > 0)
    table = pa.table({"total": np.round(tokens.totals, 6), "token": tokens.values})
    order = pc.sort_indices(table, [("total", "descending"), ("token", "ascending")])
    return tokens.values.take(order[:most])
