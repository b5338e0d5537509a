"""The rows of an input, as its tasks receive them."""

from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa

from bayes_spark.api.inputs import open_input
from bayes_spark.features.schema import Hints
from bayes_spark.options.reading import Reading


class Read(NamedTuple):
    rows: list[dict]
    schema: pa.Schema
    origin: dict
    tasks: int

    @property
    def tuples(self):
        return sorted((tuple(row.values()) for row in self.rows), key=repr)


def read(data, expected=None, only=None, **options):
    with open_input(data, Reading(**options), Hints(expected)) as opened:
        names = only or opened.schema.arrow.names
        shares = list(opened.select(names).gather(names, lambda _, batches: list(batches)))
    rows = [row for share in shares for batch in share for row in batch.select(names).to_pylist()]
    return Read(rows, opened.schema.arrow, opened.origin, sum(map(bool, shares)))


def assert_read_as_spark_does(data, frame, sources=("direct", "bytes", "DataFrame"), **options):
    """Each reader gives the frame's rows, by the source that is listed for it."""
    expected = sorted(map(tuple, frame.collect()), key=repr)
    for reader, source in zip(("auto", "bytes", "spark"), sources, strict=True):
        found = read(data, only=frame.columns, reader=reader, **options)
        assert (found.origin["source"], found.tuples) == (source, expected)
    return expected


def own_storage(name, folder):
    """Hadoop's settings under which viewfs://NAME/data is the folder. A session lacks them."""
    return {
        f"fs.viewfs.mounttable.{name}.link./data": folder.as_uri(),
        "fs.viewfs.impl.disable.cache": "true",
    }


@contextmanager
def settings(spark, given):
    for key, value in given.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key in given:
            spark.conf.unset(key)
