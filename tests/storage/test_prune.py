"""Challengers, aliases, and the removal of old versions."""

import shutil
from contextlib import suppress
from itertools import count

import pyarrow.compute as pc
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark.api.models import open_store
from bayes_spark.cli.main import run
from bayes_spark.storage.files import LocalFolder
from bayes_spark.storage.log import Log

TABLE = customers(700, days=7).select(["plan", "churn", "dt"])
DAYS = [TABLE.filter(pc.equal(TABLE["dt"], day)) for day in TABLE["dt"].unique()]
NAIVE = {"label": "churn", "classifier": "naive", "update_by": "dt"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    bs.train(DAYS[0], model=folder, **NAIVE)
    for day in DAYS[1:4]:
        bs.update(folder, day, window=2)
    return folder


@pytest.fixture
def store(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def listed(store):
    return [entry["version"] for entry in bs.versions(store)]


def files(store):
    return {path.relative_to(store) for path in store.rglob("*") if path.is_file()}


def assert_whole(store):
    for version in listed(store):
        model = bs.load(f"{store}@{version}")
        assert all(part.statistics() for part in model.history) and model.track_record.unpacked()


def test_a_challenger_is_stored_named_and_only_then_made_current(store):
    champion = bs.promote(store, alias="champion").version
    trained = bs.train(DAYS[4], model=store, no_promote=True, **NAIVE).version
    assert bs.load(f"{store}@latest").version == trained
    assert run(["promote", "--model", f"{store}@latest", "--alias", "challenger"]) == 0
    updated = bs.update(store, DAYS[4], no_promote=True).version
    assert [bs.load(f"{store}{at}").version for at in ("", "@latest")] == [champion, updated]
    bs.promote(f"{store}@challenger")
    assert [(v["current"], v["aliases"]) for v in bs.versions(store)[3:]] == [
        (False, ["champion"]),
        (True, ["challenger"]),
        (False, []),
    ]
    bs.promote(store, remove_alias="champion")
    with pytest.raises(bs.BayesError, match="no version champion"):
        bs.load(f"{store}@champion")


def test_a_first_version_that_is_not_promoted_is_not_current(tmp_path):
    version = bs.train(DAYS[0], model=tmp_path, no_promote=True, **NAIVE).version
    with pytest.raises(bs.BayesError, match="No version is current"):
        bs.load(tmp_path)
    assert bs.promote(f"{tmp_path}@latest").version == bs.load(tmp_path).version == version


@pytest.mark.parametrize("alias", ["latest", "0123456789abcdef", "abcdef0123456789", "a/b", ""])
def test_an_alias_that_could_not_be_told_from_something_else_is_refused(store, alias):
    with pytest.raises(bs.BayesError, match="cannot be an alias"):
        bs.promote(store, alias=alias)


def test_aliases_outlive_an_entry_of_an_earlier_release(store):
    named, log = bs.promote(store, alias="champion").version, Log(LocalFolder(store), "log")
    log.append(log.head(), {"action": "promote", "version": listed(store)[0], "trained_on": {}})
    assert bs.load(f"{store}@champion").version == named


def test_prune_spares_the_newest_the_current_and_the_named(store):
    first, second, third, fourth = listed(store)
    bs.promote(f"{store}@{first}", alias="audit")
    bs.promote(f"{store}@{third}")
    before = files(store)
    planned = bs.prune(store, keep=1, dry_run=True)
    assert files(store) == before
    assert (planned["removed"], planned["kept"]) == ([second], [first, third, fourth])
    assert bs.prune(store, keep=1) == planned | {"dry_run": False}
    assert listed(store) == [first, third, fourth]
    assert {path.name for path in (store / "versions").iterdir()} == {first, third, fourth}
    assert bs.load(store).version == third and bs.load(f"{store}@latest").version == fourth
    assert_whole(store)
    with pytest.raises(bs.BayesError, match="no version"):
        bs.load(f"{store}@{second}")


def test_prune_leaves_only_what_a_copy_of_the_model_has(store, tmp_path):
    table = bs.monitor(store)
    assert run(["prune", "--model", str(store), "--keep", "1"]) == 0
    bs.save(bs.load(store), tmp_path / "copy")
    left, copied = (
        {p for p in files(s) if p.parts[0] != "log"} for s in (store, tmp_path / "copy")
    )
    assert left == copied and bs.monitor(store) == table
    after = files(store)
    assert bs.prune(store, keep=1)["removed"] == [] and files(store) == after


def test_an_update_of_a_pruned_version_still_conflicts(store):
    stale = bs.update(bs.load(f"{store}@{listed(store)[0]}"), DAYS[5], window=1)
    bs.prune(store, keep=1)
    with pytest.raises(bs.ConflictError):
        bs.save(stale, store)


def test_a_model_that_was_read_whole_outlives_its_files(store):
    model = open_store(store)[0].load(eager=True)
    shutil.rmtree(store)
    bs.save(model, store)
    assert_whole(store)


class Killed(BaseException):
    pass


def at_each_step(original, tmp_path, monkeypatch, action, meanwhile):
    """Copies of the store, in each of which `action` was cut into before another of its changes."""
    for step in count():
        store, left = shutil.copytree(original, tmp_path / str(step)), [step]
        with monkeypatch.context() as patch:
            for name in ("write", "create", "move", "delete"):
                do = getattr(LocalFolder, name)

                def change(*arguments, do=do, store=store, left=left):
                    left[0] -= 1
                    if left[0] == -1:
                        meanwhile(store)
                    return do(*arguments)

                patch.setattr(LocalFolder, name, change)
            with suppress(Killed):
                action(store)
        if left[0] >= 0:
            assert step > 3
            return
        yield store


def kill(store):
    raise Killed


def prune(store):
    bs.prune(store, keep=1)


def add_an_old_day(store):
    """Its statistics are among those that a prune removes."""
    bs.update(store, DAYS[0], forget="window")


def test_a_killed_prune_loses_nothing_and_the_next_finishes(original, tmp_path, monkeypatch):
    for store in at_each_step(original, tmp_path, monkeypatch, prune, kill):
        assert_whole(store)
        add_an_old_day(store)
        prune(store)
        assert len(listed(store)) == 1 and not list((store / "_pruning").iterdir())
        assert_whole(store)


@pytest.mark.parametrize("pair", [(prune, add_an_old_day), (add_an_old_day, prune), (prune, prune)])
def test_a_prune_and_another_run_may_meet_at_any_step(original, tmp_path, monkeypatch, pair):
    for store in at_each_step(original, tmp_path, monkeypatch, *pair):
        assert len(bs.load(store).history) == 2 + (add_an_old_day in pair)
        shutil.rmtree(store / "_pruning", ignore_errors=True)
        assert_whole(store)


def test_a_version_that_is_promoted_during_a_prune_stays_or_is_refused(
    original, tmp_path, monkeypatch
):
    oldest, promoted = listed(original)[0], set()

    def go_back(store):
        with suppress(bs.BayesError):
            promoted.add(bs.promote(f"{store}@{oldest}") and store)

    for store in at_each_step(original, tmp_path, monkeypatch, prune, go_back):
        assert (bs.load(store).version == oldest) == (store in promoted)
        assert_whole(store)
    assert promoted
