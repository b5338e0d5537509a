"""Reasons: the columns whose terms most favour one class over another."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError, listed
from bayes_spark.explanations.codes import ReasonCodes
from bayes_spark.explanations.wording import Wording
from bayes_spark.features.batch import Batch
from bayes_spark.model.model import Model
from bayes_spark.scoring.decisions import Costs
from bayes_spark.scoring.scorer import Scored

_MEMBERS = [
    ("feature", pa.string()),
    ("value", pa.string()),
    ("evidence", pa.float64()),
    ("own_value", pa.string()),
]
#: Less evidence than this is rounding, and no reason.
LEAST_EVIDENCE = 1e-9
_HUGE = 1e300
#: Reasons to give where codes come without a count: the most that a lender's letter usually has.
_IN_A_LETTER = 4


@dataclass(frozen=True)
class Reasons:
    """The `reasons` column. `positive` is a class index; without it, reasons are for each row's
    decision under `costs`, or else for its prediction."""

    count: int
    positive: int | None
    wording: Wording
    costs: Costs | None = None
    codes: ReasonCodes | None = None

    columns = ()

    @classmethod
    def of(
        cls,
        model: Model,
        count: int | None,
        positive: Any,
        costs: Costs | None = None,
        codes: Mapping[Any, Any] | None = None,
    ) -> "Reasons":
        index = explained_class(model, positive, bool(costs))
        coded = None if codes is None else ReasonCodes.of(codes, model)
        return cls(count or _IN_A_LETTER, index, Wording.of(model), costs, coded)

    @property
    def fields(self) -> Sequence[pa.Field]:
        members = [*_MEMBERS, *(self.codes.fields if self.codes else ())]
        return [pa.field("reasons", pa.list_(pa.struct(members)))]

    def notices(self, model: Model) -> Iterator[str]:
        """Where a letter might quote reasons for the wrong class, or a column without a code."""
        if len(model.classes) == 2 and (own := model.positive_index()) is not None:
            sought, other = model.class_names[own], model.class_names[1 - own]
            advice = f'For reasons for "{sought}" on every row, give --positive {sought}.'
            if self.positive is None and not self.costs:
                yield (
                    f'Reasons favour the prediction, so a row with a 40% chance of "{sought}" gets '
                    f'reasons for "{other}", even if you decline or flag it. {advice}'
                )
            elif self.positive == 1 - own:
                yield f'Every row gets reasons for "{other}", even one that you decline. {advice}'
        if self.codes and (bare := [c for c in model.features if c not in self.codes.codes]):
            yield f"These columns have no reason code: {listed(bare, 10)}."

    def arrays(self, scored: Scored) -> Sequence[pa.Array]:
        model, sides, places, weights = scored.model, [], [], []
        for _, terms, part in scored.parts():
            sides.append(contrast(part, self.positive, self.costs))
            names, evidence = weigh(model, terms, *sides[-1])
            names = [name for name in names if name in model.features]
            evidence = evidence[: len(names)]
            if self.codes:
                strongest, evidence = self.codes.pooled(names, evidence)
            best = _leaders(evidence, self.count)
            cells = best.astype(np.intp) * len(part.batch) + np.arange(len(part.batch))
            places.append((strongest.take(cells) if self.codes else best).T)
            weights.append(evidence.take(cells).T)
        speaks = (evidence := np.concatenate(weights)) > LEAST_EVIDENCE
        chosen, rows = np.concatenate(places)[speaks], speaks.nonzero()[0]
        values, own_values = self._values(names, chosen, rows, scored.batch, np.hstack(sides))
        members = [
            pa.array(names, pa.string()).take(chosen),
            values,
            pa.array(evidence[speaks]),
            own_values,
            *(own.take(chosen) for own in (self.codes.arrays(names) if self.codes else ())),
        ]
        offsets = np.append(0, speaks.sum(axis=1).cumsum()).astype(np.int32)
        reasons = pa.StructArray.from_arrays(members, fields=list(self.fields[0].type.value_type))
        return [pa.ListArray.from_arrays(offsets, reasons)]

    def _values(
        self,
        names: Sequence[str],
        chosen: np.ndarray,
        rows: np.ndarray,
        batch: Batch,
        sides: np.ndarray,
    ) -> list[pa.Array]:
        """Each reason's value in words and as written. A column words only its own rows."""
        order = np.argsort(chosen, kind="stable")
        ends = np.cumsum(np.bincount(chosen, minlength=len(names)))
        words, written = [pa.array([], pa.string())], [pa.array([], pa.string())]
        for name, among in zip(names, np.split(rows[order], ends), strict=False):
            if len(among):
                own = batch.take(among)
                words.append(self.wording.values(name, own, *sides[:, among]))
                written.append(self.wording.own_values(name, own))
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        return [pa.concat_arrays(parts).take(back) for parts in (words, written)]


