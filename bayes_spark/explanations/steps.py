"""One row's whole way from the prior to the posterior."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.explanations.reasons import contrast, weigh
from bayes_spark.explanations.wording import Wording, as_written
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.encoding import MISSING, Categories
from bayes_spark.features.schema import ORDERED
from bayes_spark.model.model import Model, impossible_rows
from bayes_spark.scoring.scorer import Scored

_BAR = 12


@dataclass(frozen=True)
class Step:
    """`note` is the exact number behind a range, or says that a value was unseen in training."""

    feature: str
    value: str
    evidence: float
    note: str = ""


@dataclass(frozen=True, repr=False)
class Explanation:
    """`prior` and the evidence of `steps` add up to `log_odds`, ln P(favoured) / P(against).

    A row that is `impossible` under every class keeps the prior, and its steps add up to nothing.
    """

    model_version: str
    prediction: Any
    probabilities: dict[str, float]
    favoured: str
    against: str
    prior: float
    steps: tuple[Step, ...]
    log_odds: float
    impossible: bool

    def __repr__(self) -> str:
        return "\n".join([*self._heading(), "", *_aligned(self._waterfall())])

    def _heading(self) -> list[str]:
        ranked = sorted(self.probabilities.items(), key=lambda item: -item[1])
        shown = ", ".join(f"{name} {_percent(probability)}" for name, probability in ranked[:5])
        lines = [
            f"Model {self.model_version} predicts {ranked[0][0]}: {shown}",
            f'Evidence for "{self.favoured}" against "{self.against}", in natural log odds',
        ]
        if len(ranked) > 2:
            lines.append("The last column is the chance of the first, if it is one of these two.")
        if self.impossible:
            lines.append("Every class finds this row impossible, so it gets the prior.")
        return lines

    def _waterfall(self) -> list[list[str]]:
        sizes = [abs(step.evidence) for step in self.steps if np.isfinite(step.evidence)]
        unit = max(sizes, default=0) or 1
        total = self.prior
        rows = [["Column", "Value", "Evidence", "", "Log odds", "Chance"]]
        rows.append(["Prior", "", "", "", *_standing(total)])
        for step in self.steps:
            total += 0 if self.impossible else step.evidence
            value = _printable(step.value, 46) + (f" ({step.note})" if step.note else "")
            weight = [f"{step.evidence:+.3f}", _bar(step.evidence / unit)]
            rows.append([_printable(step.feature, 100), value, *weight, *_standing(total)])
        return [*rows, ["Posterior", "", "", "", *_standing(self.log_odds)]]


def explain_rows(
    model: Model, binding: Binding, positive: int | None, batches: Iterable[pa.RecordBatch]
) -> list[Explanation]:
    """Explains each row in turn, so it is for a few rows only."""
    rows = (records[i : i + 1] for records in batches for i in range(len(records)))
    return [_explain_row(model, Batch(row, binding), positive) for row in rows]


def _explain_row(model: Model, row: Batch, positive: int | None) -> Explanation:
    """The steps are in order of size, whichever class they favour."""
    ((_, terms, scored),), wording = Scored(model, row).parts(), Wording.of(model)
    favoured, against = contrast(scored, positive)
    names, evidence = weigh(model, terms, favoured, against)
    steps = []
    for name, weight in zip(names, evidence[:, 0].tolist(), strict=True):
        # A text is named by the words that push the way that it does.
        sides = (favoured, against) if weight >= 0 else (against, favoured)
        value = wording.values(name, row, *sides)[0].as_py()
        steps.append(Step(name, value, weight, _note(model, name, row, value)))
    (ours,), (theirs,) = favoured, against
    impossible = bool(impossible_rows(scored.log_joint)[0])
    final = model.log_prior if impossible else scored.log_joint[:, 0]
    return Explanation(
        model_version=model.version,
        prediction=model.labels[scored.posterior.argmax()].as_py(),
        probabilities=dict(zip(model.class_names, scored.posterior[:, 0].tolist(), strict=True)),
        favoured=model.class_names[ours],
        against=model.class_names[theirs],
        prior=float(model.log_prior[ours] - model.log_prior[theirs]),
        steps=tuple(sorted(steps, key=lambda step: -abs(step.evidence))),
        log_odds=float(final[ours] - final[theirs]),
        impossible=impossible,
    )


def _note(model: Model, column: str, row: Batch, value: str) -> str:
    written = as_written(column, row)[0].as_py()
    feature = next((m.feature for m in model.margins if m.feature.column == column), None)
    if isinstance(feature, Categories):
        return "unseen" if written != MISSING and not row.codes(feature)[0] else ""
    if model.features.get(column) in ("float", "decimal") and written not in (value, MISSING):
        return f"{float(written):.8g}"
    return written if model.features.get(column) in ORDERED and written != value else ""


def _standing(log_odds: float) -> list[str]:
    return [f"{log_odds:+.3f}", _percent(np.exp(-np.logaddexp(0, -log_odds)))]


def _percent(probability: float) -> str:
    if 0 < min(probability, 1 - probability) < 0.0005:
        return "<0.1%" if probability < 0.5 else ">99.9%"
    return f"{probability:.1%}"


def _bar(share: float) -> str:
    blocks = "█" * round(min(abs(share), 1) * _BAR)
    return f"{blocks if share < 0 else '':>{_BAR}}│{blocks if share > 0 else '':<{_BAR}}"


def _printable(value: str, most: int) -> str:
    """On one line, with nothing that a terminal would act on."""
    value = "".join(c if c.isprintable() else repr(c)[1:-1] for c in value)
    return value if len(value) <= most else value[: most - 1] + "…"


def _aligned(rows: list[list[str]]) -> list[str]:
    """Two columns of words, then numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if i < 2 else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
