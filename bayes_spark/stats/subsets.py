"""Plans on overlapping subsets of the rows, such as training folds, that share their work.

A key splits the rows into parts, and each plan sees some of the parts. A request that several
plans make is measured once on each part, and each plan gets the merge of its own parts.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from bayes_spark.engine.keyed import ByKey, Key, Keyed
from bayes_spark.engine.plan import Plan, Request, T, answering, merged
from bayes_spark.engine.transforms import Transformed
from bayes_spark.stats.refinement import can_refine, cell_count, common_refinement, recover

Measured = Mapping[Request[Any], ByKey[Any]]

#: A refined count may hold this many cells, or else twice those of the counts that it replaces.
_REFINED_CELLS = 2**24


def sharing(plan: Plan[T], key: Key, known: Measured, classes: int) -> Plan[T]:
    """Run a plan whose requests are all `under` some `Parts` of `key`. `known` need no pass."""
    return answering(plan, lambda asked: _answer(asked, key, known, classes))


def _answer(asked: list[Any], key: Key, known: Measured, classes: int) -> Plan[list[Any]]:
    stand_ins = _stand_ins(asked, classes)
    sources = [stand_ins.get(one.request, one.request) for one in asked]
    uses = Counter(sources)
    needs: dict[Request[Any], None] = {}
    for one, source in zip(asked, sources, strict=True):
        if source not in known:
            needs[Keyed(source, key) if uses[source] > 1 else one] = None
    results = dict(zip(needs, (yield list(needs)), strict=True))

    def answer(one: Any, source: Request[Any]) -> Any:
        if one in results:
            return results[one]
        by_part = known[source] if source in known else results[Keyed(source, key)]
        total = merged(by_part.parts[part] for part in one.transform.parts)
        return recover(total, one.request) if one.request in stand_ins else total

    return list(map(answer, asked, sources))


def _stand_ins(asked: list[Transformed[Any]], classes: int) -> dict[Request[Any], Request[Any]]:
    """For the counts of pairs that differ between plans, one count that serves them all."""
    counts: list[Any] = [one for one in asked if can_refine(one.request)]
    requests = list(dict.fromkeys(one.request for one in counts))
    if len(requests) < 2:
        return {}
    refined = common_refinement(requests)
    cells = cell_count(refined) * len({part for one in counts for part in one.transform.parts})
    apart = sum(cell_count(one.request) for one in counts)
    fits = cells * classes <= _REFINED_CELLS or cells <= 2 * apart
    return dict.fromkeys(requests, refined) if fits else {}
