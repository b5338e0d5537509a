"""Explaining one row."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from bayes_spark.api.history import open_for
from bayes_spark.api.models import Address, as_model
from bayes_spark.errors import BayesError, suggest
from bayes_spark.explanations.reasons import explained_class
from bayes_spark.explanations.steps import Explanation, explain_rows
from bayes_spark.features.frames import as_column, is_pandas
from bayes_spark.features.schema import fold
from bayes_spark.model.model import Model, bind, hints_for
from bayes_spark.options.declare import build_all, takes
from bayes_spark.options.reading import Reading
from bayes_spark.options.scoring import Explaining


@takes(Explaining, Reading)
def explain(model: Model | Address, data: Any, **options: Any) -> Explanation:
    """The waterfall from prior to posterior, for the one row that `where` or `partition` leaves.

    `data` may also be a row of a pandas.DataFrame, or a dict of one row's values, in which a
    column left out is missing.
    """
    explaining, reading = build_all([Explaining, Reading], options)
    model = as_model(model).for_scoring(explaining.priors)
    positive = explained_class(model, explaining.positive)
    if isinstance(data, Mapping):
        data = _one_row(model, data)
    elif is_pandas(data, "Series"):
        data = _of_series(model, data)
    with open_for(model, data, reading, hints_for(model, model.features)) as opened:
        roots = (binding := bind(model, opened.schema)).roots()
        # A second row is enough to show that there are too many.
        first = opened.head(2).select(roots)
        parts = first.gather(roots, lambda _, rows: explain_rows(model, binding, positive, rows))
        found = [explanation for part in parts for explanation in part]
    if len(found) != 1:
        raise BayesError(
            f"`explain` takes one row, and found {'several' if found else 'none'}. "
            'Choose one with --where, such as "id = 7", or with --partition.'
        )
    return found[0]


def _one_row(model: Model, values: Mapping[str, Any]) -> pa.Table:
    known = [column.name for column in model.columns]
    for name in values:
        if name not in known:
            raise BayesError(f'The model has no column "{name}". {suggest(name, known)}')
    derived = model.recipe.derived if model.recipe else {}
    given = [name for name in known if name in values or name not in derived]
    return pa.table({name: as_column(name, values.get(name)) for name in given})


def _of_series(model: Model, row: Any) -> pa.Table:
    """Columns that the model cannot be reading may hold anything."""
    keys = [column.name for column in model.recipe.columns] if model.recipe else []
    read = {fold(part) for name in (*model.features, *keys) for part in (name, name.split(".")[0])}
    names = list(map(str, row.index))
    values = zip(names, row, strict=True)
    return pa.table(
        [as_column(name, v if fold(name) in read else None) for name, v in values], names
    )
