"""Folders that Hadoop opens. A mount stands for storage of which nothing is known."""

import pytest

from bayes_spark.errors import ConflictError
from bayes_spark.spark import folders
from bayes_spark.storage import object_store


@pytest.fixture
def mounted(spark, tmp_path):
    link = f"fs.viewfs.mounttable.{tmp_path.name.replace('_', '')}.link./lake"
    spark.conf.set(link, f"file:{tmp_path}")
    yield folders.open_folder(f"viewfs://{tmp_path.name.replace('_', '')}/lake/a", spark)
    spark.conf.unset(link)


def test_a_rename_is_not_trusted_to_exclude_another_writer(mounted, monkeypatch):
    assert mounted.create("log/1.json", b"first")
    assert not mounted.create("log/1.json", b"second")
    assert mounted.read("log/1.json") == b"first"
    monkeypatch.setattr(object_store, "LEASE_SECONDS", 0.2)
    monkeypatch.setattr(
        mounted, "write_times", lambda path: dict.fromkeys(mounted.children(path), 0)
    )
    mounted.write("log/.claims/2.json.other", b"")  # By that clock it never lapses.
    with pytest.raises(ConflictError):
        mounted.create("log/2.json", b"mine")


def test_a_file_outlives_a_failure_to_write_it_again(mounted, monkeypatch):
    def fail(stream, content):
        stream.close()
        raise OSError("lost")

    for content in (b"older", b"old"):
        mounted.write("model.json", content)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="lost"):
        patch.setattr(folders, "_send", fail)
        mounted.write("model.json", b"new")
    assert mounted.children() == {"model.json": False}
    assert mounted.read("model.json") == b"old"
