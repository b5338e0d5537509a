"""What an update repeats of earlier runs: the window, the CSV options and training's filter."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any

from bayes_spark.errors import BayesError
from bayes_spark.features.predicates import conjuncts, named_in
from bayes_spark.model.lineage import Lineage
from bayes_spark.model.model import Model
from bayes_spark.options.declare import build, flag
from bayes_spark.options.reading import Reading
from bayes_spark.options.updating import REPEATED_CSV, Updating

log = logging.getLogger("bayes_spark")


def csv_options(reading: Reading) -> dict[str, Any]:
    """Those that were given."""
    defaults = vars(Reading())
    return {n: vars(reading)[n] for n in REPEATED_CSV if vars(reading)[n] != defaults[n]}


def next_lineage(model: Model, updating: Updating, reading: Reading) -> Lineage:
    """The model's, less what this update forgets, with what it gives."""
    last, forgotten = model.lineage, updating.forget
    kept = {name: value for name, value in last.csv.items() if name not in forgotten}
    return replace(
        last,
        lacks=(),
        window=updating.window or (None if "window" in forgotten else last.window),
        where=None if "where" in forgotten else last.where,
        csv=kept | csv_options(reading),
        ancestors=(*last.ancestors, model.version),
    )


def repeated_reading(model: Model, lineage: Lineage, reading: Reading, takes_sql: bool) -> Reading:
    """This run's options, with those that it repeats."""
    where = repeated_filter(model, lineage.where, reading.where)
    if where and not takes_sql:
        raise BayesError(
            f"The model learns from the rows where {where}, which is Spark SQL and cannot be "
            'applied to data in memory. Filter the rows yourself and give where="", or drop '
            'the filter for good with forget="where".'
        )
    repeated = {name: lineage.csv[name] for name in lineage.csv.keys() - csv_options(reading)}
    for name, value in sorted((repeated | {"where": where}).items()):
        if value:
            log.info(
                "Repeating %s %s. To stop, give --forget %s.", flag(name), value, flag(name)[2:]
            )
    csv = csv_options(build(Reading, repeated))
    return replace(reading, where=_both(where, reading.where), **csv)


def repeated_filter(model: Model, trained: str | None, given: str | None) -> str | None:
    """The terms of the filter `trained` that chose a kind of row, and not a period.

    The update's own filter, `given`, replaces the terms about its columns; "" replaces all.
    """
    if not trained or given == "":
        return None
    names = [column.name for column in model.columns]
    period = {*model.options.update_by, model.options.time_column}
    replaced = set(named_in(given or "", names)) - period
    terms = []
    for term in _terms(trained):
        named = set(named_in(term, names))
        if named & replaced or (named and named <= period):
            continue
        if named & period:
            raise BayesError(
                f'The model was trained with --where "{trained}", in which "{term}" is about both '
                "the time or the keys and other columns, so it may not be meant for new rows. Give "
                "this update its own --where on those columns, or --forget where."
            )
        terms.append(term)
    return _both(*terms)


def _both(*filters: str | None) -> str | None:
    terms = [term for term in filters if term]
    # A line break ends any comment that a term closes with.
    closed = [f"({term}\n)" if "--" in term else f"({term})" for term in terms]
    return " AND ".join(closed if terms[1:] else terms) or None


def _terms(predicate: str) -> Iterator[str]:
    for term in conjuncts(predicate):
        inner = conjuncts(term[1:-1]) if term.startswith("(") and term.endswith(")") else []
        if inner[1:] and _is_balanced(term[1:-1]):
            yield from _terms(term[1:-1])
        else:
            yield term


def _is_balanced(text: str) -> bool:
    return min(accumulate((c == "(") - (c == ")") for c in text)) >= 0
