"""A table with the columns that a model derives."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bayes_spark.api.history import open_for
from bayes_spark.api.models import Address, as_model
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
from bayes_spark.engine.keyed import ByKey, by_values
from bayes_spark.engine.plan import Additive, merged
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Binding
from bayes_spark.features.keys import partition_name
from bayes_spark.model.model import Model, hints_for
from bayes_spark.options.declare import build_all, takes
from bayes_spark.options.reading import Reading
from bayes_spark.options.writing import Replacing
from bayes_spark.scoring.scorer import Scored, Scorer
from bayes_spark.storage.files import redacted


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
    uri = None if output is None else os.fspath(output)
    derived = {name: own.kind for name, own in loaded.recipe.derived.items()}
    hints = hints_for(loaded, loaded.features | derived)
    with (
        open_output(uri, data, reading, writing) as destination,
        open_for(
            loaded, data, reading, hints, needs_spark=why_spark(destination, reading)
        ) as found,
    ):
        opened = writable(found, data) if destination else found
        schema, keys = opened.schema, keys_of(opened, reading)
        binding = Binding.of(schema, {}).with_columns(schema, keys, "--partition")
        copier = Scorer(loaded, binding, schema.arrow.remove_metadata(), ())
        if destination is None and opened.engine == "spark":
            return lazily(copier, opened)
        if destination is None:
            return like(data, opened, in_process(copier, opened)[0], copier)
        if not (tasks := stage(destination, replace(copier, count=partial(_count, keys)), opened)):
            raise no_rows()
        rows = {name: n.rows for name, n in merged(task.counts for task in tasks).parts.items()}
        run = {"model_version": loaded.version, "input": opened.origin, "columns": list(derived)}
        destination.publish({name: run | {"rows": count} for name, count in rows.items()})
    return run | {"rows": sum(rows.values()), "output": redacted(str(uri))}


@dataclass(frozen=True)
class _Count(Additive):
    rows: int


def _count(keys: tuple[str, ...], scored: Scored) -> ByKey[_Count]:
    found, parts = by_values(map(scored.batch.key, keys), len(scored.batch))
    names = (partition_name(dict(zip(keys, key, strict=True))) for key in found)
    return ByKey({name: _Count(int((parts == i).sum())) for i, name in enumerate(names)})