def explained_class(model: Model, named: Any, has_costs: bool = False) -> int | None:
    """The class that this run or training named. Without one, each row has its own."""
    if model.options.label is None:
        raise BayesError(
            "Evidence favours one class over another, and this model was trained without a label. "
            "Train with --label, or score with --density."
        )
    if named is None and (has_costs or model.options.positive is None):
        return None
    return model.positive_index(named)


def contrast(
    scored: Scored, positive: int | None, costs: Costs | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the class to explain and the most probable of the others."""
    size = len(scored.batch)
    if positive is not None:
        favoured = np.full(size, positive)
    else:
        favoured = _deciding_class(scored, costs) if costs else scored.posterior.argmax(axis=0)
    if len(scored.posterior) == 2:
        return favoured, 1 - favoured
    # Logs still rank the classes whose probabilities have underflowed.
    rivals = np.maximum(scored.log_joint, -_HUGE)
    rivals[favoured, np.arange(size)] = -np.inf
    return favoured, rivals.argmax(axis=0)


def _deciding_class(scored: Scored, costs: Costs) -> np.ndarray:
    """For each row, the class on account of which its action saves most over the alternative.

    The alternative is the action that is best for the commonest class: a review is explained
    against an approval, and not against a refusal. That action's own is the runner-up.
    """
    posterior, batch = scored.posterior, scored.batch
    taken, runner_up = np.argsort(costs.expected(posterior, batch), axis=0, kind="stable")[:2]
    commonest = np.full(len(batch), scored.model.class_counts.argmax())
    usual = costs.incurred(commonest, batch).argmin(axis=0)
    other = np.where(taken == usual, runner_up, usual)
    savings = (costs.fixed[other] - costs.fixed[taken]).T
    for column, rates in costs.rates.items():
        savings = savings + (rates[other] - rates[taken]).T * batch.numbers(column)
    savings = savings * posterior
    # A row whose costs are unknown, or the same either way, has only its prediction to explain.
    return np.where(savings.max(axis=0) > 0, savings.argmax(axis=0), posterior.argmax(axis=0))


def weigh(
    model: Model, terms: Iterable[tuple[str, np.ndarray]], favoured: np.ndarray, against: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """The terms' names, columns first, and their weights of evidence: (names, rows).

    A term that rules out both classes favours neither.
    """
    size = len(favoured)
    ours, theirs = (classes * size + np.arange(size) for classes in (favoured, against))
    totals: dict[str, np.ndarray] = {}
    for name, term in terms:
        with np.errstate(invalid="ignore"):
            weights = term.take(ours, mode="clip")
            weights -= term.take(theirs, mode="clip")
            totals[name] = totals[name] + weights if name in totals else weights
    names = [name for name in model.features if name in totals]
    names += [name for name in totals if name not in model.features]
    evidence = np.array([totals[name] for name in names], np.float64).reshape(len(names), size)
    evidence[np.isnan(evidence)] = 0
    return names, evidence


def _leaders(evidence: np.ndarray, count: int) -> np.ndarray:
    """The strongest terms, in order: (count, rows)."""
    columns, size = evidence.shape
    best = np.empty((min(count, columns), size), np.min_scalar_type(columns))
    # Each weight carries its column in its lowest bits, since `max` is far quicker than `argmax`.
    mask = (1 << columns.bit_length()) - 1
    keys = np.clip(evidence, -_HUGE, _HUGE)
    bits, rows = keys.view(np.int64), np.arange(size)
    bits &= ~mask
    bits |= mask - np.arange(columns)[:, None]
    for rank in range(len(best)):
        best[rank] = leader = mask - (keys.max(axis=0).view(np.int64) & mask)
        keys.ravel()[leader * size + rows] = -np.inf
    return best
