import json
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.read import routes
from bayes_spark.storage import object_store as claims
from bayes_spark.storage.arrow_files import BucketFolder, arrow_filesystem
from tests.integration.cases import DAY_1, DAY_2, TRAINING, rows_of
from tests.integration.servers import ACCESS_KEY, SECRET_KEY

pytestmark = pytest.mark.integration


def both_clients(lake, uri):
    """The folder as a classic driver sees it, and as a Spark Connect client does."""
    return open_folder(uri, lake), BucketFolder(arrow_filesystem(lake, uri, writes=True), uri)


def everything_in(folder, path=""):
    for name, is_folder in folder.children(path).items():
        child = f"{path}/{name}".lstrip("/")
        yield from everything_in(folder, child) if is_folder else [folder.read(child)]


@pytest.fixture(scope="module")
def table(lake):
    uri = "s3a://lake/customers"
    lake.createDataFrame(customers(600, days=3).to_pandas()).write.partitionBy("dt").parquet(uri)
    return uri


def test_a_night_on_s3_reads_directly_and_shows_no_key(lake, table, caplog):
    model, output = "s3a://lake/night/model", "s3a://lake/night/scores"
    with caplog.at_level(logging.DEBUG, "bayes_spark"):
        trained = bs.train(table, **TRAINING, update_by=["dt"], where=f"dt <= '{DAY_2}'")
        bs.save(trained, model)
        updated = bs.update(model, table, partition={"dt": "2026-01-03"})
        for day in (DAY_1, DAY_2, DAY_2):
            summary = bs.score(model, table, output=output, partition={"dt": day})

    assert trained.trained_on["source"] == summary["input"]["source"] == "direct"
    assert [entry["version"] for entry in bs.versions(model)] == [trained.version, updated.version]
    expected = bs.score(updated, table, where=f"dt <= '{DAY_2}'", reader="spark")
    assert rows_of(lake.read.parquet(output)) == rows_of(expected)
    stored = b"".join(everything_in(open_folder("s3a://lake/night", lake))).decode("latin-1")
    assert updated.version in stored
    for key in (ACCESS_KEY, SECRET_KEY):
        assert key not in stored + caplog.text + json.dumps(summary, default=str)


def test_under_any_other_setting_spark_fetches_the_files(lake, table, monkeypatch):
    expected = bs.train(table, **TRAINING)
    lake.conf.set("fs.s3a.bucket.lake.user.agent.prefix", "nightly")
    try:
        fetched = bs.train(table, **TRAINING)
        bs.score(fetched, table, output="s3a://lake/fetched", partition={"dt": DAY_1})
        monkeypatch.setattr(routes, "LARGEST_WHOLE_BYTES", 100)
        large = bs.train(table, **TRAINING)
    finally:
        lake.conf.unset("fs.s3a.bucket.lake.user.agent.prefix")

    assert (fetched.trained_on["source"], large.trained_on["source"]) == ("bytes", "bytes")
    assert fetched.version == large.version == expected.version
    assert lake.read.parquet("s3a://lake/fetched").count() == 200


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_delta_and_iceberg_tables_work_on_s3(lake, table, format):
    model, output = bs.train(table, **TRAINING), f"s3a://lake/{format}/scores"
    bs.score(model, table, output=output, output_format=format)

    again = bs.train(output, **TRAINING, features=list(model.features))
    assert again.trained_on["source"] == "direct"
    assert again.rows == 600


def test_of_four_writers_at_once_exactly_one_creates_the_file(lake, monkeypatch):
    monkeypatch.setattr(claims, "LEASE_SECONDS", 20.0)
    folders = [*both_clients(lake, "s3a://lake/race")] * 2
    together = threading.Barrier(len(folders))

    def create(number):
        together.wait()
        return folders[number].create("log/1.json", bytes([number]))

    with ThreadPoolExecutor(len(folders)) as pool:
        created = list(pool.map(create, range(len(folders))))

    assert sum(created) == 1
    assert list(everything_in(folders[0])) == [bytes([created.index(True)])]


def test_the_claim_of_a_killed_writer_holds_others_back_until_it_lapses(lake, monkeypatch):
    monkeypatch.setattr(claims, "LEASE_SECONDS", 4.0)
    folder = open_folder("s3a://lake/lapsed", lake)
    started = time.monotonic()
    folder.write("log/.claims/1.json.killed", b"")

    assert folder.create("log/1.json", b"mine")
    assert time.monotonic() - started > 3
