"""The model in plain sentences: how it was trained, and its model card."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timezone
from typing import Any

from bayes_spark.errors import listed
from bayes_spark.explanations.wording import finest_bins
from bayes_spark.features.clock import Clock
from bayes_spark.features.keys import partition_name
from bayes_spark.features.values import text
from bayes_spark.model.model import Model
from bayes_spark.options.declare import flag
from bayes_spark.validation.contest import Contest

#: What the page says of `trained_on`, and under which heading.
_RUN = {
    "input": "Input",
    "format": "Format",
    "snapshot": "Snapshot",
    "partition": "Partition",
    "where": "Filter",
    "training_where": "Filter in training",
    "rejected_rows": "Rows rejected",
    "passes": "Passes over the input",
    "parent": "Updated from version",
    "added": "Partitions added",
    "replaced": "Partitions replaced",
    "dropped": "Partitions dropped",
    "too_old": "Partitions too old",
}
_CONSTRAINTS = (
    "scorecard",
    "protected",
    "monotone",
    "ordered",
    "cuts",
    "structure",
    "order",
    "max_parents",
)
#: Fewer training rows than this say little about a class.
_FEW_ROWS = 100
_SOME_SHIFT, _LARGE_SHIFT = 0.1, 0.25


@dataclass(frozen=True)
class Occasion:
    """What a report is told beside the model: the owner's `texts`, the `priors` that it is under,
    when the version was `stored`, and its `contest` with the incumbent."""

    texts: Mapping[str, str]
    priors: Any = None
    stored: str | None = None
    contest: Contest | None = None


def training_facts(model: Model) -> dict[str, str]:
    """The run that made this version: training, or the last update."""
    run = model.trained_on
    facts = {heading: _plain(run[key]) for key, heading in _RUN.items() if run.get(key)}
    if "parent" in run:
        facts["Rows in this update"] = f"{run.get('rows', 0):,}"
    unlabelled = f", and {model.unlabelled:,} with no label" if model.unlabelled else ""
    return facts | {"Rows in the model": f"{model.rows:,}{unlabelled}"}


def model_card(
    model: Model,
    measured: Mapping[str, Any] | None,
    record: Sequence[Mapping[str, Any]],
    occasion: Occasion,
) -> dict[str, Any]:
    """Under each heading, named facts or a list of sentences. `record` is the monitor's table."""
    unmeasured = ["Not measured. Make the report with --input and later rows that have labels."]
    texts = {key[:1].upper() + key[1:].replace("_", " "): v for key, v in occasion.texts.items()}
    sections = {
        "From the owner": texts,
        "Data and period": _data(model) | _dates(model, occasion.stored),
        "Columns": _columns(model),
        "Options and constraints": _options(model),
        "Performance": _performance(measured) if measured else unmeasured,
        "Against the incumbent": occasion.contest and [*_contest(occasion.contest, model)],
        "Adverse impact": measured and measured["impact"],
        "Stability": [*(_stability(measured) if measured else ()), *_over_time(record)]
        or unmeasured,
        "Limits": [*_limits(model, occasion.priors), *(notice.text for notice in model.noted)],
    }
    return {heading: listed for heading, listed in sections.items() if listed}


def _data(model: Model) -> dict[str, str]:
    shares = model.class_counts / model.class_counts.sum()
    classes = [f"{name} {p:.1%}" for name, p in zip(model.class_names, shares, strict=True)]
    facts = {"Version": model.version}
    if model.options.label is not None:
        facts["Predicts"] = (
            f"{model.options.label}, whose classes in training were {listed(classes, 30)}"
        )
    if model.positive is not None:
        facts["Positive class"] = text(model.positive)
    source = model.trained_on.get("input", "an input that is not recorded")
    updated = "parent" in model.trained_on
    facts["Data"] = f"{model.rows:,} rows{', the latest from' if updated else ' of'} {source}"
    keys = [
        partition_name(dict(zip(model.options.update_by, p.key, strict=True)))
        for p in model.history
    ]
    if keys:
        span = f"{len(keys):,} partitions, from {keys[0]} to {keys[-1]}"
        facts["Period"] = span if len(keys) > 1 else keys[0]
    else:
        chosen = [_plain(x) for key in ("partition", "where") if (x := model.trained_on.get(key))]
        facts["Period"] = " and ".join(chosen) or "Not recorded: the model keeps no partitions."
    return facts


def _dates(model: Model, stored: str | None) -> dict[str, str]:
    facts, lineage = {}, model.lineage
    clock = next((Clock.of(c) for c in model.columns if c.name == model.options.time_column), None)
    if clock and lineage.ripe_until is not None:
        facts["Rows learned up to"] = clock.in_words(lineage.ripe_until)
    if stored:
        facts["Version stored"] = f"{datetime.fromisoformat(stored):%Y-%m-%d %H:%M} UTC"
    return facts | {"Report made": f"{datetime.now(timezone.utc):%Y-%m-%d}"}


def _columns(model: Model) -> dict[str, str]:
    left_out = [f"{c.name} ({c.note})" for c in model.columns if c.role == "left out"]
    lists = {"Read": list(model.features), "Left out": left_out}
    return {name: listed(names, 200) or "None" for name, names in lists.items()}


