import errno
import os

import pytest

import bayes_spark as bs
from bayes_spark.storage.committer import Committer
from bayes_spark.storage.files import LocalFolder, room_in


def fill_disk(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)


def files_in(folder):
    return [path.name for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("step", ["write", "create"])
def test_a_full_disk_is_named_and_leaves_no_draft(tmp_path, monkeypatch, step):
    fill_disk(monkeypatch)
    with pytest.raises(bs.BayesError, match=f"no room to write {tmp_path}") as caught:
        getattr(LocalFolder(tmp_path), step)("log/1.json", b"{}")
    assert caught.value.exit_status == 1
    assert files_in(tmp_path) == []


def test_scores_that_cannot_be_committed_give_their_room_back(tmp_path, monkeypatch):
    committer = Committer(LocalFolder(tmp_path))
    committer.folder.write(f"{committer.staging}/new/part.c000.csv", b"id\n1\n")
    fill_disk(monkeypatch)
    with pytest.raises(bs.BayesError, match="no room"):
        committer.commit(lambda last: {})
    committer.discard()
    assert files_in(tmp_path) == []


def test_a_full_disk_in_a_task_is_reported_without_its_traceback():
    report = "Traceback (most recent call last):\n...\nOSError: [Errno 28] No space left on device"
    with pytest.raises(bs.BayesError, match="no room to write out") as caught, room_in("out"):
        raise RuntimeError(report)
    assert "Traceback" not in str(caught.value)
