import shutil

import numpy as np
import pytest

import bayes_spark as bs
from bayes_spark.explanations.evidence import evidence_of
from bayes_spark.features.values import numbers
from tests.exports.cases import calendar_and_pairs

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_calendar_parts_and_pairs_in_the_page(tmp_path, monkeypatch):
    from playwright.sync_api import sync_playwright

    monkeypatch.setattr("bayes_spark.model.model.RARE_ROWS", 0)  # so that every value has a line
    model, table = calendar_and_pairs()
    columns = []
    for evidence in evidence_of(model, 10, 100):
        column, listed = table[evidence.column].combine_chunks(), evidence.examples.to_pylist()
        if evidence.column in model.vocabularies:
            columns.append([None if x is None else listed.index(x) for x in column.to_pylist()])
        else:
            columns.append([None if np.isnan(x) else x for x in numbers(column).tolist()])
    bs.report(model, output=tmp_path / "report.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu"]
        ).new_page(offline=True)
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_selector("body[aria-busy=false]", timeout=120_000)
        rows = list(map(list, zip(*columns, strict=True)))
        found = page.evaluate("rows => rows.map(row => formula(row, tables))", rows)
    np.testing.assert_allclose(found, model.predict_proba(table), rtol=0, atol=1e-9)
