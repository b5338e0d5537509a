"""Checks --time-column, --monotone and --cuts against what the columns turn out to be."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Plan, ask
from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Bins
from bayes_spark.features.parsing.counts import FormCounts, infer_kind
from bayes_spark.features.parsing.forms import Form
from bayes_spark.features.schema import Column, Kind, Notation
from bayes_spark.learn.columns.meaning import Meaning, forms_of, spelt
from bayes_spark.learn.registry import learner
from bayes_spark.options.training import Training
from bayes_spark.stats.profile import CountForms


def given_bins(
    columns: Sequence[Column], options: Training, prior: Mapping[str, Bins]
) -> dict[str, Bins]:
    """The bins of --cuts and of a prior model. Text gets its own once it is read as numbers."""
    given = {
        column.name: Bins(column.name, tuple(options.cuts[column.name]), column.kind)
        for column in columns
        if column.name in options.cuts and column.role == "numeric"
    }
    for name in given.keys() & prior.keys():
        if given[name].cuts != prior[name].cuts:
            raise BayesError(
                f'--prior-model has other bins for "{name}" than --cuts. Give one of them.'
            )
    return {**prior, **given}


def check_monotone(classes: Classes, options: Training) -> None:
    if not options.monotone:
        return
    if len(classes) != 2:
        raise BayesError(
            f'--monotone needs two classes, and the label "{options.label}" has {len(classes)}. '
            "Group its values into two, or leave --monotone out."
        )


def find_time(
    columns: Sequence[Column], keys: Sequence[tuple[Any, ...]], options: Training
) -> Plan[Meaning | None]:
    """The time column, if it is text: the one that is named, or an update key that holds dates.

    Where it has one reading it stays text, which `Batch.numbers` reads as days. That saves a pass.
    """
    may_imply = "time_column" in learner(options.classifier).takes
    names = [options.time_column] if options.time_column else options.update_by if may_imply else ()
    for column in (c for name in names for c in columns if c.name == name and c.kind == "string"):
        if column.name in options.update_by:
            place = options.update_by.index(column.name)
            values = pa.array([key[place] for key in keys], pa.string()).drop_null()
            found = forms_of(values, column.notation)
        else:
            found = yield from ask(CountForms(column.name, column.notation or Notation()))
        try:
            return _as_time(column, found, may_be_number=bool(options.time_column))
        except BayesError:
            if options.time_column:
                raise
    return None


def _as_time(column: Column, found: FormCounts, may_be_number: bool) -> Meaning:
    form = Form.NUMBER if may_be_number and not found.count(Form.DATE) else Form.DATE
    if found.strays(form) or not found.count(form):
        raise BayesError(
            f'--time-column names "{column.name}", which holds {found.word or "other text"}; '
            "expected dates, timestamps or numbers. Correct it, or choose another column."
        )
    kind: Kind = "float" if form is Form.NUMBER else infer_kind(found, mixed=False)
    notation = spelt(column, kind, {column.name: found})
    if not (notation.decimal or notation.date_order):
        return Meaning(column)
    return Meaning(replace(column, kind=kind, notation=notation), recount=True)
