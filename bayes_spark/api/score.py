"""Scoring."""

import logging
import os
import sys
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.api.addresses import keep_rejects_apart
from bayes_spark.api.history import open_for
from bayes_spark.api.models import Address, baseline_for, open_store
from bayes_spark.api.networks import Source, model_to_score
from bayes_spark.api.score_columns import outputs_for
from bayes_spark.api.tables import address_of
from bayes_spark.engine.plan import merged
from bayes_spark.engine.runner import Input, MemoryInput
from bayes_spark.errors import BayesError
from bayes_spark.features.frames import is_pandas
from bayes_spark.features.schema import Kind
from bayes_spark.formats.detect import logged_format
from bayes_spark.formats.file_writer import sql_type
from bayes_spark.formats.local import LocalInput
from bayes_spark.formats.local_scores import LocalScores, NeedsSparkError
from bayes_spark.metrics.baseline import Baseline
from bayes_spark.model.blocks.network import through_blanket
from bayes_spark.model.model import Model, hints_for
from bayes_spark.options.declare import build_all, takes
from bayes_spark.options.guards import ScoreGuards
from bayes_spark.options.reading import Reading
from bayes_spark.options.scoring import Scoring
from bayes_spark.options.writing import Replacing, Writing
from bayes_spark.scoring.flags import check_flagged, flag_of, with_top
from bayes_spark.scoring.scorer import Scorer, TaskResult
from bayes_spark.storage.files import local_folder, redacted, room_in, scheme
from bayes_spark.storage.places import check_place
from bayes_spark.storage.replacement import Replacement

if TYPE_CHECKING:
    from bayes_spark.spark.runner import SparkInput
    from bayes_spark.spark.write.outputs import Destination

log = logging.getLogger("bayes_spark")


@takes(Scoring, Reading, Writing, ScoreGuards)
def score(model: Source, data: Any, *, output: Address | None = None, **options: Any) -> Any:
    """Score each row of `data`. The options are those of `bayes-spark score`.

    With `output`, the scores are written there safely and the run's summary is returned.
    Otherwise they are returned: as a lazy DataFrame, with no guards, where Spark reads the data;
    as the same kind of frame for pandas or Polars; and else as a pyarrow.Table.
    """
    try:
        return _score(model, data, output, options)
    except NeedsSparkError:
        if options.get("engine") == "local":
            raise
        if not isinstance(data, str | os.PathLike):
            raise cannot_write("only Spark can write these scores there") from None
    log.info("Starting again on Spark, since the local engine cannot write this output.")
    return _score(model, data, output, options | {"engine": "spark"})


