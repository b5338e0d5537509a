"""`auto`: back-off tables of any depth and discriminants, chosen and weighted on left-out rows.

After the profile, one pass draws a sample and one counts the chosen tables on all rows.
An update makes only the last.
"""

from collections.abc import Sequence
from dataclasses import replace

from bayes_spark.learn.auto import discriminants
from bayes_spark.learn.auto.design import Design
from bayes_spark.learn.auto.structure import choose_terms, weigh
from bayes_spark.learn.auto.totals import Totals, count
from bayes_spark.learn.auto.views import choose_views, refresh
from bayes_spark.learn.task import Learner, Task
from bayes_spark.learn.tuning import draw
from bayes_spark.model.block import Block
from bayes_spark.stats.plan import Plan


def learn(task: Task) -> Plan[Sequence[Block]]:
    if "auto" in task.settled:
        design = task.settled["auto"]
        design = replace(design, views=refresh(design.views, task))
        totals = yield from _count(task, design)
    elif views := choose_views(task):
        tuning = yield from draw(task, (view.column for view in views))
        design = choose_terms(task, views, tuning)
        totals = yield from _count(task, design)
        design = task.settled["auto"] = weigh(design, totals, tuning)
    else:
        return []
    sums = design.in_observations(totals.sums, totals.classes)
    numeric = [
        discriminants.estimate(design.scales, sums, form, weight)
        for form, weight in design.forms.items()
        if weight
    ]
    return [design.lookups(totals), *numeric]


def _count(task: Task, design: Design) -> Plan[Totals]:
    return count(task, design.views, (term.family for term in design.terms), design.scales)


LEARNER = Learner(learn, bins="quantile", missing="value")
