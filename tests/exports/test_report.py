import json
import re
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark.explanations.evidence import evidence_of
from bayes_spark.explanations.reasons import weigh
from bayes_spark.explanations.wording import value_names
from bayes_spark.exports.report import page as report_page
from bayes_spark.features.batch import Batch
from bayes_spark.features.schema import Schema
from bayes_spark.model.model import bind

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def browser():
    found = shutil.which("chromium") or shutil.which("chromium-browser")
    if not found:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=QUIET.split())


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a model's report offline, and fails on any request or console message."""
    page, faults, file = browser.new_page(offline=True), [], tmp_path / "report.html"
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))

    def open_report(model, data=None, **options):
        bs.report(model, data, output=file, **options)
        page.goto(file.as_uri())
        page.wait_for_selector("body[aria-busy=false]", timeout=120_000)
        return page

    yield open_report
    page.close()
    assert not faults


def row_of(page, column):
    return page.locator(".column").filter(has=page.get_by_role("heading", name=column, exact=True))


def click(page, column, value):
    row_of(page, column).get_by_text(value, exact=True).click()


def assert_shows(page, model, values, chosen):
    """The model is one to which a missing value is unknown, or `values` has every column."""
    row = pa.table({name: [values.get(name)] for name in model.features})
    (expected,) = model.predict_proba(row)
    shown = json.loads(page.get_attribute("#chance", "data-posterior"))
    np.testing.assert_allclose(shown, expected, rtol=0, atol=1e-9)
    assert page.inner_text("#chance") == f"{expected[chosen]:.1%}"


@pytest.mark.parametrize("classifier", ["tan", "auto"])
def test_clicked_values_give_the_posterior_of_predict_proba(opened, trained, awkward, classifier):
    model, odd = trained(classifier, missing="marginalize"), awkward.column_names[1]
    page = opened(model)
    page.select_option("#class", index=1)
    assert_shows(page, model, {}, 1)
    values = {odd: "</script><b>x</b>", "plan.type": "basic"}
    for column, value in [(odd, "back\\slash\\"), *values.items()]:
        click(page, column, value)
    assert_shows(page, model, values, 1)
    page.click("#clear")
    assert_shows(page, model, {}, 1)


def test_a_typed_number_counts_and_one_click_then_removes_it(opened, trained):
    model = trained("gaussian", features="x,y")
    page = opened(model, positive="it's")
    row_of(page, "x").locator(".slot").first.press("Enter")
    assert page.locator("#columns .slot[aria-pressed=true]:focus").count() == 1
    page.locator("#steps input").fill("-2.25")
    assert_shows(page, model, {"x": -2.25}, model.classes.index("it's"))
    page.get_by_role("button", name="Remove x").click()
    assert_shows(page, model, {}, model.classes.index("it's"))
    assert row_of(page, "x").locator(".slot:focus").count() == 1


def test_a_column_that_is_not_clicked_is_unknown_and_a_gap_is_a_value(opened):
    table = pa.table({"tax": ["paid"] * 60 + [None] * 40, "bad": [0] * 65 + [1] * 35})
    model = bs.train(table, label="bad", classifier="naive", missing="value")
    page = opened(model)
    assert page.inner_text("#chance") == f"{np.exp(model.log_prior[1]):.1%}"
    click(page, "tax", "missing")
    assert_shows(page, model, {"tax": None}, 1)
    assert "87.5% of the 40 rows" in page.inner_text("#hint")


def test_a_copy_that_the_model_does_not_use_shows_no_values(opened):
    plan = np.repeat(["basic", "plus"], 200)
    bad = np.repeat([0, 1, 0, 1], [180, 20, 70, 130])
    table = pa.table({"plan": plan, "copy": plan, "bad": bad})
    model = bs.train(table, label="bad", classifier="selective")
    page, (used,) = opened(model), model.features
    assert "65.0%" in row_of(page, used).locator(".slot").first.inner_text()
    assert page.locator("#columns .column").count() == 1


def shops():
    """4,000 shops. The one whose rows all go bad has the fewest."""
    shop = np.append(np.arange(3999).repeat(12), [3999] * 10)
    bad = (np.arange(len(shop)) % 12 == 0) | (shop == 3999)
    table = pa.table({"shop": np.char.add("s", shop.astype(str)), "bad": bad})
    return bs.train(table, label="bad", classifier="naive")


def test_the_strongest_value_shows_first_and_search_reaches_every_value(opened):
    page = opened(shops())
    assert page.locator("#columns .slot").first.inner_text().startswith("s3999")
    page.get_by_role("button", name="3,990 weaker values").press("Enter")
    assert (
        page.locator("#columns .slot").count(),
        page.locator("#columns .slot:focus").count(),
    ) == (60, 1)
    page.fill("#search", "s998")
    assert (page.locator("#columns .slot").count(), page.inner_text("#found")) == (1, "")


