"""What lets one release read the files of another."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pytest

from bayes_spark import BayesError, codec
from bayes_spark.model.history import Partition


@dataclass(frozen=True)
class Released:
    counts: np.ndarray


@dataclass(frozen=True)
class Later:
    counts: np.ndarray
    shift: int = 0
    notes: dict = field(default_factory=dict)


COUNTS = np.arange(1000.0)


@pytest.fixture
def release(monkeypatch):
    """Makes a class the one that the tag "example" stands for."""

    def use(cls):
        monkeypatch.setattr(codec, "stored_class", {"example": cls}.get)
        monkeypatch.setitem(codec._TAGS, f"{cls.__module__}:{cls.__name__}", "example")
        return cls

    return use


def test_statistics_are_read_after_their_class_gains_a_field(release):
    partition = Partition.of((1,), 10, {"a": release(Released)(COUNTS)})
    release(Later)
    assert partition.statistics()["a"].shift == 0


def test_a_later_field_at_its_default_changes_neither_the_digest_nor_who_can_read(release):
    later = release(Later)(COUNTS)
    digest, encoded = codec.digest(later), codec.encode(later)
    release(Released)
    assert codec.digest(codec.decode(*encoded)) == digest


def test_a_later_field_in_use_asks_for_an_upgrade(release):
    encoded = codec.encode(release(Later)(COUNTS, shift=1))
    release(Released)
    with pytest.raises(BayesError, match=r'"shift" in its "example" part.*newer bayes-spark'):
        codec.decode(*encoded)


@pytest.mark.parametrize("large", [COUNTS, pa.array(COUNTS.astype(str))])
def test_statistics_with_a_changed_table_are_refused(large):
    partition = Partition.of((1,), 10, {"a": [large]})
    document, tables = partition.packed()
    table, sink = pa.ipc.open_file(tables).read_all(), pa.BufferOutputStream()
    changed = pa.array([table[0][0].as_py()[::-1]], table[0].type)
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(pa.table([changed], table.schema.names))
    assert partition.statistics()
    with pytest.raises(BayesError, match="damaged"):
        replace(partition, read=lambda: (document, sink.getvalue().to_pybytes())).statistics()


@pytest.mark.parametrize("tag", codec.CLASSES)
def test_each_tag_names_its_own_class_where_it_is_defined(tag):
    cls = codec.stored_class(tag)
    assert codec._TAGS[f"{cls.__module__}:{cls.__name__}"] == tag
    assert tag not in ("array", "values", "map", *codec._SCALARS)


def test_an_unknown_tag_asks_for_an_upgrade():
    with pytest.raises(BayesError, match=r'"later" part.*newer bayes-spark'):
        codec.decode({"$": "later"}, codec.encode(None)[1])
