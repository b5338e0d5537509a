"""Runs the structure search on the training table, under the user's constraints."""

from collections.abc import Sequence

import numpy as np

from bayes_spark.engine.plan import Plan, ask
from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Feature
from bayes_spark.learn.estimate.arcs import read_rules
from bayes_spark.learn.network.parameters import CountVariables
from bayes_spark.learn.network.scores import SCORES, Counting, FamilyScorer
from bayes_spark.learn.network.search import Constraints, Graph, hill_climb, ordered_search
from bayes_spark.learn.task import Task
from bayes_spark.limits import MAX_LEARNED_VARIABLES
from bayes_spark.network.variables import position_of
from bayes_spark.options.training import Training

DEFAULT_MAX_PARENTS = 4


def learn_parents(task: Task, features: Sequence[Feature]) -> Plan[tuple[tuple[int, ...], ...]]:
    if len(features) > MAX_LEARNED_VARIABLES:
        raise BayesError(
            f"There are {len(features):,} variables, and a structure can be learned for "
            f"{MAX_LEARNED_VARIABLES}. Choose some with --features, or give the structure with "
            "--network."
        )
    options, names = task.options, [feature.column for feature in features]
    rules = _constraints(options, names)
    scorer = FamilyScorer([feature.size for feature in features], SCORES[options.structure_score])
    if options.order:
        search = ordered_search(scorer, _order(task, names, rules), rules)
    else:
        search = hill_climb(scorer, rules)
    graph = yield from _counted(search, tuple(features))
    return tuple(tuple(sorted(parents)) for parents in graph)


def _counted(search: Counting[Graph], features: tuple[Feature, ...]) -> Plan[Graph]:
    """The search as a plan, with one pass for each batch of scopes."""
    try:
        scopes = next(search)
        while True:
            counts = yield from ask(CountVariables(features, tuple(scopes)))
            scopes = search.send([np.array(counts.observed(scope)[0]) for scope in scopes])
    except StopIteration as finished:
        return finished.value


def _constraints(options: Training, names: Sequence[str]) -> Constraints:
    rules = read_rules(
        options.structure, names, lambda name, _: [position_of(name, names, "--structure")]
    )
    required, forbidden = (
        frozenset((parent, child) for parent, child in np.argwhere(arcs).tolist())
        for arcs in (rules.required, rules.forbidden)
    )
    most = DEFAULT_MAX_PARENTS if options.max_parents is None else options.max_parents
    label = None if options.label is None else names.index(options.label)
    return Constraints(most, required, forbidden, label)


def _order(task: Task, names: Sequence[str], rules: Constraints) -> list[int]:
    """The listed variables, after the label and before the others if those are not listed."""
    unused = {column.name for column in task.columns}.difference(names)
    listed = [position_of(n, names, "--order") for n in task.options.order if n not in unused]
    first = [] if rules.label is None or rules.label in listed else [rules.label]
    order = list(dict.fromkeys([*first, *listed, *range(len(names))]))
    for parent, child in sorted(rules.required):
        if order.index(parent) > order.index(child):
            raise BayesError(
                f"--structure requires {names[parent]}->{names[child]}, and --order puts "
                f"{names[child]} first. Change one of them."
            )
    return order
