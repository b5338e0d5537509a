"""Where a run's rows go: to a destination that is opened before the input, or to the caller."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.api.addresses import keep_rejects_apart
from bayes_spark.api.engines import only_spark_reads
from bayes_spark.engine.runner import Input, MemoryInput
from bayes_spark.errors import BayesError
from bayes_spark.features.frames import is_pandas
from bayes_spark.features.schema import fold
from bayes_spark.formats.destination import Batches, Destination, Engine, Outgoing, Request
from bayes_spark.formats.detect import logged_format
from bayes_spark.formats.folder_scores import FolderScores
from bayes_spark.formats.local import LocalInput, needs_spark
from bayes_spark.formats.local_scores import LocalEngine, is_left_to_spark
from bayes_spark.options.reading import Reading
from bayes_spark.options.writing import Replacing
from bayes_spark.scoring.flags import check_flagged, flag_of, with_top
from bayes_spark.scoring.scorer import Scorer, TaskResult
from bayes_spark.spark.failures import plain_errors
from bayes_spark.spark.session import asks_for_spark, quiet_pyspark, session
from bayes_spark.storage.files import local_folder, room_in, scheme

if TYPE_CHECKING:
    from bayes_spark.spark.runner import SparkInput


@contextmanager
def open_output(
    uri: str | None, data: Any, reading: Reading, writing: Replacing
) -> Iterator[Destination | None]:
    """Whatever is not published within the block is discarded. Starts Spark only if it must."""
    if uri is None:
        yield None
        return
    keep_rejects_apart(reading.rejects, uri, "--output")
    may_replace = writing.overwrite or bool(reading.partition and not reading.where)
    request = Request(writing.output_format, reading.partition, may_replace)
    with plain_errors(), room_in(uri):
        destination = _destination(uri, data, reading, request)
        try:
            yield destination
        finally:
            destination.discard()


def _destination(uri: str, data: Any, reading: Reading, request: Request) -> Destination:
    if not uri:
        raise BayesError("The output's address is empty. Give a path or table:NAME.")
    is_frame = hasattr(type(data), "sparkSession")
    if not is_frame:
        is_address = isinstance(data, str | os.PathLike)
        why = _beyond_local(uri, request)
        if why and (reading.engine == "local" or not is_address):
            raise needs_spark(why) if is_address else _cannot_write(why)
        may_use_spark = is_address and reading.engine != "local"
        if may_use_spark:  # Only its session knows where a path without a scheme is.
            why = why or only_spark_reads(os.fspath(data), reading) or asks_for_spark()
        if not why:
            local = FolderScores(local_folder(uri), LocalEngine(), request)
            if not (may_use_spark and is_left_to_spark(local.last, request)):
                return local
    from bayes_spark.spark.write.outputs import open_destination

    with quiet_pyspark():
        return open_destination(data.sparkSession if is_frame else session(), uri, request)


def _beyond_local(uri: str, request: Request) -> str:
    if uri.startswith(("table:", "sql:")) or scheme(uri) not in ("", "file"):
        return "the output is not a local path"
    format = request.format or logged_format(local_folder(uri))
    return f"the output is in {format} format" if format in ("delta", "iceberg") else ""


def _cannot_write(reason: str) -> BayesError:
    return BayesError(
        f"`output` needs an address or a Spark DataFrame as the data, since {reason}. Leave it "
        "out, and write the result yourself."
    )


def why_spark(
    destination: Destination | None, reading: Reading, kept: Sequence[str] | None = None
) -> Callable[[pa.Schema], str]:
    """Why the rows of an input with some columns cannot be delivered without Spark, if so."""

    def reason(columns: pa.Schema) -> str:
        if destination is None:
            return "" if reading.engine == "local" else "a lazy DataFrame is returned"
        names = set(map(fold, columns.names if kept is None else kept))
        return destination.needs_spark(pa.schema(f for f in columns if fold(f.name) in names))

    return reason


def writable(opened: Input, data: Any) -> Input:
    """A stream gets the types that its columns would have in a file."""
    if opened.engine == "spark" or isinstance(data, str | os.PathLike):
        return opened
    if not isinstance(opened, LocalInput):
        raise _cannot_write("it is a table in memory")
    return opened.as_table()


def keys_of(opened: Input, reading: Reading) -> tuple[str, ...]:
    """The columns that are always kept, and by which the rows are summarised."""
    named = (opened.schema.require(key, "--partition").name for key in reading.partition)
    return tuple(dict.fromkeys([*opened.schema.partition_columns, *named]))


def stage(
    destination: Destination, scorer: Scorer, opened: Input, top: float | None = None
) -> list[TaskResult]:
    with _outgoing(scorer, opened, top) as (rows, flagging):
        tasks = destination.stage(rows)
    check_flagged(flagging, tasks)
    return tasks


def no_rows() -> BayesError:
    return BayesError(
        "There are no rows, so nothing was changed. Check the input, --where and --partition."
    )


def lazily(scorer: Scorer, opened: Input, top: float | None = None) -> Any:
    from bayes_spark.spark.write.scoring import score_lazily

    rows = cast("SparkInput", opened.select(scorer.roots))
    scorer = with_top(scorer, rows, top)
    scores, flag = score_lazily(rows, scorer), flag_of(scorer)
    # Each task's share of equal rows goes by its number, which a later union would change.
    return scores.localCheckpoint() if flag and flag.copies else scores


def in_process(
    scorer: Scorer, opened: Input, top: float | None = None
) -> tuple[pa.Table, list[TaskResult]]:
    def work(number: int, batches: Batches) -> tuple[TaskResult, list[pa.RecordBatch]]:
        return (task := TaskResult(number)), list(rows.typed().make(batches, task))

    with _outgoing(scorer, opened, top) as (rows, flagging):
        results = list(rows.source.gather(rows.columns, work))
    check_flagged(flagging, tasks := [task for task, _ in results])
    return pa.Table.from_batches([b for _, batches in results for b in batches], rows.schema), tasks


@contextmanager
def _outgoing(
    scorer: Scorer, opened: Input, top: float | None
) -> Iterator[tuple[Outgoing, Scorer]]:
    """The scores, and the scorer that flags their `top`."""
    engine: Engine = LocalEngine()
    if opened.engine == "spark":
        from bayes_spark.spark.write.scoring import SparkEngine

        engine = SparkEngine.keeping(cast("SparkInput", opened), scorer.kept)
    selected, classes = opened.select(scorer.roots), scorer.model.class_names
    with selected.pinned(scorer.roots) if top else nullcontext(selected) as rows:
        scorer = with_top(scorer, rows, top)
        yield Outgoing(engine, rows, scorer.roots, scorer.schema, scorer.scores, classes), scorer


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