def _score(model: Source, data: Any, output: Address | None, options: dict[str, Any]) -> Any:
    scoring, reading, writing, guards = build_all([Scoring, Reading, Writing, ScoreGuards], options)
    for named_by, place in (("--output", output), ("--model", model)):
        if isinstance(place, str | os.PathLike):
            keep_rejects_apart(reading.rejects, os.fspath(place), named_by)
    uri = None if output is None else os.fspath(output)
    is_address = isinstance(data, str | os.PathLike)
    if getattr(data, "isStreaming", None) is True and (uri or scoring.top):
        raise BayesError(
            "A stream has no end, so it takes neither `output` nor `top`. Write the result with "
            "writeStream and flag by `threshold`, or call score within foreachBatch."
        )
    store = _store_of_versions(model, output, scoring) if writing.same_version else None
    loaded = model_to_score(model, scoring.target, data, reading)
    chosen = loaded.for_scoring(scoring.priors)
    baseline = baseline_for(loaded, guards, scoring.priors)
    chosen = chosen if scoring.density else through_blanket(chosen)
    outputs = outputs_for(chosen, scoring)
    extras: dict[str, Kind] = {name: "float" for part in outputs for name in part.columns}
    hints = hints_for(chosen, extras | chosen.features)
    why = why_spark(uri, writing, reading.engine == "local")
    with ExitStack() as reading_input:
        opened = reading_input.enter_context(
            open_for(chosen, data, reading, hints, needs_spark=why if is_address else "")
        )
        if uri is not None and opened.engine != "spark" and not is_address:
            if why or not isinstance(opened, LocalInput):
                raise cannot_write(why or "it is a table in memory")
            opened = opened.as_table()
        named = [opened.schema.require(key, "--partition").name for key in reading.partition]
        keys = tuple(dict.fromkeys([*opened.schema.partition_columns, *named]))
        kept = scoring.keep_columns
        if kept is None and isinstance(opened, MemoryInput):
            absent = {field.name for field in opened.schema.fields.values() if field.absent}
            kept = [name for name in opened.schema.arrow.names if name not in absent]
        if scoring.keep_columns is None and opened.derived:
            kept = [n for n in kept or opened.schema.arrow.names if n not in opened.derived]
        scorer = Scorer.of(chosen, opened.schema, outputs, kept, keys)
        if uri is None and opened.engine == "spark":
            return lazily(scorer, cast("SparkInput", opened), scoring.top, guards)
        if uri is None:
            table = _in_process(scorer, opened, scoring.top, baseline, guards)
            return like(data, opened, table, scorer)
        destination = open_output(opened, uri, writing)
        if store and (earlier := _scored_with(destination, store, chosen)):
            reading_input.close()
            return _score(earlier, data, output, options)
        given = {name: value for name, value in options.items() if value is not None}
        if reading.related:
            given["related"] = {name: address_of(t.input) for name, t in reading.related.items()}
        if isinstance(guards.baseline, Model):
            given["baseline"] = guards.baseline.version
        run = {"model_version": chosen.version, "options": given, "input": opened.origin}
        if flag := flag_of(scorer):
            run["positive"] = chosen.class_names[flag.positive]
        scorer = replace(scorer, count=partial(baseline.count, keys=keys))
        try:
            with room_in(uri):
                tasks = stage(scorer, opened, scoring.top, destination)
                summary, by_partition = _check(scorer, tasks, baseline, guards, keys)
                allowed = opened.origin.get("absent_columns", ())
                counted = [task.counts for task in tasks if task.counts is not None]
                if not by_partition:
                    raise BayesError(
                        "There are no rows to score, so nothing was changed. "
                        "Check the input, --where and --partition."
                    )
                guards.guard(baseline.lost_columns(merged(counted), keys, allowed))
                destination.publish({name: run | seen for name, seen in by_partition.items()})
        finally:
            destination.discard()
    partitions = sorted(filter(None, by_partition))
    return run | summary | {"partitions": partitions, "output": redacted(uri)}


def cannot_write(reason: str) -> BayesError:
    return BayesError(
        f"`output` needs an address or a Spark DataFrame as the data, since {reason}. Leave it "
        "out, and write the result yourself."
    )


def why_spark(uri: str | None, writing: Replacing, asks_for_local: bool) -> str:
    """Why the scores cannot be delivered without Spark, if they cannot."""
    if uri is None:
        return "" if asks_for_local else "a lazy DataFrame is returned"
    if uri.startswith(("table:", "sql:")) or scheme(uri) not in ("", "file"):
        return "the output is not a local path"
    format = writing.output_format or logged_format(local_folder(uri))
    return f"the output is in {format} format" if format in ("delta", "iceberg") else ""


def lazily(scorer: Scorer, opened: "SparkInput", top: float | None, guards: ScoreGuards) -> Any:
    from bayes_spark.spark.write.scoring import score_lazily

    if guards.are_given:
        raise BayesError("A lazy DataFrame has no guards. Give `output`, or leave them out.")
    rows = opened.select(scorer.roots)
    scorer = with_top(scorer, rows, top)
    scores, flag = score_lazily(rows, scorer), flag_of(scorer)
    # Each task's share of equal rows goes by its number, which a later union would change.
    return scores.localCheckpoint() if flag and flag.copies else scores