def test_a_search_of_some_of_the_values_says_so(opened, monkeypatch):
    monkeypatch.setattr(report_page, "_LISTED_CELLS", 200)
    page = opened(shops())
    page.fill("#search", "s3999")
    assert page.locator("#columns .slot").count() == 1
    assert "100 of the 4,000 values of shop" in page.inner_text("#found")


def test_the_readers_threshold_gives_precision_recall_and_the_share_flagged(opened):
    table = customers().drop_columns(["id", "dt"])
    model = bs.train(table, label="churn", classifier="naive")
    page, bad = opened(model, table), table["churn"].to_numpy() == "yes"
    for percent in (4.3, 7, 31, 80):
        page.fill("#threshold", str(percent))
        flagged = model.predict_proba(table)[:, 1] >= percent / 100
        expected = {"flagged": flagged, "precision": bad[flagged], "recall": flagged[bad]}
        for name, rows in expected.items():
            shown = float(page.inner_text(f"#at-{name}")[:-1])
            assert shown == pytest.approx(100 * rows.mean(), abs=0.0501)


@pytest.mark.parametrize(("media", "width"), [("screen", 390), ("print", 700)])
def test_nothing_passes_the_edge_of_a_phone_or_a_printed_page(opened, media, width):
    label = np.arange(900) % 30
    names = np.char.add("a_class_with_a_very_long_name_", label.astype(str))
    table = pa.table({"x" * 90: label // 2, "word": np.char.add("w" * 80, names), "y": names})
    page = opened(bs.train(table, label="y", classifier="tan"), table)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    page.wait_for_function(f"() => document.documentElement.scrollWidth <= {width}", timeout=20_000)


def test_words_are_shown_and_the_other_columns_still_combine(opened, trained):
    model = trained("naive", text="shop", features="shop,autopay,plan.type")
    page = opened(model, positive="it's")
    assert row_of(page, "shop").locator(".slot").count() > 5
    click(page, "autopay", "true")
    click(page, "plan.type", "basic")
    assert_shows(page, model, {"autopay": True, "plan.type": "basic"}, model.classes.index("it's"))


def test_a_model_that_the_page_cannot_combine_says_so_and_takes_one_value(opened, trained):
    model = trained("network", features="autopay,plan.type,x,y")
    page = opened(model, positive="it's")
    assert "a network part" in page.inner_text("#limited")
    click(page, "autopay", "true")
    click(page, "plan.type", "basic")
    assert_shows(page, model, {"plan.type": "basic"}, model.classes.index("it's"))


def test_an_input_adds_curves_and_drift_with_names_as_plain_text(opened, trained, awkward):
    model = trained("tan", features=tuple(awkward.column_names[:4]))
    page = opened(model, awkward, by="autopay")
    evaluation = bs.evaluate(model, awkward)
    assert f"{evaluation.log_loss:.3f}" in page.inner_text("#figures")
    for chart in ("roc", "precision", "gains", "calibration", "cost"):
        assert page.locator(f"#{chart} .js-line").count() >= 1
    ticks = page.locator("#confusion .ytick").all_text_contents()
    assert ticks == model.class_names
    assert page.locator("#drift tbody tr").count() == len(model.features)
    assert awkward.column_names[1] in page.text_content("#diagram")
    assert "left out" in page.inner_text("#training")
    assert page.locator("#by-class tbody tr").count() == len(model.classes)
    worst = max(np.array(evaluation.confusion)[~np.eye(3, dtype=bool)])
    assert page.locator("#confused td").nth(2).inner_text() == f"{worst:.0f}"


def section(html, name):
    """Its words, without the markup."""
    (inner,) = re.findall(rf'(?s)<section id="{name}".*?>(.*?)</section>', html)
    return " ".join(re.sub("<.*?>", " ", inner).split())


def test_the_page_ends_in_a_model_card_and_tells_an_update_in_words():
    table = customers(1000, days=2).drop_columns("id")
    options = {"label": "churn", "classifier": "tan", "update_by": "dt", "root": "plan"}
    model = bs.train(table, partition={"dt": "2026-01-01"}, **options)
    model = bs.update(model, table, partition={"dt": "2026-01-02"})
    later = table.filter(table["age"].to_numpy() < 35)
    html = bs.report(model, later, threshold=0.3, by="plan").html
    assert "Impact ratio" in section(html, "performance")
    training, card = section(html, "training"), section(html, "card")
    assert "Partitions added dt=2026-01-02" in training
    assert "Rows in this update 500 Rows in the model 1,000" in training
    assert not re.search(r"[][{}]|&#39;", training)
    assert html.rindex("<section") == html.index('<section id="card"')
    share = (later["churn"].to_numpy() == "yes").mean()
    for fact in (
        "2 partitions, from dt=2026-01-01 to dt=2026-01-02",
        "--root plan",
        f"Log loss {bs.evaluate(model, later).log_loss:.3f}",
        "A large shift from training, by stability index: age",
        f"has {share:.1%} of these rows",
        "95% interval",
        "Threshold 30.00%",
        "not calibrated",
    ):
        assert fact in card
    assert "Not measured" in section(bs.report(model).html, "card")


def test_the_bars_of_naive_bayes_are_its_weights_of_evidence():
    table = pa.table({"colour": ["red"] * 50 + ["blue"] * 30, "label": [1] * 30 + [5] * 50})
    model = bs.train(table, label="label", classifier="naive", smoothing="laplace")
    (colour,) = evidence_of(model, 10, 10)
    assert colour.values == ["red", "blue"]
    assert colour.counts.tolist() == [[30, 0], [20, 30]]
    np.testing.assert_allclose(colour.weights[1], np.log([21 / 52 * 32 / 31, 31 / 52 * 32]))


def test_a_missing_value_that_is_evidence_does_not_shift_the_other_bars(trained):
    alone = trained("naive", missing="value", features="autopay", smoothing="laplace")
    among = trained("naive", missing="value", smoothing="laplace")
    (expected,) = evidence_of(alone, 20, 20)
    found = next(e for e in evidence_of(among, 20, 20) if e.column == "autopay")
    np.testing.assert_allclose(found.weights, expected.weights, atol=1e-12)


def test_adult_shows_the_classic_evidence_for_high_incomes(shared):
    from public_data import uci

    model = bs.train(uci("adult-train"), label="class", classifier="naive")
    found = {e.column: e for e in evidence_of(model, 20, 20)}

    def favouring(column):
        own = found[column]
        common = own.counts.sum(axis=0) > 300
        return own.examples.filter(common & (own.weights[1] > 0.45)).to_pylist()

    assert favouring("marital-status") == ["Married-civ-spouse"]
    assert set(favouring("occupation")) == {"Exec-managerial", "Prof-specialty"}
    assert set(favouring("education")) == {"Bachelors", "Masters", "Prof-school", "Doctorate"}
    assert min(favouring("age")) > 35 and max(favouring("age")) < 62
    assert min(favouring("hours-per-week")) > 40


def test_options_about_rows_need_an_input(trained):
    with pytest.raises(bs.BayesError, match="--input"):
        bs.report(trained("tan"), where="id < 5")


def test_a_model_shows_itself_in_a_notebook_as_plain_text(trained):
    shown = trained("tan")._repr_html_()
    assert "&lt;/script&gt;" in shown and "</script>" not in shown
    assert shown.count("<tr>") == 1 + len(trained("tan").features)


@pytest.mark.parametrize("name", ["adult-train", "bank-marketing"])
@pytest.mark.parametrize("classifier", ["naive", "auto"])
def test_every_figure_is_the_mean_of_what_the_model_adds_to_its_own_rows(shared, name, classifier):
    from public_data import uci

    table = uci(name).take(np.arange(0, 32_000, 4))
    additive = {"max_parents": 0} if classifier == "auto" else {}
    model = bs.train(table, label="class", classifier=classifier, **additive)
    batch = Batch(table.combine_chunks().to_batches()[0], bind(model, Schema(table.schema)))
    sides = np.ones(len(table), int), np.zeros(len(table), int)
    added = dict(zip(*weigh(model, model.terms(batch), *sides), strict=True))
    features = {margin.feature.column: margin.feature for margin in model.margins}
    shown = [found for found in evidence_of(model, 100, 100) if found.column in added]
    assert len(shown) == len(added)
    for found in shown:
        feature = features[found.column]
        words = np.array(["", *value_names(feature)])[batch.codes(feature)]
        if found.rare:
            words = np.where(np.isin(words, ["", *found.values]), words, found.values[-1])
        means = [added[found.column][words == value].mean() for value in found.values]
        np.testing.assert_allclose(found.weights[1], means, atol=1e-4, err_msg=found.column)


def rare_fraud():
    rng = np.random.default_rng(0)
    age, plan = rng.integers(18, 80, 20_000), rng.choice(["basic", "plus", "pro"], 20_000)
    chance = 0.002 * np.exp((age > 45) * 1.5 + (plan == "pro") * 1.2 - (age > 60))
    return pa.table({"age": age, "plan": plan, "fraud": rng.random(20_000) < chance, "p": chance})


@pytest.fixture(scope="module")
def fraud():
    table = rare_fraud()
    return bs.train(
        table, label="fraud", classifier="naive", cuts="age=30:46:51:61", ignore="p"
    ), table


def test_a_rare_class_takes_a_fine_threshold_or_a_share_and_back_keeps_the_boxes(opened, fraud):
    page, expected = opened(*fraud, top=0.05), bs.evaluate(*fraud, top=0.05).flagged
    assert (page.input_value("#share"), page.inner_text("#at-flagged")) == ("5", "5.0%")
    assert float(page.input_value("#threshold")) == pytest.approx(100 * expected.threshold, 1e-3)
    assert page.inner_text("#at-recall") == f"{expected.recall:.1%}"
    page.fill("#threshold", "0.4")
    assert (
        page.inner_text("#at-flagged")
        == f"{(fraud[0].predict_proba(fraud[1])[:, 1] >= 0.004).mean():.1%}"
    )
    page.fill("#search", "47")
    assert page.locator(".slot span:first-child").all_inner_texts() == ["46 to 50"]
    assert page.locator(":is(input, select):not([autocomplete=off])").count() == 0


#: Whether the focused control is in the window, with nothing over its middle.
IN_VIEW = """() => {
  const own = document.activeElement, box = own.getBoundingClientRect();
  const y = (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2;
  const top = document.elementFromPoint(box.left + box.width / 2, y);
  return own === document.body || own.contains(top);
}"""


@pytest.mark.parametrize("width", [390, 1280])
def test_the_strongest_values_open_the_page_and_the_focus_stays_in_view(opened, fraud, width):
    page = opened(*fraud, by="plan")
    page.set_viewport_size({"width": width, "height": 600})
    first = page.locator("#strongest .slot").first
    assert first.inner_text().startswith(("age: ", "plan: pro")) and first.bounding_box()["y"] < 400
    assert "other columns" not in page.inner_text("#evidence")
    for key in ["Tab"] * 32 + ["Shift+Tab"] * 32:
        page.keyboard.press(key)
        assert page.evaluate(IN_VIEW), page.evaluate("document.activeElement.outerHTML")
    page.get_by_role("button", name="Performance").press("Enter")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "threshold"
    assert page.locator(".scroll").evaluate_all(
        "all => all.every(e => e.scrollWidth <= e.clientWidth)"
    )


def test_the_card_has_the_owners_text_the_priors_the_dates_and_the_incumbent(fraud, cli, tmp_path):
    bs.save(fraud[0], tmp_path / "model")
    pq.write_table(fraud[1], tmp_path / "rows.parquet")
    (tmp_path / "job.toml").write_text(
        '[report.card]\npurpose = "<b>Stop</b> fraud"\napproved_by = ["Risk", 2026-03-01]\n'
    )
    given = [
        "--model",
        tmp_path / "model",
        "--input",
        tmp_path / "rows.parquet",
        "--engine",
        "local",
    ]
    given += ["--config", tmp_path / "job.toml", "--score-columns", "p", "--top", "0.05"]
    assert cli("report", *given, "--priors", "uniform", "--output", tmp_path / "r.html")[0] == 0
    card = section((tmp_path / "r.html").read_text(), "card")
    for fact in (
        "Purpose &lt;b&gt;Stop&lt;/b&gt; fraud Approved by Risk 2026-03-01",
        "for the priors uniform",
        f"Version stored {bs.versions(tmp_path / 'model')[0]['time'][:10]}",
        "Read age, plan Left out p (named in --ignore)",
        f"and {fraud[1]['fraud'].to_numpy().mean():.2%} was observed",
        "The winner is p",
        "this model newly flags",
    ):
        assert fact in card
    assert "stay as common" not in card


def test_each_updates_test_is_charted(opened):
    table = customers(1200, days=4).drop_columns("id")
    options = {"label": "churn", "classifier": "naive", "update_by": "dt"}
    model = bs.train(table, partition={"dt": "2026-01-01"}, **options)
    for day in "234":
        model = bs.update(model, table, partition={"dt": f"2026-01-0{day}"})
        if day == "2":  # One point makes no chart.
            assert 'data-chart="ROC AUC"' not in bs.report(model).html
    page, losses = opened(model), [row["log_loss"] for row in bs.monitor(model)]
    assert page.locator("[data-chart='Log loss']").evaluate("plot => plot.data[0].y") == losses
    assert page.locator("#monitoring .js-plotly-plot").count() == 4
    assert f"{losses[-1]:.3f} on the latest, dt=2026-01-04" in page.inner_text("#card")
