"""What a learner is given, what it returns, and what it is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Plan, Request, S
from bayes_spark.engine.rows import Rows
from bayes_spark.features.clock import Clock
from bayes_spark.features.encoding import Feature
from bayes_spark.features.schema import Column, Role, Schema
from bayes_spark.inference.tree import NO_PARENT
from bayes_spark.learn.smoothing import Smoothing, normalised
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.tree import Branch
from bayes_spark.model.notices import Notice, NoticeKind, notices_of
from bayes_spark.model.settled import Choices, Settled
from bayes_spark.options.training import Covariance, Training
from bayes_spark.stats.profile import Profile


@dataclass(frozen=True)
class Task:
    """The outcome of the first pass.

    `features` are the categorical and binned columns with at least two states, and stay the same
    columns on every update. `side_blocks` model the other roles' columns. `positive` is the index
    of the positive class. On an update, `settled.choices` has those that the learner returned.
    """

    options: Training
    settled: Settled
    profile: Profile
    features: tuple[Feature, ...]
    smoothing: Smoothing
    positive: int | None = None
    side_blocks: tuple[Block, ...] = ()

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.settled.columns

    @property
    def choices(self) -> Choices:
        return self.settled.choices

    @property
    def clock(self) -> Clock | None:
        """When each row happened, if a column says so."""
        return next((Clock.of(c) for c in self.columns if c.name == self.options.time_column), None)

    @property
    def half_life(self) -> float | None:
        """On the scale of `clock.times`. It is infinite for never, and None if it is not given."""
        given = self.options.half_life
        return self.clock.length(given, "--half-life") if self.clock and given else None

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


@dataclass(frozen=True)
class Found:
    """What a learner, or a step of one, returns. Steps add up.

    `choices` come back in the task of an update. `imputed` is the weight of unlabelled rows by
    class. `stated` are features whose values the learner was told, so that none counts as unseen.
    `offset` is a fitted constant for each class, which becomes part of the prior.
    """

    blocks: Sequence[Block] = ()
    notices: Sequence[Notice] = ()
    choices: Choices = field(default_factory=Choices)
    imputed: np.ndarray | float = 0.0
    stated: Sequence[Feature] = ()
    offset: np.ndarray | float = 0.0

    def __add__(self, later: "Found") -> "Found":
        return Found(
            (*self.blocks, *later.blocks),
            (*self.notices, *later.notices),
            self.choices | later.choices,
            self.imputed + later.imputed,
            (*self.stated, *later.stated),
            self.offset + later.offset,
        )


def told(kind: NoticeKind, *texts: str) -> Found:
    """Notices alone."""
    return Found(notices=notices_of(kind, texts))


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

    learn: Callable[[Task], Plan[Found]]
    bins: Literal["mdl", "quantile"] = "mdl"
    missing: str = "marginalize"
    number_role: Role = "numeric"
    covariance: Covariance = "full"
    needs_label: bool = True
    #: Those it honours of the options that only some do, which `roles.py` lists.
    takes: tuple[str, ...] = ()
    #: Whether it fits the label given the columns. It then weighs all evidence itself, that of
    #: `task.side_blocks` too, and takes a row with a small weight for a whole observation.
    is_discriminative: bool = False
    #: Whether what it keeps of a partition depends on those that it had learned before.
    learns_in_order: bool = False
    #: Adjusts the resolved options to the input, before roles are assigned.
    prepare: Callable[[Training, Schema], Training] | None = None


@dataclass(frozen=True)
class SideLearner:
    """Models the columns of one role, such as text, beside any classifier.

    `profile` is asked in the first pass, as a kept request, and `learn` receives its result.
    """

    profile: Callable[[Sequence[Column], Training], Request[Any]]
    learn: Callable[[Task, Sequence[Column], Any], Plan[Found]]
    #: Given that result, what is done to each partition's part of it before it is stored.
    as_stored: Callable[[Task, Any], Callable[[Any], Any]] | None = None
