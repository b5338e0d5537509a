import json
import shutil

import numpy as np
import pyarrow as pa
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark import codec
from bayes_spark.storage.files import LocalFolder, redacted
from bayes_spark.storage.store import split_address

TABLE = customers().append_column("shop", [[f"shop {n % 400}" for n in range(2000)]])


@pytest.fixture(scope="module")
def models():
    return [bs.train(TABLE, label="churn", classifier=c, update_by="dt") for c in ("tan", "naive")]


@pytest.fixture
def saved(models, tmp_path):
    bs.save(models[0], tmp_path)
    return tmp_path / "versions" / models[0].version


def test_a_loaded_model_is_the_saved_one(models, saved, tmp_path):
    loaded = bs.load(tmp_path)
    assert loaded.sealed().version == models[0].version
    assert loaded.trained_on["rows"] == 2000
    np.testing.assert_array_equal(loaded.predict_proba(TABLE), models[0].predict_proba(TABLE))
    assert json.loads((saved / "model.json").read_text())["model"]["classes"] == ["no", "yes"]
    assert pa.ipc.open_file(saved / "tables.arrow").read_all().num_columns


def test_versions_are_listed_named_and_promoted(models, tmp_path):
    first, second = (model.version for model in models)
    for model in models:
        bs.save(model, tmp_path)
    assert bs.load(tmp_path).version == second
    assert bs.load(f"{tmp_path}@{first}").version == first
    bs.promote(f"{tmp_path}@{first}")
    listed = [(v["version"], v["current"]) for v in bs.versions(tmp_path)]
    assert listed == [(first, True), (second, False)]
    with pytest.raises(bs.BayesError, match="no version 123"):
        bs.load(f"{tmp_path}@123")


@pytest.mark.parametrize("name", ["model.json", "tables.arrow"])
def test_a_file_cut_short_is_refused_and_saving_again_mends_it(models, saved, tmp_path, name):
    (saved / name).write_bytes((saved / name).read_bytes()[:-40])
    with pytest.raises(bs.BayesError, match="damaged"):
        bs.load(tmp_path)
    bs.save(models[0], tmp_path)
    assert bs.load(tmp_path).version == models[0].version


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 99', "format 99.*Upgrade"),
        ('"rows": 2000', '"rows": 1', "changed"),
    ],
)
def test_a_newer_or_edited_file_is_refused(saved, tmp_path, old, new, message):
    (saved / "model.json").write_text((saved / "model.json").read_text().replace(old, new))
    with pytest.raises(bs.BayesError, match=message):
        bs.load(tmp_path)


def test_damaged_statistics_stop_an_update_but_not_scoring(saved, tmp_path):
    for file in (tmp_path / "statistics").glob("*.arrow"):
        file.write_bytes(b"")
    assert len(bs.score(tmp_path, TABLE)) == 2000
    with pytest.raises(bs.BayesError, match=r"statistics .* damaged"):
        bs.update(tmp_path, window=2)


def test_adding_partitions_again_mends_their_statistics(saved, tmp_path):
    for file in (tmp_path / "statistics").glob("*.arrow"):
        file.write_bytes(file.read_bytes()[:-40])
    bs.update(tmp_path, TABLE)
    assert bs.update(tmp_path, window=2).rows == 800


def test_missing_statistics_are_not_copied_to_another_store(saved, tmp_path):
    bs.save(bs.load(tmp_path), tmp_path / "whole")
    shutil.rmtree(tmp_path / "statistics")
    assert bs.update(tmp_path / "whole", window=2).rows == 800
    with pytest.raises(bs.BayesError, match="missing or damaged"):
        bs.save(bs.load(tmp_path), tmp_path / "copy")
    assert not (tmp_path / "copy").exists()


def test_a_changed_copy_is_not_saved_under_the_originals_version(saved, tmp_path):
    with pytest.raises(bs.BayesError, match="changed copy"):
        bs.save(bs.load(tmp_path).for_scoring("uniform"), tmp_path / "copy")


def test_a_model_of_an_earlier_release_is_saved_under_its_version(tmp_path, monkeypatch):
    model = bs.train(TABLE, label="churn", classifier="naive", model=tmp_path / "old")
    monkeypatch.setattr(codec, "digest", lambda value: "the hash with a field added since")
    bs.save(bs.load(tmp_path / "old"), tmp_path / "new")
    assert bs.load(tmp_path / "new").version == model.version


def test_a_log_entry_states_its_format_and_a_newer_one_is_refused(models, saved, tmp_path):
    file = tmp_path / "log" / "00000001.json"
    entry = json.loads(file.read_text())
    assert entry.pop("log_format") == 1
    file.write_text(json.dumps(entry))
    assert bs.load(tmp_path).version == models[0].version
    file.write_text(json.dumps(entry | {"log_format": 2}))
    with pytest.raises(bs.BayesError, match=r"format 2.*Upgrade"):
        bs.load(tmp_path)
    with pytest.raises(bs.BayesError, match=r"format 2.*Upgrade"):
        bs.save(models[1], tmp_path)
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("writes", range(4))
def test_a_reader_never_sees_half_a_model(models, saved, tmp_path, monkeypatch, writes):
    draft, allowed = LocalFolder._draft, iter(range(writes * 4))

    def fail_in_time(*arguments):
        if next(allowed, None) is None:
            raise OSError("disk full")
        return draft(*arguments)

    monkeypatch.setattr(LocalFolder, "_draft", fail_in_time)
    with pytest.raises(OSError, match="disk full"):
        bs.save(models[1], tmp_path)
    assert bs.load(tmp_path).version == models[0].version


def test_a_place_that_holds_something_else_is_refused(models, tmp_path):
    (tmp_path / "data.parquet").write_text("rows")
    for place in (tmp_path, tmp_path / "data.parquet"):
        with pytest.raises(bs.BayesError, match="something other than models"):
            bs.save(models[0], place)
    with pytest.raises(bs.BayesError, match="no model at"):
        bs.load(tmp_path)


@pytest.mark.parametrize(
    ("address", "parts"),
    [
        ("abfss://box@account/models/m", ("abfss://box@account/models/m", None)),
        ("abfss://box@account/models/m@1f2e", ("abfss://box@account/models/m", "1f2e")),
        ("abfss://box@account", ("abfss://box@account", None)),
        ("/home/a@b/m", ("/home/a@b/m", None)),
        ("m@1f2e", ("m", "1f2e")),
    ],
)
def test_only_the_last_segment_names_a_version(address, parts):
    assert split_address(address) == parts


def test_a_password_is_cut_from_an_address():
    assert redacted("s3a://key:se/cret@bucket/m") == "s3a://bucket/m"
    assert redacted("abfss://box@account/m") == "abfss://box@account/m"
