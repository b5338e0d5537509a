import json
import os
import sys

import pytest

import bayes_spark as bs
from tests.integration.cases import DAY_1, DAY_2, TRAINING, rows_of
from tests.integration.servers import ACCESS_KEY, ROOT, SECRET_KEY, run

pytestmark = pytest.mark.integration


def test_spark_connect_gives_what_a_classic_session_does(
    lake, connect_url, bundle, plain, tmp_path
):
    client = [sys.executable, "-m", "tests.integration.connect_client"]
    keys = os.environ | {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
    found = json.loads(run([*client, connect_url, bundle, plain, tmp_path], cwd=ROOT, env=keys))

    trained = bs.train(plain, **TRAINING, update_by=["dt"], where=f"dt <= '{DAY_2}'")
    updated = bs.update(trained, plain, partition={"dt": "2026-01-03"})
    expected = rows_of(bs.score(updated, plain, partition={"dt": DAY_1}))
    assert not found["has_jvm"]
    assert found["versions"] == [trained.version, updated.version]
    assert bs.load("s3a://lake/connect/model").version == updated.version
    assert list(map(tuple, found["lazy"])) == expected
    for output, format in found["outputs"].items():
        assert rows_of(lake.read.load(output, format)) == expected
    assert found["accuracy"] == pytest.approx(bs.evaluate(updated, plain).accuracy)
    assert found["snapshot"] == "2"
    older = bs.train(plain, **TRAINING, where="age > 30", reader="spark").version
    assert found["filtered"] == [["direct", older], ["bytes", older]]
    assert found["altered"] == [[[1, "old"]], [[1, None]]]
    assert "agee" in found["mistake"]
