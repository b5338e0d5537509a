"""What a learner is given, and what it is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Plan, Request, S
from bayes_spark.engine.rows import Rows
from bayes_spark.features.encoding import Feature
from bayes_spark.features.schema import Column, Role, Schema
from bayes_spark.inference.tree import NO_PARENT
from bayes_spark.learn.smoothing import Smoothing, normalised
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.tree import Branch
from bayes_spark.options.training import Covariance, Training
from bayes_spark.stats.profile import Profile


@dataclass(frozen=True)
class Task:
    """The outcome of the first pass.

    `features` are the categorical and binned columns with at least two states, and stay the same
    columns on every update. `side_blocks` model the other roles' columns. A learner writes its
    lasting choices to `settled`, finds them there on an update, and adds to `notices`.
    One that counts unlabelled rows adds their weight by class to `imputed`. One that is told a
    column's values puts that feature in `stated`, so that none of them counts as unseen. One that
    fits a constant for each class adds it to `offset`, which becomes part of the prior.
    """

    options: Training
    columns: tuple[Column, ...]
    profile: Profile
    features: tuple[Feature, ...]
    smoothing: Smoothing
    side_blocks: tuple[Block, ...] = ()
    settled: dict[str, Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    imputed: list[np.ndarray] = field(default_factory=list)
    stated: dict[str, Feature] = field(default_factory=dict)
    offset: list[float] = field(default_factory=list)

    @property
    def classes(self) -> Classes:
        return self.profile.classes

    @property
    def to_rows(self) -> float:
        """The factor that raises the mean weight to 1, where it is lower."""
        return max(self.profile.rows / float(self.profile.class_counts.sum()), 1.0)

    def margin(self, feature: Feature) -> np.ndarray:
        """The counts of a feature's states: (classes, size)."""
        return self.profile.margin(feature)[:, 1:]

    def group_margin(self, feature: Feature) -> np.ndarray:
        """The counts of a feature's groups: (classes, groups)."""
        return by_group(self.margin(feature), feature)

    @cached_property
    def roots(self) -> tuple[Branch, ...]:
        """Each feature's tables given the class alone, to which larger tables back off."""
        roots = []
        for feature in self.features:
            by_value, detail = self.smoothing.margin(self.margin(feature)), None
            if feature.grouped is not feature:
                own, shared = np.hsplit(by_value, [feature.grouped.size - 1])
                detail = np.hstack([np.ones_like(own), normalised(shared)])
            roots.append(Branch(feature, NO_PARENT, by_group(by_value, feature)[:, None], detail))
        return tuple(roots)


def by_group(by_value: np.ndarray, feature: Feature) -> np.ndarray:
    """(classes, values) summed to (classes, groups)."""
    return np.add.reduceat(by_value, np.arange(feature.grouped.size), axis=1)


@dataclass(frozen=True)
class Kept(Request[S]):
    """A request whose result an updatable model keeps, for each partition, under `name`.

    On an update its answer covers every partition, while a plain request sees only the new rows.
    Asking again under the same name replaces the new rows' part.
    """

    name: str
    request: Request[S]

    @property
    def columns(self) -> Iterable[str]:
        return self.request.columns

    def measure(self, rows: Rows) -> S:
        return self.request.measure(rows)


@dataclass(frozen=True)
class Learner:
    """A classifier: its plan, and its defaults for the columns."""

    learn: Callable[[Task], Plan[Sequence[Block]]]
    bins: Literal["mdl", "quantile"] = "mdl"
    missing: str = "marginalize"
    number_role: Role = "numeric"
    covariance: Covariance = "full"
    needs_label: bool = True
    #: Those it honours of the options that only some do, which `roles.py` lists.
    takes: tuple[str, ...] = ()
    #: Whether it weighs its own evidence, which leaves nothing for `calibrate` to do.
    is_calibrated: bool = False
    #: Whether it takes a row with a small weight for a whole observation.
    rescales_weights: bool = False
    #: Whether `learn` returns `task.side_blocks` in some form; otherwise they join its blocks.
    takes_side_blocks: bool = False
    #: Adjusts the resolved options to the input, before roles are assigned.
    prepare: Callable[[Training, Schema], Training] | None = None


@dataclass(frozen=True)
class SideLearner:
    """Models the columns of one role, such as text, beside any classifier.

    `profile` is asked in the first pass, as a kept request, and `learn` receives its result.
    """

    profile: Callable[[Sequence[Column], Training], Request[Any]]
    learn: Callable[[Task, Sequence[Column], Any], Plan[Sequence[Block]]]
