"""Scoring."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from bayes_spark.api.addresses import keep_rejects_apart
from bayes_spark.api.history import open_for
from bayes_spark.api.models import Address, as_model, open_store
from bayes_spark.api.networks import Source, model_to_score
from bayes_spark.api.outputs import (
    in_process,
    keys_of,
    lazily,
    like,
    no_rows,
    open_output,
    stage,
    why_spark,
    writable,
)
from bayes_spark.api.score_columns import outputs_for
from bayes_spark.api.tables import address_of
from bayes_spark.engine.plan import merged
from bayes_spark.engine.runner import Input, MemoryInput
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import Kind
from bayes_spark.formats.destination import Destination
from bayes_spark.metrics.baseline import Baseline
from bayes_spark.model.blocks.network import through_blanket
from bayes_spark.model.model import Model, hints_for
from bayes_spark.options.declare import build_all, takes
from bayes_spark.options.guards import ScoreGuards
from bayes_spark.options.reading import Reading
from bayes_spark.options.scoring import Scoring
from bayes_spark.options.writing import Writing
from bayes_spark.scoring.flags import flag_of
from bayes_spark.scoring.scorer import Scorer
from bayes_spark.storage.files import redacted

log = logging.getLogger("bayes_spark")


@takes(Scoring, Reading, Writing, ScoreGuards)
def score(model: Source, data: Any, *, output: Address | None = None, **options: Any) -> Any:
    """Score each row of `data`. The options are those of `bayes-spark score`.

    With `output`, the scores are written there safely and the run's summary is returned.
    Otherwise they are returned: as a lazy DataFrame, with no guards, where Spark reads the data;
    as the same kind of frame for pandas or Polars; and else as a pyarrow.Table.
    """
    scoring, reading, writing, guards = build_all([Scoring, Reading, Writing, ScoreGuards], options)
    uri = None if output is None else os.fspath(output)
    if isinstance(model, str | os.PathLike):
        keep_rejects_apart(reading.rejects, os.fspath(model), "--model")
    if getattr(data, "isStreaming", None) is True and (uri or scoring.top):
        raise BayesError(
            "A stream has no end, so it takes neither `output` nor `top`. Write the result with "
            "writeStream and flag by `threshold`, or call score within foreachBatch."
        )
    # Models are opened before the output, which may start Spark and so change what a path means.
    store = _store_of_versions(model, output, scoring) if writing.same_version else None
    loaded = model_to_score(model, scoring.target, data, reading)
    fixed = None if guards.baseline is None else as_model(guards.baseline)
    with open_output(uri, data, reading, writing) as destination, ExitStack() as stack:
        if store and destination:
            loaded = _as_before(loaded, destination, store, scoring)
        baseline = Baseline.for_guards(loaded, fixed or loaded, guards, scoring.priors)
        chosen = _for_scoring(loaded, scoring)
        outputs = outputs_for(chosen, scoring)
        extras: dict[str, Kind] = {name: "float" for part in outputs for name in part.columns}
        hints = hints_for(chosen, extras | chosen.features)
        why = why_spark(destination, reading, scoring.keep_columns)
        opened = stack.enter_context(open_for(chosen, data, reading, hints, needs_spark=why))
        opened = writable(opened, data) if destination else opened
        keys = keys_of(opened, reading)
        scorer = Scorer.of(chosen, opened.schema, outputs, _kept(opened, scoring), keys)
        if destination is None:
            return _returned(data, scorer, opened, scoring.top, baseline, guards)

        scorer = replace(scorer, count=partial(baseline.count, keys=keys))
        tasks = stage(destination, scorer, opened, scoring.top)
        seen = merged(task.counts for task in tasks) if tasks else None
        summary, by_partition = baseline.check(seen, guards, keys)
        if seen is None:
            raise no_rows()
        guards.guard(baseline.lost_columns(seen, keys, opened.origin.get("absent_columns", ())))
        given = _given(options, reading, guards)
        run = {"model_version": chosen.version, "options": given, "input": opened.origin}
        if flag := flag_of(scorer):
            run["positive"] = chosen.class_names[flag.positive]
            summary["flagged"] = sum(task.flagged for task in tasks)
        destination.publish({name: run | own for name, own in by_partition.items()})
    partitions = sorted(filter(None, by_partition))
    return run | summary | {"partitions": partitions, "output": redacted(str(uri))}


def _for_scoring(model: Model, scoring: Scoring) -> Model:
    chosen = model.for_scoring(scoring.priors)
    return chosen if scoring.density else through_blanket(chosen)


def _kept(opened: Input, scoring: Scoring) -> Sequence[str]:
    """By default the caller's own columns. A table in memory has had its absent ones added."""
    if scoring.keep_columns is not None:
        return scoring.keep_columns
    added = set(opened.derived)
    if isinstance(opened, MemoryInput):
        added |= {field.name for field in opened.schema.fields.values() if field.absent}
    return [name for name in opened.schema.arrow.names if name not in added]


def _returned(
    data: Any,
    scorer: Scorer,
    opened: Input,
    top: float | None,
    baseline: Baseline,
    guards: ScoreGuards,
) -> Any:
    if opened.engine == "spark":
        if guards.are_given:
            raise BayesError("A lazy DataFrame has no guards. Give `output`, or leave them out.")
        return lazily(scorer, opened, top)
    if guards.are_given:
        scorer = replace(scorer, count=partial(baseline.count, keys=()))
    table, tasks = in_process(scorer, opened, top)
    counts = [task.counts for task in tasks if task.counts is not None]
    baseline.check(merged(counts) if counts else None, guards)
    return like(data, opened, table, scorer)


def _given(options: dict[str, Any], reading: Reading, guards: ScoreGuards) -> dict[str, Any]:
    """The options, as a summary can hold them."""
    given = {name: value for name, value in options.items() if value is not None}
    if reading.related:
        given["related"] = {name: address_of(t.input) for name, t in reading.related.items()}
    if isinstance(guards.baseline, Model):
        given["baseline"] = guards.baseline.version
    return given


def _store_of_versions(model: Source, output: Address | None, scoring: Scoring) -> str:
    """The absolute address at which `same_version` finds an earlier version."""
    if output is None or not isinstance(model, str | os.PathLike):
        raise BayesError("`same_version` needs `output`, and the model's address.")
    if scoring.target is not None:
        raise BayesError(
            "--same-version cannot go with --target, whose scores name a version that is not "
            "stored. Name the version to use as M@VERSION instead."
        )
    return open_store(model)[0].folder.uri


def _as_before(current: Model, destination: Destination, store: str, scoring: Scoring) -> Model:
    """The version that scored these rows before, if any did."""
    versions = destination.versions()
    if len(versions) > 1:
        raise BayesError(
            f"--same-version cannot choose: these rows were scored by {', '.join(versions)}. "
            "Score one partition at a time, or name a version as M@VERSION instead."
        )
    if versions in ([], [_for_scoring(current, scoring).version]):
        return current
    log.info("These rows were scored by version %s before; using it again.", versions[0])
    return as_model(f"{store}@{versions[0]}")
