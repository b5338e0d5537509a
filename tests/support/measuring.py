"""Runs requests and plans on Arrow tables."""

from itertools import pairwise

from bayes_spark.engine.plan import ask, merged
from bayes_spark.engine.runner import MemoryInput, Target
from bayes_spark.features.batch import Binding
from bayes_spark.features.schema import Schema


class CountingSource(MemoryInput):
    def __init__(self, table):
        super().__init__(table, schema=Schema(table.schema))
        self.passes = []

    def measure(self, one_pass):
        self.passes.append(one_pass)
        return super().measure(one_pass)


def run_plan(plan, table, label="y", weight=None, source=None):
    source = source or CountingSource(table)
    return source.run(plan, Target(Binding.of(source.schema), label, weight))


def measure(request, table, **target):
    return run_plan(ask(request), table, **target)


def measure_in_parts(request, table, edges, **target):
    """Measures each slice between the edges apart, and merges the results."""
    edges = [0, *sorted(edges), len(table)]
    slices = (table.slice(a, b - a) for a, b in pairwise(edges))
    return merged(measure(request, part, **target) for part in slices)
