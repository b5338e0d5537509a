"""Counts of pairs of features, within a budget."""

from itertools import accumulate

import numpy as np

from bayes_spark.engine.plan import Plan, ask
from bayes_spark.learn.estimate.arcs import ArcRules
from bayes_spark.learn.estimate.known_pairs import with_knowledge
from bayes_spark.learn.task import Found, Kept, Task, told
from bayes_spark.limits import MAX_PAIR_CELLS, MAX_PAIRS
from bayes_spark.model.settled import Choices
from bayes_spark.stats.counts import CountFamilies, Counts, mutual_information


def by_information(task: Task) -> list[int]:
    """The features, the one that says most about the class first."""
    scores = [mutual_information(task.margin(feature)) for feature in task.features]
    return sorted(range(len(scores)), key=lambda i: (-scores[i], task.features[i].column))


def candidate_parents(task: Task) -> tuple[int, ...]:
    """Every feature or, past the pair budget, the most informative that fit."""
    if task.choices.candidate_parents is not None:
        return task.choices.candidate_parents
    ranked = by_information(task)
    sizes = [task.features[i].grouped.size + 1 for i in ranked]
    later = [sum(sizes) - used for used in accumulate(sizes)]
    pairs = accumulate(reversed(range(len(ranked))))
    cells = accumulate(len(task.classes) * a * b for a, b in zip(sizes, later, strict=True))
    fits = [p <= MAX_PAIRS and c <= MAX_PAIR_CELLS for p, c in zip(pairs, cells, strict=True)]
    return tuple(sorted(ranked[: sum(fits)]))


def pair_budget(task: Task) -> Found:
    """What a learner that counts pairs must return, so that an update counts the same ones."""
    parents = candidate_parents(task)
    found = Found(choices=Choices(candidate_parents=parents))
    if len(parents) < len(task.features):
        outcome = f"only the {len(parents):,} most informative are candidate parents"
        found += told(
            "limit",
            f"All pairs of {len(task.features):,} columns are past the pair budget, so "
            f"{outcome if parents else 'none has a parent'}.",
        )
    return found


def pair_request(task: Task, rules: ArcRules | None = None) -> CountFamilies:
    """Each candidate parent with each other feature. Indices are those of `task.features`."""
    everyone = range(len(task.features))
    pairs = {(min(p, i), max(p, i)) for p in candidate_parents(task) for i in everyone if i != p}
    if rules is not None:
        pairs |= {(min(arc), max(arc)) for arc in np.argwhere(rules.required).tolist()}
    return CountFamilies(tuple(f.grouped for f in task.features), tuple(sorted(pairs)))


def count_pairs(task: Task, rules: ArcRules | None = None) -> Plan[Counts]:
    """The pairs' counts over every partition, and over the imaginary rows of prior knowledge."""
    pairs = (yield from ask(Kept("pairs", pair_request(task, rules)))).for_classes(task.classes)
    knowledge = task.settled.knowledge
    return pairs if knowledge is None else with_knowledge(task, pairs, knowledge)
