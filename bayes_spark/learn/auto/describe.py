"""What `auto` chose, in words."""

from collections import Counter

from bayes_spark.learn.auto.design import Design
from bayes_spark.learn.task import Task


def describe(design: Design, task: Task) -> list[str]:
    used = [[design.views[view] for view in term.family] for term in design.terms if term.weight]
    alone = {family[0].column for family in used if len(family) == 1}
    depths = Counter(len(family) - 1 for family in used if len(family) > 1)
    parts = [f"{_count(len(alone), 'table')} of one column"] if alone else []
    parts += [f"{_count(n, 'table')} with {_count(k, 'parent')}" for k, n in sorted(depths.items())]
    if forms := [form for form, weight in design.forms.items() if weight]:
        parts.append(f"discriminants over {len(design.scales)} numbers ({', '.join(forms)})")
    parts += [f'weight {weight:.2f} for "{name}"' for name, weight in design.sides.items()]
    notices = [f"auto chose {', '.join(parts)}."] if parts else []
    if valued := sorted({view.column for family in used for view in family if view.missing_code}):
        more = f" and {len(valued) - 5} more" if valued[5:] else ""
        notices.append(f"A missing value is evidence in {', '.join(valued[:5])}{more}.")
    if task.options.smoothing != "hierarchical":
        notices.append(
            f"auto shrinks its own tables, so --smoothing {task.options.smoothing} does not apply "
            "to them. To use it there, choose another --classifier."
        )
    return notices


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
