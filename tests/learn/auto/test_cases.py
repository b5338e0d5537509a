"""Inputs that have gone wrong in learners of this kind."""

import numpy as np
import pyarrow as pa
import pytest
from base_table import base, log_loss

import bayes_spark as bs

FIRST_DAY = np.datetime64("2026-01-01")


def labelled(rng, log_odds, **columns):
    return pa.table({"y": rng.logistic(size=len(log_odds)) < log_odds, **columns})


def day(number, rows=400, **columns):
    return base(rows, seed=number, day=[number] * rows, **columns)


def test_special_codes_in_a_number_have_their_own_rates():
    rng, rates = np.random.default_rng(0), {-9: 0.93, -8: 0.06, -7: 0.93}
    x = np.round(rng.gamma(4, 10, 20_000), 1)
    log_odds = (x - 40) / 20 - 1
    for i, (code, rate) in enumerate(rates.items()):
        x[80 * i : 80 * i + 80], log_odds[80 * i : 80 * i + 80] = code, np.log(rate / (1 - rate))
    model = bs.train(labelled(rng, log_odds, x=x), label="y")
    found = model.predict_proba(pa.table({"x": list(rates)}))[:, 1]
    np.testing.assert_allclose(found, list(rates.values()), atol=0.1)


def test_a_crossed_column_may_grow_in_an_update():
    rng = np.random.default_rng(0)

    def rows(number, values):
        shop, side = rng.integers(0, values, 4000), rng.integers(0, 2, 4000)
        columns = {"shop": np.char.add("s", shop.astype(str)), "side": side > 0}
        return labelled(rng, 4.0 * ((shop + side) % 2) - 2, day=[number] * 4000, **columns)

    model = bs.update(bs.train(rows(1, 60), label="y", update_by="day"), rows(2, 64))
    new = pa.table({"shop": ["s62", "s62", "s63", "s63"], "side": [False, True] * 2})
    np.testing.assert_allclose(model.predict_proba(new)[:, 1], [0.12, 0.88, 0.88, 0.12], atol=0.2)


def asks_for_training(model):
    return [text for text in model.notices if '"c"' in text and "train again" in text]


@pytest.mark.parametrize("classifier", ["auto", "naive", "tan"])
@pytest.mark.parametrize(
    ("first", "later"),
    [
        (["a"] * 400, lambda x: np.where(x > 22, "a", "b")),
        (["a"] * 400, ["b"] * 400),
        ([0] * 400, lambda x: x),
        ([0] * 400, lambda x: np.where(x > 22, "low", "high")),
        ([False] * 400, [True] * 400),
        (pa.nulls(400), lambda x: x),
        (pa.nulls(400, pa.string()), lambda x: np.where(x > 22, "a", "b")),
        ([np.nan] * 400, lambda x: x),
    ],
)
def test_a_column_that_starts_to_vary_asks_for_training_by_name(classifier, first, later):
    model = bs.train(day(1, c=first), label="y", update_by="day", classifier=classifier)
    model = bs.update(model, day(2, c=first))
    assert not asks_for_training(model)
    model = bs.update(model, day(3, c=later))
    assert asks_for_training(model) == model.trained_on["warnings"] != []
    assert asks_for_training(bs.update(model, day(4)))


@pytest.mark.parametrize("classifier", ["auto", "naive", "tan"])
def test_the_only_column_is_learned_once_it_varies(classifier):
    first, later = day(1, c=["a"] * 400), day(2, c=lambda x: np.where(x > 22, "a", "b"))
    model = bs.train(
        first.select(["y", "day", "c"]), label="y", update_by="day", classifier=classifier
    )
    model = bs.update(model, later)
    high, low = model.predict_proba(pa.table({"c": ["a", "b"]}))[:, 1]
    assert high > 1.5 * low and not asks_for_training(model)


def test_idle_columns_of_a_csv_file_are_read_as_in_training(tmp_path):
    def file(number, c):
        lines = [f"{i % 3 == 0},{i % 7},{number},{c},1.50,NA,2026-01-01\n" for i in range(90)]
        (path := tmp_path / f"{number}.csv").write_text("y,x,day,c,d,e,f\n" + "".join(lines))
        return path

    model = bs.train(file(1, ""), label="y", update_by="day", classifier="naive")
    assert bs.update(model, file(2, "")).trained_on["warnings"] == []
    assert len(asks_for_training(bs.update(model, file(3, "7")))) == 1


def test_a_half_life_holds_beside_text_and_partitions():
    rng = np.random.default_rng(0)

    def rows(days):
        x, is_cross = rng.normal(size=len(days)), rng.random(len(days)) < 0.5
        note = np.where(is_cross, "wants to cancel", "happy to stay")
        log_odds = np.where(days < 70, 1.5, -1.5) * x + is_cross - 0.5
        return labelled(rng, log_odds, x=x, note=note, dt=FIRST_DAY + days)

    table, later = rows(np.arange(8000) // 80), rows(np.full(4000, 100))
    options = {"label": "y", "text": ["note"], "half_life": "7d"}
    alone = bs.train(table, time_column="dt", **options)
    updated = bs.update(bs.train(table[:7600], update_by="dt", **options), table[7600:])
    assert log_loss(updated, later) < min(1.03 * log_loss(alone, later), 0.58)


def test_an_unseen_month_adds_nothing():
    rng = np.random.default_rng(0)
    days, x = rng.integers(0, 151, 8000), rng.normal(size=8000)
    by_month = np.array([-2, 0, 1, -1, 2])[days // 31]
    model = bs.train(labelled(rng, x + by_month - 1, x=x, at=FIRST_DAY + days), label="y")
    when = pa.array([*(FIRST_DAY + np.array([150, 164, 171])).tolist(), None])
    may, *june, unknown = model.predict_proba(pa.table({"x": [0.0] * 4, "at": when}))[:, 1]
    assert all(unknown - 0.05 < chance < may + 0.05 for chance in june)


def test_a_steady_rare_class_scores_steadily_from_night_to_night():
    rng = np.random.default_rng(0)

    def rows(days):
        x, shop = rng.normal(size=len(days)), rng.integers(0, 20, len(days))
        return labelled(rng, x - 8.1, x=x, shop=shop.astype(str), dt=FIRST_DAY + days)

    model = bs.train(rows(np.arange(140_000) // 20_000), label="y", update_by="dt")
    probe, means = rows(np.full(5000, 40)), []
    for night in range(7, 19):
        model = bs.update(model, rows(np.full(20_000, night)))
        means.append(model.predict_proba(probe)[:, 1].mean())
    assert np.abs(np.diff(np.log(means))).max() < np.log(1.1)
    np.testing.assert_allclose(means, 0.0005, rtol=0.3)
