"""Text that spells something else, markers of a missing value, and ids."""

from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from base_table import NAIVE, assert_twins, base, column_of, log_loss, scores

import bayes_spark as bs


def with_gaps(values, every, *markers):
    return [
        markers[i // every % len(markers)] if i % every == 0 else v for i, v in enumerate(values)
    ]


def times(x):
    return [datetime(2026, 1, 1) + timedelta(minutes=round(v * 5000)) for v in x]


def days(x):
    return [time.date() for time in times(x)]


@pytest.mark.parametrize(
    "written",
    [
        "{:.2f}".format,
        " {} ".format,
        "${:,.2f}".format,
        lambda v: f"{v:,.2f} €".translate(str.maketrans(",.", ".,")),
    ],
)
@pytest.mark.parametrize("max_values", [100_000, 20])
def test_amounts_in_text_are_numbers_with_their_markers_missing(written, max_values):
    amounts = np.round(base()["x"].to_numpy() * 71.3, 2)
    text = with_gaps(map(written, amounts), 7, " ", "n/a", "-", None)
    assert_twins(base(x=text), base(x=with_gaps(amounts, 7, None)), max_values=max_values)


@pytest.mark.parametrize(
    ("values", "layout"),
    [
        (times, "%Y-%m-%dT%H:%M:%S"),
        (times, "%d/%m/%Y %H:%M"),
        (days, "%m/%d/%Y"),
        (days, "%d-%b-%y"),
    ],
)
def test_dates_in_text_are_dates(values, layout):
    table = base(x=lambda x: [f"{value:{layout}}" for value in values(x)])
    assert_twins(table, base(x=values))
    assert "is read as dates" in " ".join(bs.train(table, **NAIVE).notices)


@pytest.mark.parametrize(
    "options", [{"classifier": "auto"}, {"calibrate": True}, {"gaussian": "x"}]
)
def test_every_pass_of_training_reads_text_as_it_was_decided(options):
    assert_twins(base(x=lambda x: x.astype(str)), base(), **options)


def test_what_was_decided_is_stored_and_governs_a_single_row(tmp_path):
    table = base(x=lambda x: [f"{day:%m/%d/%Y}" for day in days(x)])
    bs.save(bs.train(table, **NAIVE), tmp_path / "model")
    model = bs.load(tmp_path / "model")
    for written, meant in {"04/03/2026": date(2026, 4, 3), "03/04/2026": date(2026, 3, 4)}.items():
        rows = [{"x": written, "colour": "red"}], [{"x": meant, "colour": "red"}]
        np.testing.assert_array_equal(*map(model.predict_proba, rows))
    with pytest.raises(bs.BayesError, match=r'"x".*"soon" is not a date'):
        model.predict_proba([{"x": "soon", "colour": "red"}])


def test_an_update_and_cross_validation_read_text_as_training_does():
    day = [1, 2] * 300
    results = []
    for table in base(x=lambda x: x.astype(str), day=day), base(day=day):
        model = bs.train(table, update_by="day", partition={"day": 1}, **NAIVE)
        updated = bs.update(model, table, partition={"day": 2})
        folds = bs.cross_validate(table, fold_column="day", **NAIVE).to_dict()
        results.append((updated.predict_proba(table).tolist(), folds["log_loss"]))
    assert results[0] == results[1]


def test_a_prior_model_lends_its_reading_of_text():
    def informed(**changed):
        return scores(base(**changed), prior_model=bs.train(base(seed=1, **changed), **NAIVE))

    np.testing.assert_allclose(informed(x=lambda x: x.astype(str)), informed())


def test_a_model_of_numbers_reads_text_unless_it_has_two_readings():
    model = bs.train(base(), **NAIVE)
    np.testing.assert_array_equal(
        model.predict_proba(base(x=lambda x: x.astype(str))), scores(base())
    )
    with pytest.raises(bs.BayesError, match=r'"x" holds "1,234".*--decimal'):
        model.predict_proba([{"x": "1,234", "colour": "red"}])


def test_a_word_among_numbers_is_missing_and_is_quoted():
    table = base(x=lambda x: with_gaps(x.astype(str), 5, "unknown"))
    model = bs.train(table, **NAIVE)
    assert 'with values like "unknown" as missing' in " ".join(model.notices)
    twin = base(x=lambda x: with_gaps(x, 5, None))
    np.testing.assert_allclose(model.predict_proba(table), scores(twin, missing={"x": "value"}))


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ([f"{n % 12 + 1:02}/{n % 11 + 1:02}/2026" for n in range(600)], "--date-order"),
        ([f"{'$€'[n % 2]}{n % 50}" for n in range(600)], "mixes currencies"),
        ([f"{n % 50}" if n % 5 else f"lot {n % 50}" for n in range(600)], 'like "lot 0"'),
        ([f"{n % 50} kg" for n in range(600)], 'like "0 kg"'),
        ([f"{n % 50:03}" for n in range(600)], ""),
        ([f"{n % 5}" for n in range(600)], ""),
        ([f"{n % 50}" for n in range(600)], ""),
    ],
)
def test_text_that_is_not_plainly_numbers_or_dates_stays_text(values, said):
    model = bs.train(base(code=values), **NAIVE)
    assert model.features["code"] == "string"
    assert said in " ".join(model.notices)


