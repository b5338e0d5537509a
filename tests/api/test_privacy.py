"""Marked values are planted, every artifact is decoded, and each is where docs/privacy.md says."""

import json
import os
import pickle
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from released import FOLDER, read_rows

import bayes_spark as bs
from bayes_spark.features.hashing import hash_values
from bayes_spark.learn.registry import CLASSIFIERS

DAYS, ROWS = 8, 120
ONE_ROW, GONE, UNUSED = "ann@one-row.example", "bob@dropped-day.example", "cy@unused.example"
RARE_WORD, GONE_WORD, STRAY = "zygomorphic", "quixotry", "ask Dee"
CARD, AMOUNT = 4_539_148_803_436_467, 1234.56789
MARKS = {
    "one_row": ONE_ROW,
    "gone": GONE,
    "unused": UNUSED,
    "rare_word": RARE_WORD,
    "gone_word": GONE_WORD,
}
MARKS |= {"stray": STRAY, "card": CARD, "amount": AMOUNT}
RUNS = {name: {"classifier": name} for name in CLASSIFIERS}
RUNS |= {
    "scorecard": {"scorecard": True},
    "em": {"classifier": "tan", "missing": "em"},
    "auto-text": {"text": "note"},
    "naive-text": {"classifier": "naive", "text": "note"},
    "chain": {"classifier": "naive", "sequence": "words"},
}


def day(number):
    return date(2026, 1, 1 + number)


@pytest.fixture(scope="module")
def table():
    """Day 1 is dropped. The marked amount is the one row of its class on day 2."""
    random, size = np.random.default_rng(0), DAYS * ROWS
    days = np.arange(size) // ROWS
    label = (random.random(size) < 0.4) & (days != 2)
    label[2 * ROWS] = True
    contact = [f"desk{n}" for n in random.integers(0, 3, size) + 2 * label]
    contact[2 * ROWS], contact[ROWS : ROWS + 12] = ONE_ROW, [GONE] * 12
    contact[5::40] = [None] * len(contact[5::40])
    email = [f"user{n if n % 4 else 0}@mail.example" for n in range(size)]
    notes = [
        f"a {'late' if late else 'fine'} order" for late in random.random(size) < 0.2 + label / 2
    ]
    notes[2 * ROWS] += f" {RARE_WORD}"
    notes[ROWS] += f" {GONE_WORD}"
    amount, card = random.normal(1000, 200, size) + 300 * label, random.integers(4e15, 5e15, size)
    fee = [f"{n / 4}" for n in random.integers(0, 400, size) + 100 * label]
    email[2 * ROWS], amount[2 * ROWS], card[2 * ROWS], fee[ROWS] = UNUSED, AMOUNT, CARD, STRAY
    columns = {
        "contact": contact,
        "email": email,
        "amount": amount,
        "card": card,
        "fee": fee,
        "note": notes,
    }
    columns |= {"words": [note.split() for note in notes], "dt": [*map(day, days.tolist())]}
    return pa.table(columns | {"label": label})


def on(table, *days):
    return table.filter(pc.is_in(table["dt"], pa.array([*map(day, days)])))


def train(table, run, **more):
    ignored = {"note", "words"} - set(RUNS[run].values())
    return bs.train(table, label="label", ignore=sorted(ignored), **RUNS[run], **more)


def decoded(content):
    """The bytes, and those of each array of an Arrow file, uncompressed."""
    content = content.encode() if isinstance(content, str) else content
    start, found = 0, content
    while (start := content.find(b"ARROW1\0\0", start)) >= 0:  # A pickle may hold several.
        end = content.find(b"ARROW1", start + 6) + 6
        for column in pa.ipc.open_file(content[start:end]).read_all().columns:
            found += b"".join(bytes(buffer) for buffer in column.chunk(0).buffers() if buffer)
        start = end
    return found


