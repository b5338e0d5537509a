"""What to measure a model by, and on which folds."""

from dataclasses import dataclass
from typing import Any

from bayes_spark.options.accepting import Accepting
from bayes_spark.options.costs import CostOptions
from bayes_spark.options.declare import names, option, pairs
from bayes_spark.options.scoring import Flagging
from bayes_spark.options.training import Training, priors_option

#: The training options of which a cross-validation tries several values.
GRID = ("classifier", "smoothing", "smoothing_strength")


def _several(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names([value] if isinstance(value, int | float) else value)))


def _parse_card(value: Any) -> dict[str, str]:
    listed = {key: v if isinstance(v, list | tuple) else [v] for key, v in pairs(value).items()}
    if any(isinstance(line, dict) for lines in listed.values() for line in lines):
        raise ValueError("a text or a list of texts under each name")
    return {str(key): "\n".join(map(str, lines)) for key, lines in listed.items()}


@dataclass(frozen=True, kw_only=True)
class Measuring(Accepting):
    positive: Any = option(
        None, "The class that areas, calibration and lift are about. Default: training's."
    )


@dataclass(frozen=True, kw_only=True)
class Judging(Measuring, CostOptions):
    """What a model is judged by."""


@dataclass(frozen=True, kw_only=True)
class Labelling(Measuring):
    """How labelled rows are read, to measure a trained model on."""

    label: str | None = option(None, "The column of true classes. Default: as in training.")
    weight: str | None = option(
        None, 'A column of row weights, or "" for none. Default: as in training, if it is there.'
    )
    entity: str | None = option(
        None, 'Rows with one such id are not independent; "" for none. Default: as in training.'
    )
    priors: str | dict[Any, float] | None = priors_option()


@dataclass(frozen=True, kw_only=True)
class Evaluating(Flagging, Labelling, Judging):
    by: tuple[str, ...] = option((), "Also measure each value of these columns apart.")
    favourable: Any = option(
        None, "The class that people hope for, in adverse impact. Default: not the positive one."
    )


@dataclass(frozen=True, kw_only=True)
class Rivalling:
    score_columns: tuple[str, ...] = option(
        (), "Columns with a rival's probability of the positive class, to compare with."
    )


@dataclass(frozen=True, kw_only=True)
class Reporting(Rivalling, Evaluating):
    incumbent: Any = option(None, "A model to compare this one with.")
    card: dict[str, str] = option(
        {}, "Your own text for the model card, such as purpose=...,owner=...", parse=_parse_card
    )


@dataclass(frozen=True, kw_only=True)
class Comparing(Rivalling, Flagging, Labelling):
    promote: bool = option(False, "Make the winner, if there is one, the current version.")


@dataclass(frozen=True, kw_only=True)
class Folding:
    folds: int = option(5, "How many folds.", at_least=2)
    fold_column: str | None = option(None, "Each value of this column is a fold.")
    group_column: tuple[str, ...] = option(
        (), "Keep rows that agree in these columns, such as a customer's, in one fold."
    )
    time_column: tuple[str, ...] = option(
        (), "Go forward in time by these columns: each fold is judged after training on its past."
    )
    seed: int = option(0, "Another number draws other folds.", at_least=0)


@dataclass(frozen=True, kw_only=True)
class Candidates(Training):
    classifier: Any = option((), "The kinds of model to compare, as a list.", parse=_several)
    smoothing: Any = option((), "The kinds of smoothing to compare, as a list.", parse=_several)
    smoothing_strength: Any = option((), "The pseudo-counts to compare, as a list.", parse=_several)
