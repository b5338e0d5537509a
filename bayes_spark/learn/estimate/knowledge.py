"""Prior knowledge as imaginary rows: the user's pseudo-counts, or another model's beliefs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import Classes, union
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.encoding import Bins, Categories
from bayes_spark.features.schema import Column, Schema, fold
from bayes_spark.features.values import TYPES, numbers, text
from bayes_spark.model.blocks.tree import TreeBlock
from bayes_spark.model.model import Margin, Model
from bayes_spark.model.priors import class_index
from bayes_spark.options.training import Training
from bayes_spark.stats.histogram import Histogram
from bayes_spark.stats.profile import Profile
from bayes_spark.stats.value_counts import ValueCounts


@dataclass(frozen=True)
class Knowledge:
    """`profile` counts the imaginary rows, in the columns of which something is known.

    Another model also brings its `bins`, and its `tree` if it has one.
    """

    profile: Profile
    bins: tuple[Bins, ...] = ()
    tree: TreeBlock | None = None

    def added_to(self, profile: Profile) -> Profile:
        classes = union(profile.classes, self.profile.classes)
        real, known = profile.for_classes(classes), self.profile.for_classes(classes)
        columns = {
            name: column.merge(known.columns[name]) if name in known.columns else column
            for name, column in real.columns.items()
        }
        return replace(real, class_counts=real.class_counts + known.class_counts, columns=columns)


def from_model(options: Training, columns: Sequence[Column]) -> Knowledge:
    """`prior_strength` rows that are distributed as the prior model's training rows were."""
    model: Any = options.prior_model
    if not isinstance(model, Model):
        raise BayesError("Here prior_model must be a loaded model. Pass bs.load(address).")
    ours, theirs = ({fold(c.name): c for c in some} for some in (columns, model.columns))
    labels = [[c.kind for c in some if c.role == "label"] for some in (columns, model.columns)]
    if labels[0] != labels[1]:
        here, there = (kinds[0] if kinds else "absent" for kinds in labels)
        raise BayesError(f"The label is {there} in --prior-model and {here} here. Cast it.")
    total = model.class_counts.sum()
    rows = model.rows if model.options.weight_kind == "sampling" else total
    scale = (options.prior_strength or rows) / total
    counted, bins = {}, []
    for margin in model.margins:
        feature, key = margin.feature, fold(margin.feature.column)
        if key not in ours or ours[key].role not in ("categorical", "numeric") or feature.size < 2:
            continue
        column = ours[key]
        _check_alike(column, theirs[key], isinstance(feature, Bins))
        counted[column.name] = _counted(column, model.classes, *_values(margin, scale))
        if isinstance(feature, Bins):
            bins.append(Bins(column.name, feature.cuts, column.kind))
    if not counted:
        raise BayesError(
            "--prior-model has no categorical or binned column in common with the input. "
            f"It has {', '.join(list(model.features)[:12])}."
        )
    tree = next((block for block in model.blocks if isinstance(block, TreeBlock)), None)
    profile = Profile(model.classes, model.class_counts * scale, 0, 0, counted)
    return Knowledge(profile, tuple(bins), tree if tree and tree.arcs else None)


def from_pseudo_counts(options: Training, columns: Sequence[Column], classes: Classes) -> Knowledge:
    """Each column has a table of counts by value for each class; the label has one by class."""
    given: Any = options.pseudo_counts
    by_name = {fold(column.name): column for column in columns}
    class_counts, counted = np.zeros(len(classes)), {}
    for name, table in given.items():
        column = by_name.get(fold(name))
        if column is None or column.role not in ("label", "categorical", "numeric"):
            usable = [c.name for c in columns if c.role in ("label", "categorical", "numeric")]
            raise BayesError(
                f'--pseudo-counts names "{name}", which is neither the label nor a categorical or '
                f"binned column. {suggest(name, usable)}"
            )
        by_class = {
            class_index(key, classes, "--pseudo-counts"): entry
            for key, entry in _table(table, name).items()
        }
        if column.role == "label":
            class_counts[list(by_class)] = [_count(n, name) for n in by_class.values()]
            continue
        cells = [(c, v, n) for c, entry in by_class.items() for v, n in _table(entry, name).items()]
        counts = np.zeros((len(classes), len(cells)))
        for place, (c, _, n) in enumerate(cells):
            counts[c, place] = _count(n, name)
        values = _typed([text(value) for _, value, _ in cells], column)
        counted[column.name] = _counted(column, classes, values, counts)
    return Knowledge(Profile(classes, class_counts, 0, 0, counted))


def _check_alike(ours: Column, theirs: Column, was_binned: bool) -> None:
    comparable = {ours.kind, theirs.kind} <= {"integer", "float", "decimal"} and was_binned
    if was_binned != (ours.role == "numeric") or not (comparable or ours.kind == theirs.kind):
        role = "numeric" if was_binned else "categorical"
        raise BayesError(
            f'Column "{ours.name}" is {role} {theirs.kind} in --prior-model and {ours.role} '
            f"{ours.kind} here. Give it the same type and role, or --ignore it."
        )


def _values(margin: Margin, scale: float) -> tuple[pa.Array, np.ndarray]:
    """One value for each state, and the counts, (classes, states)."""
    feature, counts = margin.feature, margin.counts[:, 1:] * scale
    if isinstance(feature, Categories):
        return feature.values, counts
    assert isinstance(feature, Bins)
    return pa.array(np.append(feature.lower_edges, [np.nan] * feature.missing_is_value)), counts


def _counted(
    column: Column, classes: Classes, values: pa.Array, counts: np.ndarray
) -> ValueCounts | Histogram:
    labels, places = np.nonzero(counts)
    records = pa.record_batch([values.take(places)], [column.name])
    batch = Batch(records, Binding.of(Schema(records.schema)))
    rows = Rows(batch, classes, labels, counts[labels, places])
    if column.role == "numeric":
        return Histogram.of(rows, numbers(records.column(0)))
    return ValueCounts.of(rows, column.name, None)


def _table(value: Any, name: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise BayesError(
            f'--pseudo-counts has {value!r} under "{name}"; expected [column.class] tables of '
            "value = count, or a [label] table of class = count."
        )
    return value


def _count(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < np.inf:
        raise BayesError(
            f'--pseudo-counts has {value!r} under "{name}"; expected a finite count, 0 or more.'
        )
    return value


def _typed(texts: list[str], column: Column) -> pa.Array:
    is_number = column.role == "numeric" and column.kind not in ("date", "timestamp")
    try:
        return pa.array(texts, pa.string()).cast(pa.float64() if is_number else TYPES[column.kind])
    except pa.ArrowException as error:
        raise BayesError(
            f'--pseudo-counts has a value for "{column.name}" that is no {column.kind}: {error}.'
        ) from None
