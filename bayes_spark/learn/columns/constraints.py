"""Checks --monotone and --cuts against what the columns turn out to be."""

from collections.abc import Mapping, Sequence

from bayes_spark.engine.classes import Classes
from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Bins
from bayes_spark.features.schema import Column
from bayes_spark.options.training import Training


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
    if (options.monotone or options.scorecard) and len(classes) != 2:
        named = "--scorecard" if options.scorecard else "--monotone"
        raise BayesError(
            f'{named} needs two classes, and the label "{options.label}" has {len(classes)}. '
            f"Group its values into two, or leave {named} out."
        )
