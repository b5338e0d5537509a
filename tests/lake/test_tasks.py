import subprocess
import sys
from zipfile import ZipFile

WORKER = """
import sys
from zipimport import zipimporter
from bayes_spark.lake.tasks import _run

sys.path.append(sys.argv[1])
import shipped.first
assert list(_run(reversed, [1, 2])) == [2, 1]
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
