"""The trained model, and how it binds an input: its column kinds and spellings govern."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark import codec
from bayes_spark.engine.classes import Classes
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch, Binding, rebatch
from bayes_spark.features.encoding import Categories, Feature
from bayes_spark.features.events import NotPlain
from bayes_spark.features.frames import to_arrow
from bayes_spark.features.recipe import Recipe
from bayes_spark.features.schema import Column, Hints, Kind, Schema
from bayes_spark.features.values import text
from bayes_spark.limits import RARE_ROWS
from bayes_spark.model.block import Block
from bayes_spark.model.event import EventTables
from bayes_spark.model.history import Packed, Partition
from bayes_spark.model.lineage import Lineage
from bayes_spark.model.notices import Notice
from bayes_spark.model.priors import class_index, log_priors
from bayes_spark.model.settled import Settled
from bayes_spark.options.training import Training
from bayes_spark.stats.kernel import log_softmax


@dataclass(frozen=True)
class Margin:
    """A column's training counts, (classes, codes), and the weight of rows that lacked it."""

    feature: Feature
    counts: np.ndarray
    missing: float


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An immutable classifier: log P(class, row) is `log_prior` plus the terms of `blocks`.

    `labels` are the classes in the label's own type, and `class_counts` their training weights.
    `offset` is the part of `log_prior` that fitting added, and so is added to other priors too.

    Each is made as the subclass in `explanations/model.py`, which is the public `Model`.
    """

    options: Training
    columns: tuple[Column, ...]
    classes: Classes
    labels: pa.Array
    class_counts: np.ndarray
    rows: int
    unlabelled: int
    log_prior: np.ndarray
    blocks: tuple[Block, ...]
    margins: tuple[Margin, ...]
    noted: tuple[Notice, ...]
    history: tuple[Partition, ...]
    positive: Any = None
    #: Only a model that can be updated has it.
    settled: Settled | None = None
    #: How some of the columns are derived from earlier rows and related tables.
    recipe: Recipe | None = None
    version: str = ""
    #: The hash of a migrated model or a copy for scoring, which keeps the version that it had.
    seal: str = ""
    offset: tuple[float, ...] = ()
    trained_on: Mapping[str, Any] = field(default_factory=dict, metadata=codec.TRANSIENT)
    lineage: Lineage = field(default_factory=Lineage, metadata=codec.TRANSIENT)
    #: How its scores were spread, and how it did on each partition before it learned it.
    track_record: Packed | None = field(default=None, metadata=codec.TRANSIENT)

    def __repr__(self) -> str:
        return (
            f"<bayes_spark.Model {self.version}: {self.options.classifier}, "
            f"{len(self.features)} features, {len(self.classes)} classes, {self.rows:,} rows>"
        )

    @property
    def arcs(self) -> list[tuple[str, str]]:
        """(parent, child) between columns."""
        return list(dict.fromkeys(arc for block in self.blocks for arc in block.arcs))

    @property
    def class_names(self) -> list[str]:
        return [text(value) for value in self.classes]

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(notice.quoting or notice.text for notice in self.noted)

    def positive_index(self, named: Any = None) -> int | None:
        """The index of the class that a run's --positive has `named`, or else of `positive`."""
        if named is not None:
            return class_index(named, self.classes, "--positive")
        return None if self.positive is None else self.classes.index(self.positive)

    @cached_property
    def features(self) -> dict[str, Kind]:
        """The columns that scoring reads, and their kinds in training."""
        read = {name for block in self.blocks for name in block.columns}
        return {column.name: column.kind for column in self.columns if column.name in read}

    @property
    def derived(self) -> list[str]:
        """The features that are derived from other rows."""
        return (
            [name for name in self.recipe.derived if name in self.features] if self.recipe else []
        )

    @cached_property
    def vocabularies(self) -> dict[str, pa.Array]:
        """The known values of each categorical column."""
        features = [margin.feature for margin in self.margins]
        return {f.column: f.values for f in features if isinstance(f, Categories)}

    def kinds(self, *names: str | None) -> dict[str, Kind]:
        """The features, and these other columns of the training table."""
        return self.features | {c.name: c.kind for c in self.columns if c.name in names}

    def is_rare(self, counts: np.ndarray) -> np.ndarray:
        """Whether these training weights, (classes, values), are of too few rows to be named."""
        row = self.class_counts.sum() / self.rows if self.rows else 1.0
        row = row if self.options.weight_kind == "sampling" else min(row, 1.0)
        return (np.round(counts.sum(axis=0) / row, 6) < RARE_ROWS) & bool(self.rows)

    def rare_values(self, margin: Margin) -> np.ndarray:
        """(size,). Neither a range nor being missing is a value."""
        if not isinstance(margin.feature, Categories):
            return np.zeros(margin.feature.size, bool)
        return self.is_rare(margin.counts[:, 1:]) & margin.feature.values.is_valid().to_numpy(False)

    def sealed(self) -> "Model":
        """The model under the version that its content gives."""
        content = replace(self, version="", seal="")
        return replace(content, version=codec.digest(content))

    def for_scoring(self, priors: str | Mapping[Any, float] | None = None) -> "Model":
        """The model without what only an update needs, and perhaps under other priors."""
        log_prior = self.log_prior
        if priors is not None:
            log_prior = with_offset(log_priors(priors, self.classes), self.offset)
        return replace(self, log_prior=log_prior, history=(), settled=None, track_record=None)

    def predict_proba(self, table: Any) -> np.ndarray:
        """(rows, classes) for a table, or for one row as a dict; columns follow `classes`."""
        if isinstance(table, Mapping):
            with suppress(NotPlain):
                if self._event_tables:
                    joint = self._event_tables.terms(table).sum(axis=0) + self.log_prior
                    odds = np.exp(joint - joint.max())
                    return (odds / odds.sum())[None]
            table = [table]
        table = to_arrow(table)
        binding = bind(self, Schema(table.schema))
        batches = rebatch(table.select(binding.roots()).to_batches())
        parts = [self.posterior(self.log_joint(Batch(records, binding))) for records in batches]
        return np.hstack([np.zeros((len(self.classes), 0)), *parts]).T

    def predict(self, table: Any) -> np.ndarray:
        """Each row's most probable class; a tie goes to the first."""
        return self.labels.to_numpy(zero_copy_only=False)[self.predict_proba(table).argmax(axis=1)]

    def event_tables(self, shared: bool = False) -> EventTables | None:
        columns = [column for column in self.columns if column.name in self.features]
        return EventTables.of(self.blocks, columns, self.vocabularies, shared)

    @cached_property
    def _event_tables(self) -> EventTables | None:
        return self.event_tables()

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        for block in self.blocks:
            yield from block.terms(batch)

    def log_joint(self, batch: Batch) -> np.ndarray:
        """The prior plus every term: (classes, rows)."""
        joint = self.log_prior[:, None].repeat(len(batch), axis=1)
        for rows, chunk in batch.chunks(len(self.classes)):
            for block in self.blocks:
                if hasattr(block, "total"):
                    joint[:, rows] += block.total(chunk)
                else:
                    joint[:, rows] += sum(term for _, term in block.terms(chunk))
        return joint

    def log_odds(self, log_joint: np.ndarray) -> np.ndarray:
        """(classes, rows), against the most probable class. An impossible row has the prior's."""
        peak = log_joint.max(axis=0)
        if np.isneginf(peak).any():
            log_joint = np.where(impossible_rows(log_joint), self.log_prior[:, None], log_joint)
            peak = log_joint.max(axis=0)
        return log_joint - peak

    def posterior(self, log_joint: np.ndarray) -> np.ndarray:
        """(classes, rows)."""
        odds = np.exp(self.log_odds(log_joint))
        odds /= odds.sum(axis=0)
        return odds


