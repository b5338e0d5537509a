"""Whole stores, as the releases wrote them, with what each version scored and flagged."""

import json
import shutil
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from released import FOLDER, read_rows

import bayes_spark as bs
from bayes_spark import codec

STORES = FOLDER / "format-1-stores"
ROWS = read_rows(STORES)
PROBE = ROWS.take(np.arange(0, len(ROWS), 50))
KINDS = sorted(file.parent.name for file in STORES.glob("*/_recorded.json"))
LAST_DAY = ROWS.filter(pc.field("day") == 4)


@pytest.fixture
def store(kind, tmp_path):
    return shutil.copytree(STORES / kind, tmp_path / "model")


def assert_as_recorded(store, kind, version):
    recorded = json.loads((STORES / kind / "_recorded.json").read_text())["versions"][version]
    model = bs.load(f"{store}@{version}")
    assert (model.version, model.positive) == (version, recorded["flagged"])
    found = model.predict_proba(PROBE)[:, 1]
    np.testing.assert_allclose(found, recorded["probabilities"], rtol=0, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_every_version_scores_as_it_did_here_and_saved_elsewhere(kind, store, tmp_path):
    for version in json.loads((store / "_recorded.json").read_text())["versions"]:
        assert_as_recorded(store, kind, version)
        bs.save(bs.load(f"{store}@{version}"), tmp_path / "copy")
        bs.save(bs.load(tmp_path / "copy"), tmp_path / "second")
        assert_as_recorded(tmp_path / "second", kind, version)
    with pytest.raises(bs.BayesError, match="changed copy"):
        bs.save(replace(bs.load(store), rows=1), tmp_path / "changed")


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "fixed" not in kind])
def test_it_takes_an_update_drops_a_partition_and_is_pruned(kind, store):
    old = bs.load(store)
    first = {"dt": date(2026, 1, 1)} if old.options.update_by == ("dt",) else {"day": 1}
    updated = bs.update(store, LAST_DAY, where="", forget="window")
    assert updated.rows == old.rows + len(LAST_DAY) and updated.positive == old.positive
    assert bs.evaluate(updated, ROWS).log_loss < 1.03 * bs.evaluate(old, ROWS).log_loss
    assert bs.update(store, drop=first).rows == updated.rows - old.history[0].rows
    assert old.version in bs.prune(store, keep=1)["removed"]
    assert len(bs.update(store, window=1).history) == 1


@pytest.mark.parametrize("kind", ["auto-text", "auto-zoned", "first-auto"])
def test_a_first_update_leaves_exact_profiles_and_no_sample(kind, store):
    old = bs.load(store)
    dropped = bs.update(
        store, drop=dict(zip(old.options.update_by, old.history[0].key, strict=True))
    )
    for before, after in zip(old.history[1:], bs.load(store).history, strict=True):
        assert "sample" not in after.statistics()
        assert len({codec.digest(part.statistics()["profile"]) for part in (before, after)}) == 1
    # The drop leaves 600 rows, which may be too few to keep a weak column.
    assert dropped.features.keys() >= old.features.keys() - {"at", "plan"}
    assert bs.evaluate(dropped, LAST_DAY).log_loss < 1.05 * bs.evaluate(old, LAST_DAY).log_loss
    bs.prune(store, keep=1)
    assert not any('"sample"' in file.read_text() for file in store.glob("statistics/*.json"))


@pytest.mark.parametrize("kind", ["auto-monotone", "auto-monotone-positive"])
def test_a_constraint_holds_the_same_way_after_an_update(kind, store):
    debts = pa.table({"debt": np.geomspace(100, 10_000, 30), "plan": ["plus"] * 30})
    bad = bs.update(store, LAST_DAY).predict_proba(debts)[:, 0]
    assert (np.diff(bad) >= -1e-12).all() and bad[-1] > bad[0] + 0.3


@pytest.mark.parametrize("kind", ["naive-filtered"])
def test_the_window_and_the_filter_in_its_log_are_repeated(kind, store):
    with pytest.raises(bs.BayesError, match="region = 'north'"):
        bs.update(store, LAST_DAY)
    assert bs.update(store, LAST_DAY, where="").trained_on["dropped"] == ["dt=2026-01-01"]


@pytest.mark.parametrize("kind", ["naive-csv", "first-naive-csv"])
def test_a_model_of_csv_reads_a_later_file_with_the_same_spellings(kind, store, tmp_path):
    header = "status\tdebt\tplan\topened\tday\n"
    (file := tmp_path / "later.tsv").write_text(header + "bad\t2.500,50\tpro\t25/02/2025\t4\n")
    twin = pa.table({"debt": [2500.5], "plan": ["pro"], "opened": [date(2025, 2, 25)]})
    model = bs.load(store)
    assert bs.evaluate(model, file).log_loss == pytest.approx(
        -np.log(model.predict_proba(twin)[0, 0])
    )
    assert bs.update(model, file).rows == model.rows + 1
