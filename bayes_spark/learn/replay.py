"""The part of the migration from format 1 that needs a learner: the statistics of `auto`.

They were counts and a sample of rows, and are now sums by cell. Before the first update each
partition is replayed as rows, which the learner takes as in training. The model keeps its tables,
and each partition its exact profile. No sample is left.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Request, merged
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.encoding import Bins, Categories, Feature
from bayes_spark.features.schema import Schema
from bayes_spark.features.values import TYPES
from bayes_spark.learn.partitions import FINGERPRINT
from bayes_spark.learn.registry import learner
from bayes_spark.learn.smoothing import normalised, smoothing_for
from bayes_spark.learn.task import Kept, Task
from bayes_spark.learn.update import needed_columns
from bayes_spark.model.blocks.weighted import WeightedBlock
from bayes_spark.model.history import Partition
from bayes_spark.model.model import Model
from bayes_spark.stats.fingerprint import Fingerprint
from bayes_spark.stats.narrowing import narrowed
from bayes_spark.stats.profile import Profile, ProfileColumns

#: Partitions with no sample are drawn as so many rows in all, and each within these bounds.
_DRAWN_ROWS, _LEAST_DRAWN, _DRAWN_A_ROW = 2**16, 64, 16
#: With more classes, a row joins those that it makes less likely only now and then.
_FEW_CLASSES = 4
#: Where rows repeat more than this, all classes are cut to the same hashes, down to so many rows.
_REPEATS, _RARE_ROWS = 1.5, 200
#: What a row of the rarest class is taken to have said of the weight of a side column.
_SIDE_CURVATURE = 0.5


def replayed(model: Model) -> Model:
    """The model with the statistics that an update needs. Most have them already."""
    old = model.settled.choices.structure if model.settled else ()
    if model.options.classifier != "auto" or not isinstance(old, dict | None):
        return model
    assert model.settled
    stored = {}
    for part in model.history:
        with suppress(BayesError):  # The update may replace or drop a damaged one.
            stored[part.key] = part.statistics()
    if not any(own["profile"].rows for own in stored.values()):
        stored = {part.key: part.statistics() for part in model.history}
    units = np.array([(old or {}).get("units", {}).get(value, 1.0) for value in model.classes])
    made = {key: _rows(model, key, own, units) for key, own in stored.items()}
    observed = np.sum([own for _, own in made.values()], axis=0)
    choices, sums = _learned(model, {key: own for key, (own, _) in made.items()}, observed, units)

    def rewritten(part: Partition) -> Partition:
        own = stored[part.key]
        own = {name: own[name] for name in own if name not in ("families", "products", "sample")}
        own |= narrowed({name: parts[part.key] for name, parts in sums.items()})
        own["cells"] = _with_side_weights(own["cells"], model, choices.structure.offers)
        return Partition.of(part.key, part.rows, own | {FINGERPRINT: Fingerprint(0)})

    history = tuple(rewritten(part) if part.key in stored else part for part in model.history)
    settled = replace(model.settled, choices=model.settled.choices | choices)
    return replace(model, settled=settled, history=history).sealed()


def _learned(
    model: Model, rows: Mapping[Any, Rows], observed: np.ndarray, units: np.ndarray
) -> tuple[Any, Any]:
    """The learner's choices, and what it keeps of each partition, by name."""
    from bayes_spark.stats.coded import Draw

    kept: dict[str, dict[Any, Any]] = {}

    def answer(request: Request[Any]) -> Any:
        parts = {key: request.answer(own) for key, own in rows.items()}
        if isinstance(request, Kept):
            kept[request.name] = parts
            return merged(map(request.request.adopt, parts.values()))
        found = merged(parts.values())
        if isinstance(request, Draw):  # The search must not take one row for all it stands for.
            coded, hashes = found.whole
            shares = np.minimum(observed * units / found.totals.clip(1e-300), 1)
            weights = coded.weights * shares[coded.labels]
            coded = replace(coded, weights=weights, copies=weights / units[coded.labels])
            found = replace(found, parts=((coded, hashes),))
        return found

    assert model.settled
    settled = replace(model.settled, choices=replace(model.settled.choices, structure=None))
    every = [margin.feature for margin in model.margins]
    names = [tuple(f.column for f in every if isinstance(f, kind)) for kind in (Categories, Bins)]
    profile = answer(ProfileColumns(names[0], names[1])).for_classes(model.classes)
    profile = replace(profile, rows=min(profile.rows, model.rows))
    profile = settled.knowledge.added_to(profile) if settled.knowledge else profile
    features = tuple(f for f in every if f.column in settled.features)
    sides = tuple(block.block for block in model.blocks if isinstance(block, WeightedBlock))
    smoothing, positive = smoothing_for(model.options), model.positive_index()
    task = Task(model.options, settled, profile, features, smoothing, positive, sides)
    plan, answers = learner("auto").learn(task), None
    try:
        while True:
            answers = list(map(answer, plan.send(answers)))  # type: ignore[arg-type]
    except StopIteration as stop:
        return stop.value.choices, kept


