import subprocess
import sys
from threading import Event
from zipfile import ZipFile

import pyarrow as pa
import pytest

from bayes_spark.spark import tasks
from bayes_spark.spark import tasks as inlet

WORKER = """
import sys
from zipimport import zipimporter
from bayes_spark.spark.tasks import _run

sys.path.append(sys.argv[1])
import shipped.first
assert list(_run(sorted, iter([2, 1]))) == [1, 2]
assert not any(isinstance(finder, zipimporter) for finder in sys.path_importer_cache.values())
import shipped.second
print(shipped.second.VALUE)
"""


def test_a_later_task_still_imports_from_a_shipped_zip(tmp_path):
    with ZipFile(tmp_path / "job.zip", "w") as archive:
        for name in ("__init__", "first", "second"):
            archive.writestr(f"shipped/{name}.py", f"VALUE = {name!r}")
    command = [sys.executable, "-c", WORKER, tmp_path / "job.zip"]
    assert subprocess.check_output(command, text=True) == "second\n"


@pytest.mark.parametrize("fails", [False, True])
def test_a_task_that_cannot_send_reads_a_bounded_way_ahead_and_loses_nothing(monkeypatch, fails):
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr(inlet, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(inlet, "_BYTES_AHEAD", 3 * 8)
    read = [Event() for _ in range(8)]

    def from_the_jvm():
        for i, event in enumerate(read):
            event.set()
            yield pa.record_batch([pa.array([i])], ["i"])
        if fails:
            raise OSError("cut short")

    results = tasks._run(iter, from_the_jvm())
    sent = [next(results)]
    assert read[3].wait(30)
    assert not read[4].wait(0.1)
    sent += [next(results) for _ in read[1:]]
    assert [batch["i"][0].as_py() for batch in sent] == list(range(8))
    with pytest.raises(OSError if fails else StopIteration):
        next(results)
