"""The version that new rows are held against, and the guards that stop a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from bayes_spark.engine.keyed import ByColumns, ByKey, Keyed, assignment, members
from bayes_spark.engine.plan import Additive, merged
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError, GuardError
from bayes_spark.explanations.summary import information
from bayes_spark.features.keys import partition_name
from bayes_spark.metrics.drift import ColumnCounts, CountColumns, Drift, column_drift
from bayes_spark.metrics.losses import Losses
from bayes_spark.metrics.scores import ScoreSpread
from bayes_spark.metrics.track_record import TrackRecord, Trial
from bayes_spark.model.model import Model, impossible_rows
from bayes_spark.model.priors import log_priors
from bayes_spark.options.accepting import Guard
from bayes_spark.options.guards import Guards, ScoreGuards
from bayes_spark.scoring.scorer import Scored
from bayes_spark.stats.kernel import softmax

ADVICE = "Nothing was published. Check the input, or relax the guard."
#: A model leans on a column that tells at least this share of what its best column does.
_LEANED_ON = 0.1
#: A column is lost if it is missing or unseen in this share of the rows, and chance cannot say why.
_LOST, _BY_CHANCE = 0.9, 1e-6


@dataclass(frozen=True)
class Seen(Additive):
    """What scoring met in each partition. `impossible` rows fit no class, and got the prior."""

    columns: ByKey[ColumnCounts]
    scores: ByKey[ScoreSpread]
    impossible: int


@dataclass(frozen=True)
class Baseline:
    """`model` holds only the counts of the columns to compare, and cannot score.

    `log_prior` is that of the model that scores, as it was trained. Scores are counted under
    it, so that other priors for one run are not taken for drift.

    `mixes` are the proportions in which the classes may come without any drift: those of the
    training rows, and those of stated priors, since the training rows may be a sample by class.
    """

    model: Model
    scores: ScoreSpread | None
    log_prior: np.ndarray
    mixes: tuple[np.ndarray, ...]
    growing: tuple[str, ...] | None

    @classmethod
    def of(cls, model: Model, fixed: Model, priors: Any = None) -> "Baseline":
        """`fixed` as a baseline for `model`, in a run that may have `priors` of its own."""
        shared = fixed.features.items() & model.features.items()
        if model.features and not shared:
            raise BayesError(
                f"--baseline is version {fixed.version}, which reads none of this model's "
                "columns. Name a version that was trained on the same table."
            )
        names = {name for name, _ in shared}
        margins = tuple(margin for margin in fixed.margins if margin.feature.column in names)
        counts = replace(fixed.for_scoring(), blocks=(), margins=margins, trained_on={})
        record, is_alike = TrackRecord.of(fixed), fixed.classes == model.classes
        stated = [
            own.log_prior - np.array(own.offset or 0.0)
            for own in (fixed, model)
            if isinstance(own.options.priors, Mapping) and own.classes == fixed.classes
        ]
        if is_alike and isinstance(priors, Mapping):
            stated.append(log_priors(priors, model.classes))
        mixes = fixed.class_counts, *map(softmax, stated)
        scores = record.scores if is_alike else None
        return cls(counts, scores, model.log_prior, mixes, record.growing)

    @classmethod
    def for_guards(cls, model: Model, fixed: Model, guards: Guards, priors: Any) -> "Baseline":
        baseline = cls.of(model, fixed, priors)
        is_guarded = isinstance(guards, ScoreGuards) and guards.max_score_drift is not None
        if is_guarded and baseline.scores is None:
            raise BayesError(
                f"--max-score-drift needs the scores that version {fixed.version} gave its own "
                "rows, and it has none for these classes. Update it or train it again, or name "
                "another version with --baseline."
            )
        return baseline

    def request(self, model: Model) -> CountColumns:
        features = (margin.feature for margin in self.model.margins)
        return CountColumns(tuple(f for f in features if f.column in model.features))

    def column_drift(self, found: ColumnCounts) -> list[Drift]:
        return column_drift(self.model, found, self.mixes, self.growing)

    def trial(self, key: Any, model: Model, columns: ColumnCounts, losses: Losses) -> Trial:
        """How `model` did on one partition."""
        most = max(self.column_drift(columns), key=lambda drift: drift.psi, default=None)
        return Trial(
            key,
            model.version,
            columns.rows,
            drift=most.psi if most else None,
            drift_column=most.column if most else None,
            score_drift=self.score_drift(losses.scores),
            **losses.figures(model),
        )

    def score_drift(self, now: ScoreSpread) -> float | None:
        if not (self.scores and now.weights.any()):
            return None
        stated = map(self.scores.under, self.mixes[1:])
        return min(before.drift(now) for before in (self.scores, *stated))

    def count(self, scored: Scored, keys: tuple[str, ...]) -> Seen:
        model, rows, key = scored.model, Rows.of(scored.batch, None, None), ByColumns(keys)
        spreads = {}
        if self.scores:
            posterior = scored.posterior
            if not np.array_equal(model.log_prior, self.log_prior):
                shift = np.nan_to_num(self.log_prior - model.log_prior, nan=0.0)
                posterior = model.posterior(scored.log_joint + shift[:, None])
            for name, among in members(*assignment(rows, key)).items():
                spreads[name] = ScoreSpread.of(posterior.take(among, axis=1))
        columns = Keyed(self.request(model), key).measure(rows)
        return Seen(columns, ByKey(spreads), int(impossible_rows(scored.log_joint).sum()))

    def lost_columns(
        self, seen: Seen, keys: tuple[str, ...], allowed: Sequence[str]
    ) -> Iterator[tuple[Guard, str]]:
        """Those that the model leans on, and that nearly all rows lack, or those of a partition."""
        parts = seen.columns.parts
        whole, model = merged(parts.values()), self.model
        margins = [m for m in model.margins if m.feature.column in whole.columns]
        told = [information(model, margin.counts) for margin in margins]
        for margin, own in zip(margins, told, strict=True):
            name, totals = margin.feature.column, margin.counts.sum(axis=0)
            if own <= _LEANED_ON * max(told) or name in allowed:
                continue
            # Values that training saw once show how often a new one comes (Good, 1953).
            once = totals[1:][totals[1:] <= totals.sum() / max(model.rows, 1) * 1.001].sum()
            usual = min((max(margin.missing, totals[0]) + once) / totals.sum(), 1)
            moves_on = name in (model.options.time_column, *model.options.update_by)
            for key, part in (((), whole), *parts.items()):
                counts = part.columns[name]
                lost = counts[: 1 if moves_on else 2].sum() / (counts.sum() or 1.0)
                is_rare = max(usual, 0.05) ** (part.rows * lost) < _BY_CHANCE
                # A partition, such as a region, may be the very one that lacked it in training.
                if lost >= _LOST and is_rare and part.rows > 2 * usual * whole.rows:
                    rows = partition_name(dict(zip(keys, key, strict=False))) or "the input"
                    yield (
                        "lost-column",
                        f'The model leans on "{name}", which is missing or unseen in {lost:.0%} of '
                        f"the rows of {rows}, and was in {usual:.0%} in training.",
                    )
                    break

    def check(
        self, seen: Seen | None, guards: ScoreGuards, keys: tuple[str, ...] = ()
    ) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        """The summary of a scoring run, and each partition's by name. Raises if a guard trips."""
        if seen is None:
            check_guards(guards, 0, [])
            return {}, {}

        def summary(parts: Sequence[Any]) -> dict[str, Any]:
            columns = merged(seen.columns.parts[key] for key in parts)
            scores = self.scores and merged(seen.scores.parts[key] for key in parts)
            return {
                "rows": columns.rows,
                "drift": [asdict(drift) for drift in self.column_drift(columns)],
                "score_drift": self.score_drift(scores) if scores else None,
                "baseline_version": self.model.version,
            }

        whole, limit, faults = summary(list(seen.columns.parts)), guards.max_score_drift, []
        if limit is not None and (moved := whole["score_drift"]) > limit:
            faults = [
                f"The scores have drifted by {moved:.3f}, and --max-score-drift is {limit:g}."
            ]
        check_guards(guards, whole["rows"], [Drift(**drift) for drift in whole["drift"]], faults)
        return whole | {"impossible_rows": seen.impossible}, {
            partition_name(dict(zip(keys, key, strict=True))): summary([key])
            for key in seen.columns.parts
        }


