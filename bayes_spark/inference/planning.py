"""Plans for variable elimination: which tables matter for which rows, in what order, at what cost.

An observed variable is looked up and costs nothing. A variable that is missing in any row of a
group is summed over for the whole group, with an indicator for the rows that have it. Where that
gets expensive, the group is split into the rows with and without one variable, and planned again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from bayes_spark.errors import BayesError
from bayes_spark.inference.cpts import Tables
from bayes_spark.limits import MAX_INFERENCE_ENTRIES

_WORTH_SPLITTING = 8_000_000  # table entries for one group; below this, planning is the cost
_CHEAP_ROW = 100  # table entries for one row; below this, moving the rows is the cost


class BudgetError(BayesError):
    """Exact inference would need more time and memory than it is allowed."""


@dataclass(frozen=True)
class Plan:
    """One elimination, over the tables of the variables in `factors`.

    Each clique starts with the variable that is summed out of it. `targets` are never summed out.
    The `partial` variables are those of both kinds that some of the rows have observed.
    """

    factors: tuple[int, ...]
    cliques: tuple[tuple[int, ...], ...]
    targets: tuple[int, ...]
    partial: tuple[int, ...]
    cost: int


def barren(tables: Tables, missing: np.ndarray, targets: Collection[int] = ()) -> np.ndarray:
    """Where a table sums to 1 and can be left out, as (variables, rows).

    That is so when the variable and its descendants are all missing, and none is a target.
    """
    result = missing.copy()
    result[list(targets)] = False
    for child in reversed(tables.order):
        for parent in tables.parents[child]:
            result[parent] &= result[child]
    return result


def plan_rows(
    tables: Tables, codes: np.ndarray, targets: Sequence[int], *, normalised: bool
) -> Iterator[tuple[np.ndarray, Plan]]:
    """Row numbers and a plan for them. The product of a row's plans is P(targets, evidence).

    If the result is to be `normalised`, plans that can only scale it are left out.
    """
    missing = codes == 0
    unused = barren(tables, missing, targets)
    pending = [(np.arange(codes.shape[1]), tuple(range(len(codes))))] if codes.size else []
    while pending:
        rows, factors = pending.pop()
        used = np.count_nonzero(unused.take(rows, axis=1), axis=1) < len(rows)
        absent = np.count_nonzero(missing.take(rows, axis=1), axis=1).tolist()
        free = {v for v, n in enumerate(absent) if (n or v in targets) and tables.sizes[v] > 1}
        for part in _independent_parts(tables, [f for f in factors if used[f]], free):
            if normalised and not any(f in targets for f in part):
                # Such a part matters only if it is zero, which makes the evidence impossible.
                part = [f for f in part if f in tables.with_zeros]
            if not part:
                continue
            partial = {v for v in free if absent[v] < len(rows)}
            plan = _plan(tables, part, free, targets, partial)
            pivots = [v for v in plan.partial if v not in targets]
            costly = plan.cost > _CHEAP_ROW and plan.cost * len(rows) > _WORTH_SPLITTING
            if pivots and (costly or plan.cost > MAX_INFERENCE_ENTRIES):
                has_pivot = ~missing[_heaviest(tables, plan, pivots), rows]
                pending += [(rows[has_pivot], plan.factors), (rows[~has_pivot], plan.factors)]
            elif plan.cost > MAX_INFERENCE_ENTRIES:
                raise BudgetError(
                    f"Exact inference here needs more than {plan.cost:,} table entries for one "
                    f"row, and the budget is {MAX_INFERENCE_ENTRIES:,}. Estimate the answer by "
                    "sampling (query --samples 100000), or use a network with fewer parents."
                )
            else:
                yield rows, plan


def check_budget(tables: Tables, observed: Sequence[bool], targets: Sequence[int] = ()) -> None:
    """Refuse before any row is read, if even a row with all the `observed` would cost too much."""
    row = np.array(observed, np.uint8)[:, None]
    row[list(targets)] = 0
    list(plan_rows(tables, row, targets, normalised=False))


def _independent_parts(tables: Tables, factors: Iterable[int], free: set[int]) -> list[list[int]]:
    """The factors in groups that share no free variable."""
    touching = defaultdict(list)
    for factor in factors:
        for variable in free.intersection(tables.families[factor]) or [-1]:
            touching[variable].append(factor)
    parts = [touching.pop(-1, [])]  # plain look-ups, which need only one plan between them
    while touching:
        part: set[int] = set()
        frontier = touching.popitem()[1]
        while frontier:
            factor = frontier.pop()
            part.add(factor)
            for variable in tables.families[factor]:
                frontier += touching.pop(variable, [])
        parts.append(sorted(part))
    return parts


def _plan(
    tables: Tables,
    factors: Sequence[int],
    free: set[int],
    targets: Sequence[int],
    partial: set[int],
) -> Plan:
    neighbours: dict[int, set[int]] = defaultdict(set)
    for factor in factors:
        scope = free.intersection(tables.families[factor])
        for variable in scope:
            neighbours[variable] |= scope - {variable}
    variables = sorted(neighbours)
    kept = tuple(v for v in targets if v in neighbours)
    cost = prod(tables.sizes[v] for v in kept)
    cliques = []
    for clique in _min_fill(neighbours, tables.sizes, kept):
        cliques.append(clique)
        cost += prod(tables.sizes[v] for v in clique)
        if cost > MAX_INFERENCE_ENTRIES:
            break  # this plan will never run, and ordering a dense graph is slow
    observed_in_some = tuple(v for v in variables if v in partial)
    return Plan(tuple(factors), tuple(cliques), kept, observed_in_some, cost)


def _min_fill(
    neighbours: dict[int, set[int]], sizes: Sequence[int], kept: Collection[int]
) -> Iterator[tuple[int, ...]]:
    """Cliques from always eliminating the variable that adds fewest edges. Uses up the graph."""

    def rank(variable: int) -> tuple[int, int, int]:
        around = neighbours[variable]
        fill = sum(len(around) - 1 - len(around & neighbours[other]) for other in around)
        return fill, prod(sizes[other] for other in around), variable

    ranks = {variable: rank(variable) for variable in neighbours if variable not in kept}
    while ranks:
        fill, _, variable = min(ranks.values())
        del ranks[variable]
        around = neighbours.pop(variable)
        yield (variable, *sorted(around))
        for other in around:
            neighbours[other] |= around - {other}
            neighbours[other].discard(variable)
        changed = around.union(*(neighbours[other] for other in around)) if fill else around
        ranks.update({other: rank(other) for other in changed if other in ranks})


def _heaviest(tables: Tables, plan: Plan, candidates: Sequence[int]) -> int:
    """The candidate whose observation would save the most table entries."""
    saved: dict[int, float] = defaultdict(float)
    for clique in plan.cliques:
        entries = prod(tables.sizes[v] for v in clique)
        for variable in clique:
            saved[variable] += entries - entries // tables.sizes[variable]
    return max(candidates, key=saved.__getitem__)
