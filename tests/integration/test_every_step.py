"""A run that dies before each of its writes in turn.

Death is an exception that no handler catches, after which every write fails, clean-up included:
to the storage, the same as SIGKILL. test_cluster.py kills real drivers, which takes a JVM each.
"""

import itertools
from contextlib import suppress

import pytest
from made_up import customers
from pyspark.sql import DataFrameWriter, DataFrameWriterV2

import bayes_spark as bs
from bayes_spark.spark.folders import HadoopFolder
from bayes_spark.storage import object_store
from bayes_spark.storage.files import LocalFolder
from tests.integration.cases import DAY_1, DAY_2, TRAINING, rows_of

pytestmark = pytest.mark.integration

FOLDER_WRITES = ("write", "create", "move", "delete")
WRITES = {
    LocalFolder: FOLDER_WRITES,
    HadoopFolder: (*FOLDER_WRITES, "_upload_new"),
    DataFrameWriter: ("save",),
    DataFrameWriterV2: ("create", "overwrite", "replace"),
}


class Killed(BaseException):
    pass


def finishes_within(steps, work):
    """Run `work`, and kill it before any write beyond the first `steps`."""
    made = itertools.count()

    def counted(write):
        def attempt(*arguments, **options):
            if next(made) >= steps:
                raise Killed
            return write(*arguments, **options)

        return attempt

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for owner, names in WRITES.items():
            for name in names:
                patch.setattr(owner, name, counted(getattr(owner, name)))
        work()
        return True
    return False


@pytest.mark.parametrize("format", ["parquet", "delta", "iceberg"])
def test_a_killed_rerun_leaves_the_old_scores_or_the_new(lake, plain, models, tmp_path, format):
    output, table = str(tmp_path / "scores"), lake.read.parquet(plain)
    bs.score(models[0], table, output=output, output_format=format)
    others = rows_of(bs.score(models[0], table, where=f"dt != '{DAY_2}'"))
    day = [rows_of(bs.score(model, table, partition={"dt": DAY_2})) for model in models]

    held, outcomes = 0, []
    for steps in itertools.count():
        other = 1 - held
        finished = finishes_within(
            steps,
            lambda new=models[other]: bs.score(new, table, output=output, partition={"dt": DAY_2}),
        )
        is_marked_whole = format != "parquet" or (tmp_path / "scores/_SUCCESS").exists()
        allowed = [sorted(others + rows) for rows in day]
        if is_marked_whole:
            assert rows_of(lake.read.load(output, format)) in allowed
        if format == "parquet":
            # The next run finishes a committed write on opening, even if it then is refused.
            with pytest.raises(bs.BayesError, match="has scores already"):
                bs.score(models[0], table, output=output)
        held = allowed.index(rows_of(lake.read.load(output, format)))
        outcomes.append("new" if held == other else "old")
        if finished:
            break

    assert outcomes == sorted(outcomes, reverse=True)
    assert outcomes[0] == "old"
    assert outcomes[-2:] == ["new", "new"]


@pytest.mark.parametrize(
    ("format", "leftover"),
    [("delta", "_delta_log/.0.json.tmp"), ("iceberg", "metadata/1f0e6c2a-77.metadata.json")],
)
def test_a_killed_first_run_does_not_block_the_next(
    lake, plain, models, tmp_path, format, leftover
):
    folder = LocalFolder(tmp_path / "scores")
    folder.write(leftover, b"")  # as after a kill within the commit that creates the table

    def score():
        bs.score(models[0], plain, output=folder.uri, output_format=format, partition={"dt": DAY_1})

    # Create, and then die. Delta's unfinished log is first removed, and Spark stages its rows.
    assert not finishes_within(3 if format == "delta" else 1, score)
    assert lake.read.load(folder.uri, format).isEmpty()
    score()
    assert lake.read.load(folder.uri, format).count() == 200


@pytest.mark.parametrize("storage", ["local", "s3"])
def test_a_killed_update_leaves_the_old_model_or_the_new(lake, tmp_path, storage, monkeypatch):
    monkeypatch.setattr(object_store, "LEASE_SECONDS", 4.0)
    table, second = customers(600, days=2), {"partition": {"dt": DAY_2}}
    old = bs.train(table, **TRAINING, update_by=["dt"], partition={"dt": DAY_1})
    new = bs.update(old, table, **second)

    for steps in itertools.count():
        store = f"{'s3a://lake/killed' if storage == 's3' else tmp_path}/{steps}"
        bs.save(old, store)
        finished = finishes_within(steps, lambda at=store: bs.update(at, table, **second))
        assert bs.load(store).version in (old.version, new.version)
        bs.update(store, table, **second)
        # Dropping a day reads the other's stored statistics, so they too must be whole.
        assert bs.load(store).version == new.version
        assert bs.update(bs.load(store), drop={"dt": DAY_1}).rows == 300
        if finished:
            break

    assert steps >= 5
