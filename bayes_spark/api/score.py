"""Scoring."""

import os
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from bayes_spark.api.inputs import MemoryInput, SparkInput, open_input
from bayes_spark.api.models import Address, as_model
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import rebatch
from bayes_spark.features.tables import is_pandas
from bayes_spark.features.values import text
from bayes_spark.metrics.drift import Census, check_guards, column_drift
from bayes_spark.metrics.tally import Tally
from bayes_spark.model.model import Model
from bayes_spark.model.outputs import outputs_for
from bayes_spark.model.scorer import Scorer
from bayes_spark.options.declare import build_all
from bayes_spark.options.guards import Guards
from bayes_spark.options.reading import Reading
from bayes_spark.options.scoring import Scoring
from bayes_spark.options.writing import Writing
from bayes_spark.stats.plan import merged


def score(
    model: Model | Address, data: Any, *, output: Address | None = None, **options: Any
) -> Any:
    """Score each row of `data`. The options are those of `bayes-spark score`.

    With `output`, the scores are written there safely and the run's summary is returned.
    Otherwise they are returned: as a lazy DataFrame, with no guards, where Spark reads the data,
    and as the same kind of table for a pyarrow.Table or a pandas.DataFrame.
    """
    scoring, reading, writing, guards = build_all([Scoring, Reading, Writing, Guards], options)
    model = as_model(model).for_scoring(scoring.priors)
    outputs = outputs_for(model, scoring)
    extras = {name: "float" for part in outputs for name in part.columns}
    with open_input(data, reading, extras | model.features) as opened:  # type: ignore[arg-type]
        keys = [opened.schema.require(key, "--partition").name for key in reading.partition]
        keys = list(dict.fromkeys([*opened.schema.partition_columns, *keys]))
        scorer = Scorer.of(model, opened.schema, outputs, scoring.keep_columns, keys)
        if isinstance(opened, MemoryInput):
            if output is not None:
                raise BayesError("`output` needs data that Spark reads. Write the result yourself.")
            table = _in_process(scorer, opened.table, guards)
            return _like(data, table, reading) if is_pandas(data) else table
        if output is not None:
            given = {k: v for k, v in options.items() if v is not None}
            return _write(scorer, opened, os.fspath(output), tuple(keys), writing, guards, given)
        if guards != Guards():
            raise BayesError("A lazy DataFrame has no guards. Give `output`, or leave them out.")
        from bayes_spark.spark.scoring import score_lazily

        return score_lazily(opened.batches(scorer.roots), scorer, opened.table.frame.schema)


def _in_process(scorer: Scorer, table: pa.Table, guards: Guards) -> pa.Table:
    parts, tallies = [], []
    for scores, scored in scorer.score(rebatch(table.select(scorer.roots).to_batches())):
        parts.append(scores)
        if guards != Guards():
            tallies.append(Tally.of(scored, ()))
    _check(scorer.model, merged(tallies) if tallies else None, guards)
    return pa.Table.from_batches(parts, scorer.schema)


def _like(data: Any, scores: pa.Table, reading: Reading) -> Any:
    """The scores as pandas, with the kept columns and the index as the caller had them."""
    frame = scores.to_pandas(maps_as_pydicts="strict")
    if not reading.partition:
        frame.index = data.index
        for name in data.columns.intersection(frame.columns):
            if scores.schema.get_field_index(name) < scores.schema.get_field_index("prediction"):
                frame[name] = data[name].array
    return frame


def _write(
    scorer: Scorer,
    opened: SparkInput,
    uri: str,
    keys: tuple[str, ...],
    writing: Writing,
    guards: Guards,
    given: dict[str, Any],
) -> dict[str, Any]:
    from bayes_spark.lake.destination import Replacement
    from bayes_spark.lake.files import redacted
    from bayes_spark.lake.outputs import open_destination
    from bayes_spark.spark.progress import progress
    from bayes_spark.spark.scoring import TalliedScores

    table, model = opened.table, scorer.model
    spark = table.frame.sparkSession
    may_replace = writing.overwrite or bool(table.scope and "where" not in table.origin)
    replacement = Replacement(table.partition_columns, table.scope, may_replace)
    destination = open_destination(spark, uri, writing.output_format, replacement, table)
    scores = TalliedScores(opened.batches(scorer.roots), scorer, table.frame.schema, keys)
    run = {"model_version": model.version, "options": given, "input": opened.origin}
    try:
        with progress(spark, "Scoring"):
            destination.stage(scores.frame, model.class_names)
        tally = scores.tally()
        summary = _check(model, tally, guards)
        if tally is None:
            raise BayesError(
                "There are no rows to score, so nothing was changed. "
                "Check the input, --where and --partition."
            )
        by_partition = {
            ",".join(f"{k}={text(v)}" for k, v in zip(keys, key, strict=True)): census
            for key, census in tally.census.parts.items()
        }
        destination.publish({name: run | _seen(model, c) for name, c in by_partition.items()})
    finally:
        destination.discard()
    return (
        run | summary | {"output": redacted(uri), "partitions": sorted(filter(None, by_partition))}
    )


def _check(model: Model, tally: Tally | None, guards: Guards) -> dict[str, Any]:
    if tally is None:
        check_guards(guards, 0, [])
        return {}
    census = merged(tally.census.parts.values())
    check_guards(guards, census.rows, column_drift(model, census))
    return _seen(model, census) | {"impossible_rows": tally.impossible}


def _seen(model: Model, census: Census) -> dict[str, Any]:
    return {"rows": census.rows, "columns": [asdict(d) for d in column_drift(model, census)]}
