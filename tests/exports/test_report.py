import json
import shutil

import numpy as np
import pyarrow as pa
import pytest

import bayes_spark as bs
from bayes_spark.explanations.evidence import evidence_of


@pytest.fixture(scope="module")
def browser():
    found = shutil.which("chromium") or shutil.which("chromium-browser")
    if not found:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=["--disable-gpu"])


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
    row = pa.table({name: [values.get(name)] for name in model.features})
    (expected,) = model.predict_proba(row)
    shown = json.loads(page.get_attribute("#chance", "data-posterior"))
    np.testing.assert_allclose(shown, expected, rtol=0, atol=1e-9)
    assert page.inner_text("#chance") == f"{expected[chosen]:.1%}"


@pytest.mark.parametrize("classifier", ["tan", "auto"])
def test_clicked_values_give_the_posterior_of_predict_proba(opened, trained, awkward, classifier):
    model, odd = trained(classifier), awkward.column_names[1]
    page = opened(model)
    page.select_option("#class", index=1)
    assert_shows(page, model, {}, 1)
    values = {odd: "</script><b>x</b>", "plan.type": "basic"}
    for column, value in [(odd, "back\\slash\\"), *values.items()]:
        click(page, column, value)
    assert_shows(page, model, values, 1)

    row_of(page, "x").locator(".slot").first.click()
    if classifier == "auto":
        page.locator("#steps input").fill("-2.25")
        page.keyboard.press("Enter")
        page.wait_for_function("() => !document.querySelector('#steps input:focus')")
    assert_shows(page, model, values | {"x": -2.25}, 1)
    page.click("#clear")
    assert_shows(page, model, {}, 1)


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
    model = trained("tan", features=awkward.column_names[:4])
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


def test_the_bars_of_naive_bayes_are_its_weights_of_evidence():
    table = pa.table({"colour": ["red"] * 5 + ["blue"] * 3, "label": [1, 1, 1, 5, 5, 5, 5, 5]})
    model = bs.train(table, label="label", classifier="naive", smoothing="laplace")
    (colour,) = evidence_of(model, 10, 10)
    assert colour.values == ["red", "blue"]
    assert colour.counts.tolist() == [[3, 0], [2, 3]]
    np.testing.assert_allclose(colour.weights[1], np.log([(3 / 7) / (4 / 5), (4 / 7) / (1 / 5)]))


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
