import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bayes_spark.lake import s3

pytestmark = pytest.mark.integration


def hadoop(lake, uri):
    path = lake._jvm.org.apache.hadoop.fs.Path(uri)
    return path.getFileSystem(lake._jsc.hadoopConfiguration()), path


@pytest.mark.parametrize("create", [s3.create_if_absent, s3._create_under_claim])
def test_of_four_writers_at_once_exactly_one_creates_the_object(lake, create):
    file_system, path = hadoop(lake, f"s3a://lake/race/{create.__name__}/1.json")
    together = threading.Barrier(4)

    def write(content):
        together.wait()
        return create(file_system, path, content)

    contents = [b"a", b"b", b"c", b"d"]
    with ThreadPoolExecutor(4) as pool:
        created = list(pool.map(write, contents))

    assert sum(created) == 1
    assert s3._download(file_system, path) == contents[created.index(True)]
    assert len(file_system.listStatus(path.getParent())) == 1


def test_the_claim_of_a_killed_writer_holds_others_back_until_it_lapses(lake, monkeypatch):
    monkeypatch.setattr(s3, "CLAIM_SECONDS", 4.0)
    file_system, path = hadoop(lake, "s3a://lake/lapsed/1.json")
    started = time.monotonic()
    file_system.create(path.suffix(".killed.claim"), True).close()

    assert s3._create_under_claim(file_system, path, b"mine")
    assert time.monotonic() - started > 3