def with_offset(log_prior: np.ndarray, offset: Sequence[float]) -> np.ndarray:
    return log_softmax(log_prior + offset) if len(offset) else log_prior


def impossible_rows(log_joint: np.ndarray) -> np.ndarray:
    """(rows,): whether every class finds the row impossible."""
    return np.isneginf(log_joint.max(axis=0))


def hints_for(model: Model, kinds: Mapping[str, Kind]) -> Hints:
    """How to read these columns from a file that states no types."""
    roles = {column.name: column.role for column in model.columns}
    # Text under a name that training lacked is the label, as `evaluate` may be given it.
    known = {name: model.labels for name in kinds if name not in roles} | _known(model)
    texts = {n: v for n, v in known.items() if kinds.get(n) == "string"}
    # What was text in training stays text in the file, and the model reads it by its own notation.
    notations = {column.name: column.notation for column in model.columns if column.notation}
    spelt = {name for name, notation in notations.items() if notation.source == "text"}
    expected: dict[str, Kind] = {n: "string" if n in spelt else kind for n, kind in kinds.items()}
    return Hints(expected, values=texts, notations=notations)


def bind(model: Model, schema: Schema, kinds: Mapping[str, Kind] | None = None) -> Binding:
    """Find `kinds`, by default the model's features, in an input."""
    kinds = model.features if kinds is None else kinds
    if absent := [name for name in model.derived if name in kinds and not schema.find(name)]:
        raise BayesError(
            f'The model derives {len(absent)} of its columns, such as "{absent[0]}", from other '
            "rows, and the input lacks them. Add them with `features`, or use `score`."
        )
    return Binding.of(schema, kinds, model.columns, _known(model))


def _known(model: Model) -> dict[str, pa.Array]:
    return model.vocabularies | ({model.options.label: model.labels} if model.options.label else {})