def _contest(contest: Contest, model: Model) -> Iterator[str]:
    def named(version: str) -> str:
        return "this model" if version == model.version else version

    verdict = (
        f"The winner is {named(contest.winner)}" if contest.winner else "None wins beyond noise"
    )
    yield f"{verdict}, on {contest.rows:,} rows."
    for one in contest.standings:
        area = "" if one.auc is None else f", and the ROC AUC {one.auc:.3f}"
        yield f"The log loss of {named(one.version)} is {one.log_loss:.4f}{area}."
    for gap in (d for d in contest.differences if d.metric == "log_loss" and d.low is not None):
        yield (
            f"That of {named(gap.version)} less that of {named(gap.against)} is "
            f"{gap.difference:+.4f} ({contest.confidence:.0%} interval {gap.low:+.4f} to "
            f"{gap.high:+.4f})."
        )
    for swap in contest.swaps:
        flags, clears = (
            f"{rows:,.0f} rows" + (f" ({rate:.1%} “{contest.positive}”)" if rows else "")
            for rows, rate in (
                (swap.newly_flagged, swap.newly_flagged_rate),
                (swap.newly_cleared, swap.newly_cleared_rate),
            )
        )
        rival = named(swap.version)
        yield f"Beside {swap.against}, {rival} newly flags {flags} and clears {clears}."


def _options(model: Model) -> dict[str, str]:
    options, given = model.options, {}
    for name in (declared.name for declared in fields(options)):
        value = getattr(options, name)
        if value != getattr(type(options)(), name) and name not in ("label", "classifier"):
            is_file = name in ("network", "pseudo_counts")
            said = "(a file)" if is_file else "" if value is True else _plain(value)
            given[name] = f"{flag(name)} {said}".strip()
    constraints = [given.pop(name) for name in _CONSTRAINTS if name in given]
    return {
        "Classifier": options.classifier,
        "Options": "; ".join(given.values()) or "The defaults",
        "Constraints": "; ".join(constraints) or "None. A column's effect may rise and fall.",
    }


def _performance(measured: Mapping[str, Any]) -> dict[str, str]:
    facts = {"Measured": measured["about"]}
    for name, figure in measured["figures"].items():
        interval, baseline = measured["intervals"].get(name), measured["baseline"].get(name)
        facts[name] = figure + (f" (95% interval {interval})" if interval else "")
        facts[name] += f", against {baseline} with the prior alone" if baseline else ""
    return facts | measured["calibration"] | measured["flagged"]


def _stability(measured: Mapping[str, Any]) -> list[str]:
    drift = measured["drift"]
    kinds = {
        "A large shift from training": [c for c in drift if c.psi > _LARGE_SHIFT],
        "Some shift from training": [c for c in drift if _SOME_SHIFT < c.psi <= _LARGE_SHIFT],
    }
    said = [
        f"{kind}, by stability index: {listed([f'{c.column} {c.psi:.2f}' for c in found], 10)}."
        for kind, found in kinds.items()
        if found
    ] or [f"No column has a stability index above {_SOME_SHIFT}."]
    if unseen := [f"{c.column} {c.unseen:.1%}" for c in drift if c.unseen >= 0.01]:
        said.append(f"Rows with a value that training never saw: {listed(unseen, 10)}.")
    return [*said, *filter(None, [measured["label_drift"]])]


def _over_time(record: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if tests := [row for row in record if row["log_loss"] is not None]:
        worst, latest = max(tests, key=lambda row: row["log_loss"]), tests[-1]
        yield (
            f"Partitions tested before they were learned: {len(tests):,}. Log loss was "
            f"{latest['log_loss']:.3f} on the latest, {latest['partition']}, and at most "
            f"{worst['log_loss']:.3f}, on {worst['partition']}."
        )
    if refused := [row["partition"] for row in record if row["status"] == "refused"]:
        yield f"A guard refused the updates with {listed(refused, 10)}."


def _limits(model: Model, priors: Any) -> Iterator[str]:
    options = model.options
    if options.label is not None:
        yield "Evidence says what goes with a class in the training rows, and not what causes it."
        if priors is not None:
            yield (
                f"Probabilities in this report are for the priors {_plain(priors)}. The model "
                "itself gives them only when it is scored with the same --priors."
            )
        elif options.priors is not None:
            yield f"Probabilities are for the stated priors, {_plain(options.priors)}."
        else:
            yield "Probabilities assume that the classes stay as common as they were in training."
        if options.classifier != "auto" and not options.calibrate:
            yield "The model is not calibrated, so columns that go together may make it too sure."
        counts = zip(model.class_names, model.class_counts, strict=True)
        if not options.weight and (rare := [name for name, n in counts if n < _FEW_ROWS]):
            yield f"These classes had under {_FEW_ROWS} training rows: {listed(rare, 10)}."
    if finest_bins(model):
        yield "Numbers are cut into ranges, so a trend does not continue past the outer cuts."
    yield "A value that training never saw gives no evidence of its own."


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{text(key)}={_plain(own)}" for key, own in value.items())
    if isinstance(value, tuple | list):
        is_cuts = all(isinstance(own, float) for own in value)
        return ":".join(map(_plain, value)) if is_cuts else listed(list(map(_plain, value)), 40)
    return f"{value:.15g}" if isinstance(value, float) else text(value)
