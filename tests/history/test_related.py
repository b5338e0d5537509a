"""Tables that lend their columns, static tables, and bad input."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from payments import payments
from pyarrow import csv

import bayes_spark as bs

OPTIONS = {"label": "fraud", "time_column": "at", "classifier": "naive", "bins": "quantile"}


@pytest.fixture(autouse=True)
def keep_every_candidate(monkeypatch):
    monkeypatch.setattr("bayes_spark.api.recipes.earning", lambda recipe, *_: list(recipe.derived))


@pytest.fixture(scope="module")
def rows():
    table = payments(600, cards=80)
    return table.set_column(1, "card", pc.utf8_slice_codeunits(table["card"], 1).cast(pa.int64()))


@pytest.fixture(scope="module")
def cards():
    return pa.table({"number": np.arange(70), "tier": ["gold", "plain"] * 35})


def paid(table, **more):
    return {"paid": {"input": table, "on": "card", "time_column": "at", "columns": "amount"} | more}


def test_a_table_of_one_row_for_each_key_lends_its_columns(rows, cards, small_ranges, tmp_path):
    csv.write_csv(cards, tmp_path / "cards.csv")
    related = {"cards": {"input": tmp_path / "cards.csv", "on": "card=number"}}
    model = bs.train(rows, **OPTIONS, related=related)
    keys = rows["card"].to_pylist()
    expected = [None if key is None or key >= 70 else ["gold", "plain"][key % 2] for key in keys]
    assert bs.features(model, rows)["tier in cards"].to_pylist() == expected
    # pandas holds whole numbers with a null as floats.
    assert list(bs.features(model, rows.to_pandas())["tier in cards"].isna()) == [
        e is None for e in expected
    ]
    with pytest.raises(bs.BayesError, match='one row for each "number"'):
        bs.score(model, rows, related={"cards": pa.concat_tables([cards, cards[:1]])})


def test_a_lent_row_with_a_time_is_unseen_until_then(rows, cards):
    opened = datetime(2026, 1, 10)
    dated = cards.append_column("opened", pa.array([opened] * 70))
    related = {"cards": {"input": dated, "on": "card=number", "time_column": "opened"}}
    found = bs.features(bs.train(rows, **OPTIONS, related=related), rows, related=related)
    assert pc.min(found.filter(pc.field("tier in cards").is_valid())["at"]).as_py() > opened


def test_many_rows_without_a_time_must_be_called_static(rows):
    with pytest.raises(bs.BayesError, match="might see its future"):
        bs.train(rows, **OPTIONS, related=paid(rows, time_column=None))
    related = paid(rows, time_column=None, static=True)
    found = bs.features(bs.train(rows, **OPTIONS, related=related), rows, related=related)
    keys = rows["card"].to_pylist()
    assert found["number of paid"].to_pylist() == [
        None if k is None else keys.count(k) for k in keys
    ]


def test_a_recipe_names_no_value_of_few_rows_or_of_one_key(rows):
    notes = [
        f"mail{key}@example.org" if i % 2 else "none"
        for i, key in enumerate(rows["card"].to_pylist())
    ]
    related = paid(rows.append_column("note", pa.array(notes)), columns="note")
    recipe = str(bs.train(rows, **OPTIONS, related=related).recipe)
    assert "none" in recipe
    assert "example" not in recipe


def test_ignored_and_protected_columns_give_no_features(rows):
    related = paid(rows, columns=None)
    options = {"history": "card", "related": related, "ignore": "amount", "protected": "channel"}
    derived = bs.train(rows, **OPTIONS, **options).recipe.derived.values()
    assert {own.column for own in derived} == {""}


def _with_keys(rows, keys):
    return rows.set_column(1, "card", keys)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda t: _with_keys(t, t["card"].cast(pa.string())),
            "is integer in the input, and .* is string",
        ),
        (lambda t: _with_keys(t, pc.add(t["card"], 1000)), 'matches no "card"'),
        (lambda t: _with_keys(t, pc.add(t["card"], 0.5)), "not exact whole numbers"),
        (lambda t: t.drop_columns("card"), 'no key "card"'),
        (lambda t: t.filter(pc.field("at") < datetime(2026, 1, 4)), "Bring it up to date"),
    ],
)
def test_a_bad_table_is_refused_in_training_and_in_scoring(rows, spoil, message):
    with pytest.raises(bs.BayesError, match=message):
        bs.train(rows[300:], **OPTIONS, related=paid(spoil(rows)))
    model = bs.train(rows, **OPTIONS, related=paid(rows))
    with pytest.raises(bs.BayesError, match=message):
        bs.score(model, rows[300:], related={"paid": spoil(rows)})


def test_a_table_that_has_really_been_quiet_can_be_allowed(rows):
    model = bs.train(rows, **OPTIONS, related=paid(rows), history_windows="1d")
    related = {"paid": {"input": rows[:100], "max_silence": "never"}}
    counts = bs.features(model, rows[300:], related=related)["paid in the last day"]
    assert pc.max(counts).as_py() == 0


def test_a_table_given_in_memory_must_be_given_again(rows):
    model = bs.train(rows, **OPTIONS, related=paid(rows))
    with pytest.raises(bs.BayesError, match="--related paid=INPUT"):
        bs.score(model, rows)
    with pytest.raises(bs.BayesError, match="no such table"):
        bs.score(model, rows, related={"payd": rows})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"history": "card", "time_column": None}, "Give --time-column"),
        ({"history": "card", "label": "card"}, "cannot be a key"),
        ({"history": "channel", "protected": "channel"}, "is --protected"),
        ({"history": "cart"}, "not a column"),
        ({"history_windows": "1d"}, "needs --history"),
        ({"history": "card", "history_windows": "7"}, "has no unit"),
        ({"related": "paid=lake/paid"}, "needs an input and a key"),
    ],
)
def test_bad_options_are_refused(rows, options, message):
    with pytest.raises(bs.BayesError, match=message):
        bs.train(rows, **OPTIONS | options)


def _spelt(times, how, zone):
    instants = pc.assume_timezone(times, zone)
    return {
        "zoneless": times,
        "date": times.cast(pa.date32()),
        "text": pc.strftime(times, "%Y-%m-%d %H:%M:%S"),
        "zoned": instants,
        "UTC": instants.cast(pa.timestamp("s", "UTC")),
        "UTC text": pc.strftime(instants.cast(pa.timestamp("s", "UTC")), "%Y-%m-%dT%H:%M:%SZ"),
        "epoch": instants.cast(pa.int64()),
        "zoned midnight": pc.assume_timezone(pc.floor_temporal(times, unit="day"), zone),
    }[how]


@pytest.mark.parametrize("zone", ["Australia/Sydney", "America/Los_Angeles"])
@pytest.mark.parametrize(
    ("ours", "theirs", "is_named"),
    [
        *((ours, "zoned", False) for ours in ("date", "zoneless", "text", "UTC")),
        *(("zoned", theirs, False) for theirs in ("date", "zoneless", "text", "zoned midnight")),
        *(("date", theirs, True) for theirs in ("zoneless", "UTC", "UTC text", "epoch")),
        *((ours, "text", True) for ours in ("UTC text", "epoch")),
    ],
)
def test_tables_that_spell_local_time_differently_share_no_future(
    rows, zone, ours, theirs, is_named
):
    times = rows["at"].cast(pa.timestamp("s"))

    def counts(ours, theirs, **options):
        main, other = (rows.set_column(2, "at", _spelt(times, how, zone)) for how in (ours, theirs))
        related, early = paid(other), main[:300]
        model = bs.train(early, **OPTIONS, related=related, history_windows="1d", **options)
        return bs.features(model, early, related=related)["paid in the last day"]

    twins = ("date" if how in ("date", "zoned midnight") else "zoneless" for how in (ours, theirs))
    assert counts(ours, theirs, time_zone=zone if is_named else None) == counts(*twins)


@pytest.mark.parametrize(("guest", "named"), [(-1, "card=-1"), ("N/A", None)])
def test_a_key_that_is_a_null_value_has_no_history(rows, guest, named):
    guests = rows.set_column(1, "card", rows["card"].cast(pa.scalar(guest).type).fill_null(guest))
    options = OPTIONS | {"history": "card", "history_windows": "3d"}
    plain, marked = bs.train(rows, **options), bs.train(guests, **options, null_values=named)
    derived = list(plain.derived)
    assert bs.features(marked, guests).select(derived) == bs.features(plain, rows).select(derived)


def test_an_amount_in_text_is_compared_with_its_past(rows):
    texts = [amount and f"${amount:,.2f}" for amount in rows["amount"].to_pylist()]
    dollars, name = rows.set_column(4, "amount", pa.array(texts)), "amount as times the usual"
    options = OPTIONS | {"history": "card", "history_windows": "3d"}
    found = [bs.features(bs.train(table, **options), table) for table in (rows, dollars)]
    plain, spelt = (own[f"{name} of this card in the last 3 days"] for own in found)
    assert spelt == plain