def _rows(
    model: Model, key: Any, stored: Mapping[str, Any], units: np.ndarray
) -> tuple[Rows, np.ndarray]:
    """A partition's sample, or else rows of its margins that the model labels; and how many
    observations of each class they are. A class's weights are in proportion to its count."""
    profile, sample = stored["profile"].for_classes(model.classes), stored.get("sample")
    rng, counts = np.random.default_rng(int(profile.class_counts.sum())), profile.class_counts
    given = {}
    if sample and profile.rows:
        kept = np.arange(len(sample.labels))
        if sample.copies.mean() > _REPEATS:
            # A common row that is in one class's sample and not another's would pass for evidence.
            is_early = kept - np.searchsorted(sample.labels, sample.labels) < _RARE_ROWS
            kept = kept[is_early | (sample.hashes / 2.0**64 <= sample.reach.min())]
        labels, weights = sample.rows(model.classes).labels[kept], sample.weights[kept]
        given = {name: sample.table[name].take(kept) for name in sample.table.column_names}
        observed = np.bincount(labels, weights, len(counts)) / units
    else:
        size = max(_DRAWN_ROWS * profile.rows // model.rows, _LEAST_DRAWN)
        labels = _drawn(rng, np.tile(counts, (min(size, _DRAWN_A_ROW * profile.rows), 1)))
    kinds = needed_columns(model)
    columns = {name: pa.nulls(len(labels), TYPES.get(kind)) for name, kind in kinds.items()}
    for name, value in zip(model.options.update_by, key, strict=True):
        columns[name] = pa.repeat(pa.scalar(value, columns[name].type), len(labels))
    for feature in (margin.feature for margin in model.margins):
        if feature.column not in (*given, *model.options.update_by):
            columns[feature.column] = _values(rng, feature, profile, labels)
    table = pa.table(columns | given)
    records = pa.record_batch([column.combine_chunks() for column in table.columns], table.schema)
    batch = Batch(records, Binding.of(Schema(table.schema), kinds))
    if not given:
        # A row stands in each class by its chance, which adds no noise as drawing a label would.
        chances = model.posterior(model.log_joint(batch)) * (counts > 0)[:, None]
        least = (len(counts) > _FEW_CLASSES) * normalised(counts + 1e-12)[:, None] / 4
        labels, places = np.nonzero(chances > rng.random(chances.shape) * least)
        weights = np.maximum(chances, least)[labels, places]
        observed = counts / units * min(len(batch) / max(profile.rows, 1), 1)
        batch = batch.take(places)
    held = np.bincount(labels, weights, len(counts))
    weights = weights * counts[labels] / held[labels] * _trust(observed, counts / units)
    return Rows(batch, model.classes, labels, weights).take(np.arange(len(labels))), observed


def _trust(observed: np.ndarray, counts: np.ndarray) -> float:
    """The largest share of the `counts` that tells no two classes apart better than the `observed`
    rows do. The variance of log odds is 1/a + 1/b."""
    real, seen = 1 / counts[observed > 0], 1 / observed[observed > 0]
    ratios = np.add.outer(real, real) / np.add.outer(seen, seen)
    return float(ratios.min(initial=1, where=~np.eye(len(real), dtype=bool) | (len(real) == 1)))


def _drawn(rng: np.random.Generator, weights: np.ndarray) -> np.ndarray:
    """An index for each row of `weights`, (rows, choices)."""
    sums = weights.cumsum(axis=1)
    return (sums > rng.random((len(sums), 1)) * sums[:, -1:]).argmax(axis=1)


def _values(
    rng: np.random.Generator, feature: Feature, profile: Profile, labels: np.ndarray
) -> pa.Array:
    """A column drawn from each row's class. A number is anywhere in its bin."""
    column, places = profile.columns[feature.column], np.zeros(len(labels), np.intp)
    counts = np.column_stack([column.counts, column.missing + 1e-12])
    for label in np.unique(labels):
        own = labels == label
        places[own] = rng.choice(counts.shape[1], own.sum(), p=normalised(counts[label]))
    is_missing = places == counts.shape[1] - 1
    if not isinstance(feature, Bins):
        return column.values.take(pa.array(places, mask=is_missing))
    cuts = np.array(feature.cuts or [0.0])
    widths = np.diff(cuts) if cuts[1:].size else np.abs(cuts).clip(1)
    edges = np.concatenate([cuts[:1] - 2 * widths[0], cuts, cuts[-1:] + 2 * widths[-1]])
    edges = edges if feature.kind == "float" else np.ceil(edges)
    bins = np.searchsorted(cuts, np.append(column.values, 0), "right")[places]
    values = pa.array(rng.uniform(edges[bins], edges[bins + 1]), mask=is_missing)
    if feature.kind == "float":
        return values
    whole = np.floor(values.fill_null(0).to_numpy()) * (10**6 if feature.kind == "timestamp" else 1)
    whole = whole.astype(np.int32 if feature.kind == "date" else np.int64)
    return pa.array(whole, mask=is_missing).cast(TYPES[feature.kind])


def _with_side_weights(cells: Any, model: Model, offers: tuple[str, ...]) -> Any:
    """No sample had text, sequence or Gaussian columns, so the sums are given their weights."""
    from bayes_spark.learn.auto.design import OFFERS

    sums = cells.sums.copy()
    for block in (block for block in model.blocks if isinstance(block, WeightedBlock)):
        for name in block.columns:
            if (term := (OFFERS + offers.index(name),)) in cells.terms:
                own = cells.places == cells.terms.index(term)
                rows = cells.counts[:, own].min(axis=0) / sums.shape[1]
                sums[1][:, own], sums[2][:, own] = (
                    _SIDE_CURVATURE * rows,
                    block.weights.get(name, 1),
                )
    return replace(cells, sums=sums)