def check_guards(
    guards: Guards, rows: int, drifts: Sequence[Drift], others: Sequence[str] = ()
) -> None:
    faults = list(others)
    if guards.min_rows is not None and rows < guards.min_rows:
        faults.append(f"There are {rows:,} rows, and --min-rows is {guards.min_rows:,}.")
    for drift in drifts:
        if guards.max_unseen is not None and drift.unseen > guards.max_unseen:
            faults.append(
                f'Column "{drift.column}" has an unseen value in {drift.unseen:.2%} of the rows, '
                f"and --max-unseen is {guards.max_unseen:g}."
            )
        if guards.max_drift is not None and drift.psi > guards.max_drift and drift.beyond_chance:
            faults.append(
                f'Column "{drift.column}" has drifted by {drift.psi:.3f}, '
                f"and --max-drift is {guards.max_drift:g}."
            )
        rise = round(drift.missing - drift.missing_before, 12)
        if guards.max_missing is not None and rise > guards.max_missing:
            faults.append(
                f'Column "{drift.column}" is missing in {drift.missing:.2%} of the rows, up from '
                f"{drift.missing_before:.2%}, and --max-missing allows a rise of "
                f"{guards.max_missing:g}."
            )
    if faults:
        raise GuardError("\n".join([*faults, ADVICE]))
