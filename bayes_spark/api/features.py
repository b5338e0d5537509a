"""A table with the columns that a model derives."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from bayes_spark.api.addresses import keep_rejects_apart
from bayes_spark.api.history import open_for
from bayes_spark.api.models import Address, as_model
from bayes_spark.api.score import cannot_write, lazily, like, open_output, stage, why_spark
from bayes_spark.engine.keyed import ByKey, by_values
from bayes_spark.engine.plan import merged
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Binding
from bayes_spark.features.keys import partition_name
from bayes_spark.model.model import Model, hints_for
from bayes_spark.options.declare import build_all, takes
from bayes_spark.options.guards import ScoreGuards
from bayes_spark.options.reading import Reading
from bayes_spark.options.writing import Replacing
from bayes_spark.scoring.scorer import Scored, Scorer, TaskResult
from bayes_spark.storage.files import redacted, room_in


@takes(Reading, Replacing)
def features(
    model: Model | Address, data: Any, *, output: Address | None = None, **options: Any
) -> Any:
    """The rows of `data`, with the columns that the model derives from history added.

    They are written to `output`, or returned, as `score` does with scores.
    """
    reading, writing = build_all([Reading, Replacing], options)
    loaded = as_model(model).for_scoring()
    if loaded.recipe is None:
        raise BayesError("This model derives no columns. Train it with --history or --related.")
    uri, is_address = (
        None if output is None else os.fspath(output),
        isinstance(data, str | os.PathLike),
    )
    if uri and not (is_address or hasattr(type(data), "sparkSession")):
        raise cannot_write("it is a table in memory")
    keep_rejects_apart(uri and reading.rejects, uri or "", "--output")
    derived = {name: own.kind for name, own in loaded.recipe.derived.items()}
    hints = hints_for(loaded, loaded.features | derived)
    why = why_spark(uri, writing, reading.engine == "local") * is_address
    with open_for(loaded, data, reading, hints, needs_spark=why) as opened:
        schema = opened.schema
        named = schema.names_of(reading.partition, "--partition")
        keys = tuple(dict.fromkeys([*schema.partition_columns, *named]))
        binding = Binding.of(schema, {}).with_columns(schema, keys, "--partition")
        copier = Scorer(loaded, binding, schema.arrow.remove_metadata(), ())
        if uri is None and opened.engine == "spark":
            return lazily(copier, opened, None, ScoreGuards())  # type: ignore[arg-type]
        if uri is None:
            parts = opened.select(copier.roots).gather(
                copier.roots, lambda task, rows: list(copier.decoded(rows, TaskResult(task)))
            )
            table = pa.Table.from_batches([b for part in parts for b in part], copier.schema)
            return like(data, opened, table, copier)
        destination = open_output(opened, uri, writing)
        run = {"model_version": loaded.version, "input": opened.origin, "columns": list(derived)}
        try:
            with room_in(uri):
                tasks = stage(
                    replace(copier, count=partial(_count, keys)), opened, None, destination
                )
                if not (counts := [task.counts for task in tasks if task.counts]):
                    raise BayesError("There are no rows. Check the input, --where and --partition.")
                rows = {name: count.rows for name, count in merged(counts).parts.items()}
                destination.publish({name: run | {"rows": count} for name, count in rows.items()})
        finally:
            destination.discard()
    return run | {"rows": sum(rows.values()), "output": redacted(uri)}


@dataclass(frozen=True)
class _Count:
    rows: int

    def merge(self, other: "_Count") -> "_Count":
        return _Count(self.rows + other.rows)


def _count(keys: tuple[str, ...], scored: Scored) -> ByKey[_Count]:
    found, parts = by_values(map(scored.batch.key, keys), len(scored.batch))
    names = (partition_name(dict(zip(keys, key, strict=True))) for key in found)
    return ByKey({name: _Count(int((parts == i).sum())) for i, name in enumerate(names)})