def marks_in(*contents):
    """By its text, its bytes as a number, or the hash by which `auto` names it."""
    content, found = b"".join(map(decoded, contents)), set()
    for name, mark in MARKS.items():
        hashed = hash_values(pa.array([mark]))
        forms = [str(mark).encode(), hashed.tobytes(), str(hashed[0]).encode()]
        if not isinstance(mark, str):
            forms += [np.array(mark, kind).tobytes() for kind in ("<f8", ">f8", type(mark))]
        found |= {name} if any(form in content for form in forms) else set()
    return found


def files(folder):
    return [path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()]


def may_hold(model):
    """What scoring needs: the values of the columns that the model reads."""
    needs = {"contact": "one_row", "email": "unused", "note": "rare_word", "words": "rare_word"}
    return {mark for column, mark in needs.items() if column in model.features}


def test_the_search_sees_through_compression_hashes_and_pickles(table, tmp_path):
    model = train(table, "auto-text", update_by="dt", model=tmp_path)
    assert marks_in(*files(tmp_path)) >= {"one_row", "gone", "rare_word", "gone_word"}
    cells = model.history[1].statistics()["cells"]
    assert marks_in(cells.names.tobytes()) == {"gone"}
    assert marks_in(pickle.dumps(on(table, 2))) >= {"card", "amount", "unused"}
    assert f'values like "{STRAY}"' in " ".join(model.notices)


@pytest.mark.parametrize("run", RUNS)
def test_each_mark_is_only_where_the_docs_say(table, tmp_path, run):
    store, copy = tmp_path / "store", tmp_path / "copy"
    first = train(on(table, *range(DAYS - 1)), run, update_by="dt", model=store)
    dropped = {"gone", "gone_word", *["stray"] * ("fee" in first.vocabularies)}
    assert marks_in(*files(store), pickle.dumps(first)) <= may_hold(first) | dropped
    bs.update(store, on(table, DAYS - 1))
    model = bs.update(store, drop={"dt": day(1)})
    bs.prune(store, keep=1)
    assert np.isfinite(model.predict_proba(table)).all()
    needed = may_hold(model)
    assert marks_in(*files(store), pickle.dumps(model), pickle.dumps(bs.load(store))) <= needed
    assert "one_row" in marks_in(*files(store))

    shown = [bs.report(model).html, model._repr_html_(), json.dumps(bs.show(first), default=str)]
    assert not marks_in(*shown, bs.export(model, to="dot"))
    for form in ("sql", "onnx", "bif", "scorecard"):
        try:
            exported = bs.export(model, to=form)
        except bs.BayesError:
            continue  # which holds nothing
        assert marks_in(exported) <= (set() if form == "scorecard" else needed)

    bs.save(model, copy, statistics=False)
    assert marks_in(*files(copy)) <= needed and b"2026-01-0" not in b"".join(files(copy))
    assert bs.load(copy).version == model.version
    np.testing.assert_array_equal(bs.load(copy).predict_proba(table), model.predict_proba(table))


@pytest.mark.parametrize("run", ["auto", "tan", "em", "naive-text"])
def test_a_replaced_partition_takes_its_values_with_it(table, tmp_path, run):
    train(table, run, update_by="dt", model=tmp_path)
    bs.update(tmp_path, on(table, 1)[12:])
    bs.prune(tmp_path, keep=1)
    assert not marks_in(*files(tmp_path)) & {"gone", "gone_word"}


@pytest.mark.parametrize("run", ["auto", "tan"])
def test_a_column_may_lose_every_value(table, tmp_path, run):
    only = pc.if_else(pc.equal(table["dt"], day(1)), table["contact"], None)
    train(table.set_column(0, "contact", only), run, update_by="dt", model=tmp_path)
    model = bs.update(tmp_path, drop={"dt": day(1)})
    bs.prune(tmp_path, keep=1)
    assert "gone" not in marks_in(*files(tmp_path))
    assert np.isfinite(model.predict_proba(table)).all()


@pytest.mark.parametrize("update_by", [None, "dt"])
@pytest.mark.parametrize("run", ["auto", "selective", "scorecard"])
def test_an_unused_column_leaves_its_name_and_the_reason(table, tmp_path, run, update_by):
    model = train(
        table if update_by else table.drop("dt"), run, update_by=update_by, model=tmp_path
    )
    if update_by:
        model = bs.update(tmp_path, on(table, 2))
    notes = {column.name: column.note for column in model.columns if column.role == "left out"}
    assert (notes["email"], notes["card"]) == ("the classifier did not select it", "a unique id")
    assert b"mail.example" not in b"".join(map(decoded, files(tmp_path)))
    assert not marks_in(*files(tmp_path)) & {"unused", "card"}