def _in_process(
    scorer: Scorer, opened: Input, top: float | None, baseline: Baseline, guards: ScoreGuards
) -> pa.Table:
    def work(number: int, batches: Any) -> tuple[TaskResult, list[pa.RecordBatch]]:
        return (task := TaskResult(number)), list(scorer.decoded(batches, task))

    if guards.are_given:
        scorer = replace(scorer, count=partial(baseline.count, keys=()))
    selected = opened.select(scorer.roots)
    with selected.pinned(scorer.roots) if top else nullcontext(selected) as rows:
        scorer = with_top(scorer, rows, top)
        results = list(rows.gather(scorer.roots, work))
    check_flagged(scorer, tasks := [task for task, _ in results])
    _check(scorer, tasks, baseline, guards, ())
    return pa.Table.from_batches([part for _, parts in results for part in parts], scorer.schema)


def like(data: Any, opened: Input, scores: pa.Table, scorer: Scorer) -> Any:
    """The scores as the caller's kind of frame, with kept columns and any index as they were."""
    if is_pandas(data) and isinstance(opened, MemoryInput):
        kept = [name for name in scorer.kept.names if name in map(str, data.columns)]
        places = [opened.schema.arrow.get_field_index(name) for name in kept]
        frame = data.iloc[opened.rows, places].set_axis(kept, axis="columns")
        added = scores.drop_columns(kept).to_pandas(maps_as_pydicts="strict")
        return frame.assign(**{name: column.array for name, column in added.items()})
    if type(data).__module__.partition(".")[0] != "polars":
        return scores
    if not scorer.outputs:
        return sys.modules["polars"].from_arrow(scores)
    names, place = scorer.model.class_names, scores.schema.get_field_index("probabilities")
    by_class = [pc.map_lookup(scores[place], pa.scalar(name), "first") for name in names]
    scores = scores.set_column(place, "probabilities", pc.make_struct(*by_class, field_names=names))
    return sys.modules["polars"].from_arrow(scores)


def open_output(opened: Input, uri: str, writing: Replacing) -> "Destination | LocalScores":
    may_replace = writing.overwrite or bool(opened.scope and "where" not in opened.origin)
    replacing = partial(Replacement, opened.schema.partition_columns, opened.scope, may_replace)
    if opened.engine == "spark":
        from bayes_spark.spark.sql import sql_types
        from bayes_spark.spark.write.outputs import open_destination

        spark, schema = cast("SparkInput", opened).spark, cast("SparkInput", opened).spark_schema
        replacement = replacing(sql_types(schema))
        return open_destination(spark, uri, writing.output_format, replacement, opened.locations)
    folder, columns = local_folder(uri), opened.schema.arrow
    replacement = replacing({field.name: sql_type(field.type) for field in columns})
    check_place(folder.uri, opened.locations, replacement, local_folder)
    return LocalScores(folder, writing.output_format, replacement, columns)


def stage(
    scorer: Scorer, opened: Input, top: float | None, destination: "Destination | LocalScores"
) -> list[TaskResult]:
    selected = opened.select(scorer.roots)
    with selected.pinned(scorer.roots) if top else nullcontext(selected) as rows:
        scorer = with_top(scorer, rows, top)
        if isinstance(destination, LocalScores):
            writer = destination.task_writer(scorer.schema, scorer.model.class_names)
            tasks = list(rows.gather(scorer.roots, partial(scorer.write, writer.write)))
            destination.staged_by_tasks([file for task in tasks for file in task.files])
        else:
            from bayes_spark.spark.write.scoring import stage_scores

            tasks = stage_scores(cast("SparkInput", rows), scorer, destination)
    check_flagged(scorer, tasks)
    return tasks


def _check(
    scorer: Scorer,
    tasks: list[TaskResult],
    baseline: Baseline,
    guards: ScoreGuards,
    keys: tuple[str, ...],
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The run's summary and each partition's, unless a guard trips."""
    by_task = [task.counts for task in tasks if task.counts is not None]
    summary, by_partition = baseline.check(merged(by_task) if by_task else None, guards, keys)
    flagged = {"flagged": sum(task.flagged for task in tasks)} if flag_of(scorer) else {}
    return summary | flagged, by_partition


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


def _scored_with(destination: "Destination | LocalScores", store: str, loaded: Model) -> str | None:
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