def test_a_role_overrides_what_text_spells():
    table = base(
        x=lambda x: x.round().astype(str), grade=lambda x: (x // 5).astype(int).astype(str)
    )
    model = bs.train(table, categorical="x", numeric="grade", **NAIVE)
    assert model.features == {"x": "string", "colour": "string", "grade": "integer"}


def test_whole_numbers_that_recur_and_show_a_trend_are_numbers():
    assert_twins(
        base(x=lambda x: (x * 3).astype(int).astype(str)), base(x=lambda x: (x * 3).astype(int))
    )


def test_codes_of_very_uneven_counts_stay_categories_though_they_show_a_trend():
    rng = np.random.default_rng(0)
    device = rng.permutation(200)[rng.zipf(1.2, 4000) % 200]
    table = pa.table({"device": device.astype(str), "y": rng.random(4000) < device / 200})
    assert bs.train(table, **NAIVE).features == {"device": "string"}


def shops(seed):
    rng = np.random.default_rng(seed)
    shop, rates = rng.integers(0, 300, 12_000), np.random.default_rng(9).choice([0.1, 0.9], 300)
    return pa.table({"shop": shop, "y": rng.random(12_000) < rates[shop]}).to_pandas()


@pytest.mark.parametrize("dtype", ["category", str])
def test_whole_numbers_that_are_codes_are_categories(dtype):
    model = bs.train(shops(0).astype({"shop": dtype}), **NAIVE)
    assert column_of(model, "shop").role == "categorical"
    assert log_loss(model, pa.table(shops(1))) < 0.37


def test_markers_in_text_are_missing_as_in_a_csv_file():
    colours = base()["colour"].to_pylist()
    marked = base(colour=with_gaps(colours, 5, "N/A", "", "?", None, " ", "NULL"))
    twin = base(colour=with_gaps(colours, 5, None))
    assert_twins(marked, twin)
    assert_twins(marked, twin, missing="value")
    model, unpadded = bs.train(twin, missing="value", **NAIVE), with_gaps(colours, 5, "NA", "?")
    np.testing.assert_array_equal(
        model.predict_proba(base(colour=unpadded)), model.predict_proba(twin)
    )


def test_a_marker_in_the_label_is_a_class_with_a_notice_until_it_is_named():
    table = base(y=["yes", "no", "N/A"] * 200)
    assert 'has the class "N/A"' in " ".join(bs.train(table, **NAIVE).notices)
    model = bs.train(table, null_values=["N/A"], **NAIVE)
    assert (model.classes, model.unlabelled) == (("no", "yes"), 200)


def test_na_among_codes_is_a_value():
    model = bs.train(base(colour=["US", "NA", "DE", "N/A"] * 150), **NAIVE)
    assert model.vocabularies["colour"].to_pylist() == ["DE", "NA", "US"]


def test_null_values_apply_to_a_frame_and_stay_with_the_model():
    def table(number, word):
        colours = with_gaps(base()["colour"].to_pylist(), 4, word)
        return base(x=lambda x: with_gaps(x, 3, number), colour=colours).to_pandas()

    marked, twin = table(-999, "unknown"), table(None, None)
    model = bs.train(marked, null_values=["-999", "unknown"], **NAIVE)
    np.testing.assert_allclose(model.predict_proba(marked), scores(twin))
    scored = bs.score(bs.train(twin, **NAIVE), marked, null_values=["-999", "unknown"])
    np.testing.assert_allclose(scored["confidence"], scores(twin).max(axis=1))


@pytest.mark.parametrize("name", ["price_index", "zone_key", "row"])
def test_numbers_that_repeat_are_no_id_whatever_their_name(name):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 6000, 24_000) * 7
    table = pa.table({name: values, "y": rng.random(24_000) < values / 42_000})
    assert list(bs.train(table, **NAIVE).features) == [name]


def test_unique_numbers_named_like_an_id_are_left_out_however_many():
    table = base(9000, order_id=np.random.default_rng(0).permutation(90_000)[:9000])
    assert column_of(bs.train(table, **NAIVE), "order_id").note == "a unique id"


@pytest.mark.parametrize("ticket", ["T-{}".format, int, float])
@pytest.mark.parametrize("options", [{}, {"max_values": 20}, {"classifier": "auto"}])
def test_the_presence_of_an_id_counts(ticket, options):
    def table(seed):
        y = base(seed=seed)["y"].to_numpy()
        has = np.random.default_rng(seed + 9).random(600) < np.where(y, 0.8, 0.15)
        tickets = [ticket(1000 * seed + n) if has[n] else None for n in range(600)]
        return pa.table({"ticket_id": tickets, "y": y})

    model = bs.train(table(0), **NAIVE | options)
    assert log_loss(model, table(1)) < 0.52
    assert "present" in str(bs.score(model, table(1), reasons=1)["reasons"].to_pylist())


def test_an_id_that_is_missing_at_random_is_left_out():
    table = base(ticket=with_gaps([f"T-{n}" for n in range(600)], 3, None))
    assert column_of(bs.train(table, **NAIVE), "ticket").note == "a unique id"


@pytest.mark.parametrize("name", ["__index_level_0__", "Unnamed: 0", "column_1", "level_0"])
def test_a_saved_index_is_left_out_with_a_notice(name):
    model = bs.train(base().sort_by("y").append_column(name, [range(600)]), **NAIVE)
    assert list(model.features) == ["x", "colour"]
    assert f'"{name}" is a saved row index' in " ".join(model.notices)
