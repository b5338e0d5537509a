"""Updates of one model that overlap, as those of a scheduler's backfill do."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark.storage.store import Store

TABLE = customers(1400, days=7)
DAYS = [f"2026-01-0{day}" for day in range(1, 8)]


@pytest.mark.parametrize(("classifier", "runs"), [("auto", 2), ("tan", 6)])
def test_each_racing_update_is_in_the_model_or_has_failed(tmp_path, monkeypatch, classifier, runs):
    options = {"label": "churn", "classifier": classifier, "update_by": "dt", "ignore": "id"}
    in_turn = bs.train(TABLE, **options, partition={"dt": DAYS[0]}, model=tmp_path)
    days, save, first = DAYS[1 : runs + 1], Store.save, in_turn.version
    all_are_ready, saved = threading.Barrier(runs, timeout=120), []

    def save_together(store, updated, promote):
        if updated.trained_on["parent"] == first:
            all_are_ready.wait()
        save(store, updated, promote)
        saved.append([str(part.key[0]) for part in updated.history[1:]])

    monkeypatch.setattr(Store, "save", save_together)
    with ThreadPoolExecutor(runs) as pool:
        racing = {
            day: pool.submit(bs.update, tmp_path, TABLE, partition={"dt": day}) for day in days
        }
    failed = {day: error for day, run in racing.items() if (error := run.exception())}
    assert all(isinstance(error, bs.ConflictError) for error in failed.values())
    assert len(failed) <= max(runs - 3, 0)  # Each tries three times, and each round has a winner.
    held = [str(part.key[0]) for part in bs.load(tmp_path).history]
    assert held == [DAYS[0], *(day for day in days if day not in failed)]

    for day in failed:
        bs.update(tmp_path, TABLE, partition={"dt": day})
    # `auto` takes a day's sums at the values that it has then, so the order is the one that won.
    order = dict.fromkeys(day for own in sorted(saved, key=len) for day in own)
    assert sorted(order) == days
    for day in order:
        in_turn = bs.update(in_turn, TABLE, partition={"dt": day})
    found = bs.load(tmp_path)
    assert found.rows == in_turn.rows
    np.testing.assert_allclose(found.predict_proba(TABLE), in_turn.predict_proba(TABLE), atol=1e-9)
