import shutil
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from released import FOLDER
from scipy.special import logit

import bayes_spark as bs

PROBE = pa.table({"shop": ["known", "s7", "new"]})


@cache
def model(classes=2):
    """One shop has half the rows, and each of the others about 15."""
    rng = np.random.default_rng(0)
    shop = np.where(rng.random(20_000) < 0.5, 0, rng.integers(1, 600, 20_000))
    scores = rng.normal(0, 1, (600, classes))[shop] + rng.gumbel(size=(20_000, classes))
    names = np.where(shop == 0, "known", np.char.add("s", shop.astype(str)))
    return bs.train(pa.table({"y": scores.argmax(axis=1), "shop": names}), label="y")


def ends(scores):
    return np.array([scores["probability_low"], scores["probability_high"]])


@pytest.mark.parametrize("classes", [2, 3])
def test_it_is_wide_for_a_new_shop_and_narrow_for_a_well_known_one(classes):
    low, high = logit(ends(bs.score(model(classes), PROBE, interval=0.9)))
    known, rare, new = high - low
    assert 2 * known < rare < new
    chances = model(classes).predict_proba(PROBE)
    own = chances[:, model().positive] if classes == 2 else chances.max(axis=1)
    np.testing.assert_allclose((low + high) / 2, logit(own), atol=1e-9)


def test_the_level_sets_the_width_and_the_other_class_has_the_mirror_image():
    half, most = (ends(bs.score(model(), PROBE, interval=level)) for level in (0.5, 0.9))
    widths = np.diff(logit([half, most]), axis=1)
    np.testing.assert_allclose(widths[1] / widths[0], 1.644854 / 0.674490, 1e-5)
    other = bs.score(model(), PROBE, interval=0.9, positive=1 - model().positive, reasons=1)
    np.testing.assert_allclose(ends(other), 1 - most[::-1])


@pytest.mark.parametrize("engine", ["local", pytest.param("spark", marks=pytest.mark.spark)])
def test_files_hold_the_same_interval(engine, request, tmp_path):
    if engine == "spark":
        request.getfixturevalue("spark")
    pq.write_table(PROBE, rows := tmp_path / "rows.parquet")
    for name, read in (("parquet", pq.read_table), ("csv", pa.csv.read_csv)):
        output = tmp_path / name
        bs.score(model(), rows, output=output, output_format=name, interval=0.9, engine=engine)
        found = pa.concat_tables(map(read, output.glob(f"*.{name}")))
        np.testing.assert_allclose(ends(found), ends(bs.score(model(), PROBE, interval=0.9)))


@pytest.mark.parametrize("level", [0, 1, 90, "90%", True, float("nan")])
def test_a_level_is_between_0_and_1(level):
    with pytest.raises(bs.BayesError, match="between 0 and 1"):
        bs.score(model(), PROBE, interval=level)


def test_a_model_with_no_posterior_is_refused_with_the_way_out(tmp_path):
    naive = bs.train(PROBE.append_column("y", [[0, 1, 1]]), label="y", classifier="naive")
    with pytest.raises(bs.BayesError, match="--classifier auto"):
        bs.score(naive, PROBE, interval=0.9)
    store = shutil.copytree(FOLDER / "format-1-stores" / "auto", tmp_path / "model")
    rows = pa.table({"debt": [900.0], "plan": ["pro"]})
    with pytest.raises(bs.BayesError, match="Update the model"):
        bs.score(store, rows, interval=0.9)
    low, high = ends(bs.score(bs.update(store, drop={"day": 1}), rows, interval=0.9))
    assert 0 < low < high < 1