def test_a_whole_number_that_tells_of_the_label_or_is_named_is_no_id(table):
    cents = pc.round(pc.multiply(table["amount"], 100)).cast(pa.int64())
    model = train(table.append_column("cents", cents), "gaussian", gaussian="card")
    assert {"cents", "card"} <= model.features.keys()


def test_rare_values_are_pooled_with_all_their_rows(table):
    model = train(table, "naive")
    html = bs.report(model, table, by="contact").html
    page = json.loads(
        html.split('type="application/json"')[1].split(">", 1)[1].split("</script")[0]
    )
    (contact,) = (column for column in page["columns"] if column["name"] == "contact")
    assert contact["values"][-1] == "(1 rare value)" and GONE in contact["values"]
    assert np.sum(contact["counts"]) == len(table["contact"].drop_null())
    assert marks_in(html) == {"gone"} and "are pooled" in model._repr_html_()


def test_a_scorecard_pools_rare_values_exactly_or_is_refused(table):
    model = train(table, "naive")
    with pytest.raises(bs.GuardError, match=r"(?s)contact.*--scorecard.*--accept rare-values"):
        bs.export(model, to="scorecard")
    assert "one_row" in marks_in(bs.export(model, to="scorecard", accept="rare-values"))
    assert GONE in bs.export(train(table, "scorecard"), to="scorecard")

    # A value with one row of each of two equal classes has the points of an unknown one.
    even = pa.table({"v": [*"a" * 30, *"b" * 10, "x", *"a" * 10, *"b" * 30, "x"]})
    even = even.append_column("label", [[0] * 41 + [1] * 41])
    card = bs.export(bs.train(even, label="label", classifier="naive"), to="scorecard")
    assert "v,(values with fewer than 10 rows),,,2,0.5,0,0" in card and ",x," not in card


def test_a_copy_for_scoring_takes_no_update_and_hides_no_statistics(table, tmp_path):
    model = train(table, "naive", update_by="dt", model=tmp_path / "whole")
    with pytest.raises(bs.BayesError, match="folder of its own"):
        bs.save(model, tmp_path / "whole", statistics=False)
    bs.save(model, tmp_path / "copy", statistics=False)
    with pytest.raises(bs.BayesError, match="copy for scoring"):
        bs.update(tmp_path / "copy", on(table, 2))
    bs.save(model, tmp_path / "copy")
    assert len(bs.update(tmp_path / "copy", drop={"dt": day(1)}).history) == DAYS - 1


def test_a_fitted_estimator_pickles_no_row(table):
    pytest.importorskip("sklearn")
    from bayes_spark.sklearn import BayesClassifier

    frame = table.select(["contact", "email", "amount", "card"]).to_pandas()
    fitted = BayesClassifier().fit(frame, table["label"].to_numpy())
    assert marks_in(pickle.dumps(fitted)) == {"one_row", "gone"}


def test_mlflow_gets_no_statistics(table, tmp_path):
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    pytest.importorskip("mlflow")
    from bayes_spark.mlflow import load_model, save_model

    model = bs.update(train(table, "tan", update_by="dt"), drop={"dt": day(1)})
    save_model(model, tmp_path / "saved")
    shutil.rmtree(tmp_path / "saved" / "code")
    assert marks_in(*files(tmp_path)) == may_hold(model)
    assert not load_model(str(tmp_path / "saved")).history


def test_the_first_update_of_a_released_model_stores_each_partition_afresh():
    old = bs.load(FOLDER / "format-1" / "tan")
    updated = bs.update(old, on(read_rows(FOLDER / "format-1"), 1))
    assert b'"format": 2' not in old.history[0].packed()[0]
    assert b'"format": 2' in updated.history[0].packed()[0]
