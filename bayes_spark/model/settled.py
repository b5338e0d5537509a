"""What training decides once, and every update keeps. Scoring reads none of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bayes_spark.engine.plan import Statistic
from bayes_spark.features.schema import Column
from bayes_spark.model.notices import Notice


@dataclass(frozen=True)
class Calibration:
    """Weights by the name of the term, and offsets by class, which join the prior."""

    weights: dict[str, float]
    offsets: dict[Any, float]


@dataclass(frozen=True)
class Choices:
    """A learner's lasting choices. None is one that has not been made.

    `structure` is the classifier's own, in any form that the codec can store. `hidden_markov` has
    the expected counts from which each sequence column's next update starts.
    """

    structure: Any = None
    candidate_parents: tuple[int, ...] | None = None
    calibration: Calibration | None = None
    hidden_markov: Mapping[str, Statistic] = field(default_factory=dict)

    def __or__(self, later: "Choices") -> "Choices":
        made = {name: choice for name, choice in vars(later).items() if choice is not None}
        made["hidden_markov"] = {**self.hidden_markov, **later.hidden_markov}
        return Choices(**vars(self) | made)


@dataclass(frozen=True)
class Settled:
    """`columns` have their roles from before the learner chose among them, and `features` names
    those with two states or more. `notices` are repeated by every update. `knowledge` is the
    imaginary rows of --pseudo-counts or --prior-model, and `log_priors` is --priors by class.
    Every statistic is of the weights divided by `weight_unit`. A factor of that is `copies`, the
    rows of snapshots that were one observation in training's `first_keys`. In other partitions,
    `spell` rows are."""

    columns: tuple[Column, ...]
    features: tuple[str, ...]
    notices: tuple[Notice, ...] = ()
    knowledge: Any = None
    log_priors: Mapping[Any, float] | None = None
    weight_unit: float = 1.0
    copies: float = 1.0
    spell: float = 1.0
    first_keys: tuple[Any, ...] = ()
    choices: Choices = field(default_factory=Choices)
    #: A short hash of the one value of each column that was left out as constant.
    constants: Mapping[str, int] = field(default_factory=dict)
    #: Unused columns, of which no value is ever stored. It is None until they have been found.
    closed: tuple[str, ...] | None = None
