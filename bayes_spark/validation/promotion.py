"""What a winner must keep of the current version, to take its place."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from bayes_spark.engine.plan import Plan, ask
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Binding
from bayes_spark.features.schema import fold
from bayes_spark.features.values import text
from bayes_spark.metrics.baseline import Baseline
from bayes_spark.metrics.labels import learned_notices
from bayes_spark.model.model import Model
from bayes_spark.options.accepting import Guard


def promotion_faults(current: Model, winner: Model) -> Iterator[tuple[Guard, str]]:
    wins, ours, theirs = f"Version {winner.version} wins, but", current.options, winner.options
    if current.positive in winner.classes and winner.positive != current.positive:
        raise BayesError(
            f"{wins} its positive class is not the current version's, "
            f'"{text(current.positive)}", so other rows would be flagged. Nothing was promoted. '
            f"Train it again with --positive {text(current.positive)}, or use `promote`."
        )
    read = set(map(fold, winner.features))
    if winner.recipe:
        links = winner.recipe.only(winner.derived).links
        read |= {fold(column.name) for link in links for column in (link.key, *link.columns)}
    for name in ours.protected:
        if fold(name) in read:
            yield "protected-column", f'{wins} it uses "{name}", which the current one protects.'
    ways = {fold(name): way for name, way in theirs.monotone.items()}
    for name, way in ours.monotone.items():
        if fold(name) in read and ways.get(fold(name)) != way:
            yield "dropped-constraint", f"{wins} it lacks the current --monotone {name}={way}."
    orders = {fold(name): order for name, order in theirs.ordered.items()}
    for name, order in ours.ordered.items():
        kept = [value for value in orders.get(fold(name), order) if value in order]
        if name in ours.monotone and fold(name) in read and kept != sorted(kept, key=order.index):
            yield "dropped-constraint", f'{wins} its --ordered gives "{name}" another order.'
    if ours.scorecard and not theirs.scorecard:
        yield "dropped-constraint", f"{wins} it is no --scorecard, as the current one is."


def learned_rows(model: Model, binding: Binding, origin: Mapping[str, Any]) -> Plan[list[str]]:
    """A warning if the model has learned some of the rows from this `origin`.

    Without keys, that shows only if they are those of training, or the same table has grown.
    """
    if model.history and binding.fields.keys() >= set(model.options.update_by):
        return (yield from learned_notices(model, binding))
    baseline, trained = Baseline.of(model, model), model.trained_on
    request = baseline.request(model)
    alike = (f for f in request.features if binding.kinds.get(f.column) == model.features[f.column])
    found = yield from ask(replace(request, features=tuple(alike)))
    drifts = [drift.psi for drift in baseline.column_drift(found)]
    are_same = found.rows == model.rows and max(drifts, default=1) < 1e-12
    is_address = not origin["input"].startswith("a ") and origin["input"] == trained.get("input")
    is_as_wide = all(
        origin.get(name) in (None, trained.get(name)) for name in ("where", "partition")
    )
    if not (are_same or (is_address and is_as_wide and found.rows >= model.rows)):
        return []
    source = "these rows" if are_same else "this table"
    return [
        f"Warning: version {model.version} was trained on {source}, "
        "so its figures may be too good. Measure it on later rows."
    ]
