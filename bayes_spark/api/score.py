"""Scoring."""

import logging
import os
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from bayes_spark.api.addresses import keep_rejects_apart
from bayes_spark.api.inputs import MemoryInput, SparkInput, open_input
from bayes_spark.api.models import Address, open_store
from bayes_spark.api.networks import Source, model_to_score
from bayes_spark.api.score_columns import outputs_for
from bayes_spark.engine.plan import merged
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import rebatch
from bayes_spark.features.frames import is_pandas
from bayes_spark.features.schema import Kind
from bayes_spark.features.values import partition_name
from bayes_spark.metrics.drift import ColumnCounts, ScoreCounts, check_guards, column_drift
from bayes_spark.model.blocks.network import through_blanket
from bayes_spark.model.model import Model, hints_for
from bayes_spark.options.declare import build_all
from bayes_spark.options.guards import Guards
from bayes_spark.options.reading import Reading
from bayes_spark.options.scoring import Scoring
from bayes_spark.options.writing import Writing
from bayes_spark.scoring.scorer import Scorer, Scores
from bayes_spark.storage.files import redacted
from bayes_spark.storage.replacement import Replacement

if TYPE_CHECKING:
    from bayes_spark.spark.write.outputs import Destination

log = logging.getLogger("bayes_spark")


def score(model: Source, data: Any, *, output: Address | None = None, **options: Any) -> Any:
    """Score each row of `data`. The options are those of `bayes-spark score`.

    With `output`, the scores are written there safely and the run's summary is returned.
    Otherwise they are returned: as a lazy DataFrame, with no guards, where Spark reads the data,
    and as the same kind of table for a pyarrow.Table or a pandas.DataFrame.
    """
    scoring, reading, writing, guards = build_all([Scoring, Reading, Writing, Guards], options)
    for named_by, place in (("--output", output), ("--model", model)):
        if isinstance(place, str | os.PathLike):
            keep_rejects_apart(reading.rejects, os.fspath(place), named_by)
    store = _store_of_versions(model, output, scoring) if writing.same_version else None
    chosen = model_to_score(model, scoring.target, data, reading).for_scoring(scoring.priors)
    chosen = chosen if scoring.density else through_blanket(chosen)
    outputs = outputs_for(chosen, scoring)
    extras: dict[str, Kind] = {name: "float" for part in outputs for name in part.columns}
    with open_input(data, reading, hints_for(chosen, extras | chosen.features)) as opened:
        named = [opened.schema.require(key, "--partition").name for key in reading.partition]
        keys = tuple(dict.fromkeys([*opened.schema.partition_columns, *named]))
        bind = partial(Scorer.of, chosen, opened.schema, outputs, scoring.keep_columns, keys)
        if output is None:
            return _returned(bind(), opened, data, guards)
        if isinstance(opened, MemoryInput):
            raise BayesError("`output` needs data that Spark reads. Write the result yourself.")
        destination = _open(opened, os.fspath(output), writing)
        if store and (earlier := _scored_with(destination, store, chosen)):
            return score(earlier, data, output=output, **options)
        given = {name: value for name, value in options.items() if value is not None}
        summary = _write(bind(), opened, destination, keys, guards, given)
        return summary | {"output": redacted(os.fspath(output))}


def _returned(scorer: Scorer, opened: MemoryInput | SparkInput, data: Any, guards: Guards) -> Any:
    if isinstance(opened, MemoryInput):
        table = _in_process(scorer, opened.table, guards)
        return _like(data, opened, table, scorer.kept.names) if is_pandas(data) else table
    if guards != Guards():
        raise BayesError("A lazy DataFrame has no guards. Give `output`, or leave them out.")
    from bayes_spark.spark.write.scoring import score_lazily

    return score_lazily(opened.batches(scorer.roots), scorer, opened.table.frame.schema)


def _in_process(scorer: Scorer, table: pa.Table, guards: Guards) -> pa.Table:
    if guards != Guards():
        scorer = replace(scorer, count=partial(ScoreCounts.of, keys=()))
    scores = Scores(scorer, rebatch(table.select(scorer.roots).to_batches()))
    parts = list(scores.decoded())
    _check(scorer.model, scores.counts, guards)
    return pa.Table.from_batches(parts, scorer.schema)


def _like(data: Any, opened: MemoryInput, scores: pa.Table, kept: list[str]) -> Any:
    """The scores as pandas, with the kept columns and the index as the caller had them."""
    places = [opened.schema.arrow.get_field_index(name) for name in kept]
    frame = data.iloc[opened.rows, places].set_axis(kept, axis="columns")
    added = scores.drop_columns(kept).to_pandas(maps_as_pydicts="strict")
    return frame.assign(**{name: column.array for name, column in added.items()})


def _open(opened: SparkInput, uri: str, writing: Writing) -> "Destination":
    from bayes_spark.spark.write.outputs import open_destination

    table = opened.table
    may_replace = writing.overwrite or bool(table.scope and "where" not in table.origin)
    types = dict(table.frame.dtypes)
    replacement = Replacement(table.partition_columns, table.scope, may_replace, types)
    spark = table.frame.sparkSession
    return open_destination(spark, uri, writing.output_format, replacement, table)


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


def _scored_with(destination: "Destination", store: str, loaded: Model) -> str | None:
    """The address of the version that scored these rows before, if that is another one."""
    versions = destination.model_versions()
    if len(versions) > 1:
        raise BayesError(
            f"--same-version cannot choose: these rows were scored by {', '.join(versions)}. "
            "Score one partition at a time, or name a version as M@VERSION instead."
        )
    if versions in ([], [loaded.version]):
        return None
    log.info("These rows were scored by version %s before; using it again.", versions[0])
    return f"{store}@{versions[0]}"


def _write(
    scorer: Scorer,
    opened: SparkInput,
    destination: "Destination",
    keys: tuple[str, ...],
    guards: Guards,
    given: dict[str, Any],
) -> dict[str, Any]:
    from bayes_spark.spark.progress import progress
    from bayes_spark.spark.write.scoring import stage_scores

    frame, model = opened.table.frame, scorer.model
    scorer = replace(scorer, count=partial(ScoreCounts.of, keys=keys))
    batches = opened.batches(scorer.roots)
    run = {"model_version": model.version, "options": given, "input": opened.origin}
    try:
        with progress(frame.sparkSession, "Scoring"):
            by_task = stage_scores(batches, scorer, frame.schema, destination)
        counts = merged(by_task) if by_task else None
        summary = _check(model, counts, guards)
        if counts is None:
            raise BayesError(
                "There are no rows to score, so nothing was changed. "
                "Check the input, --where and --partition."
            )
        by_partition = {
            partition_name(dict(zip(keys, key, strict=True))): seen
            for key, seen in counts.census.parts.items()
        }
        destination.publish({name: run | _seen(model, c) for name, c in by_partition.items()})
    finally:
        destination.discard()
    return run | summary | {"partitions": sorted(filter(None, by_partition))}


def _check(model: Model, counts: ScoreCounts | None, guards: Guards) -> dict[str, Any]:
    if counts is None:
        check_guards(guards, 0, [])
        return {}
    seen = merged(counts.census.parts.values())
    check_guards(guards, seen.rows, column_drift(model, seen))
    return _seen(model, seen) | {"impossible_rows": counts.impossible}


def _seen(model: Model, seen: ColumnCounts) -> dict[str, Any]:
    return {"rows": seen.rows, "drift": [asdict(d) for d in column_drift(model, seen)]}
