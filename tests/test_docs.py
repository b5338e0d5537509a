"""Runs the examples of the README and the docs, page by page, on small tables of their names.

One that names a cluster, a catalog or a bucket is only parsed; tests/integration runs its kind.
"""

import re
import shlex
import shutil
import sys
from datetime import date
from pathlib import Path
from types import ModuleType

import numpy as np
import pyarrow as pa
import pytest
from made_up import customers, write_lake
from pyarrow import csv

import bayes_spark as bs
from bayes_spark.api import engines
from bayes_spark.cli.command import Parser
from bayes_spark.cli.commands import COMMANDS
from bayes_spark.learn import registry
from benchmarks.flights import flights

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
NEEDS_A_SERVICE = re.compile(r"s3a://|table:lake|sc://|spark-submit")
FRAMES = {"tickets": "tickets", "customers": "lake/customers"}
DAYS = [date(2026, 11, 1), *(date(2026, 12, day) for day in range(2, 7))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)


def examples(page):
    for language, text in blocks(page):
        if language == "python":
            yield language, text
        elif language in ("", "sh"):
            lines = text.replace("\\\n", "").splitlines()
            yield from (
                ("sh", line) for line in lines if re.match("bayes-spark |spark-submit", line)
            )


def tables():
    people = customers(240).drop_columns(["dt"]).append_column("dt", [DAYS * 40])
    churn = people["churn"].to_numpy() == "yes"
    leaning = churn ^ (np.arange(len(people)) % 7 == 0)
    words = np.where(leaning, "please cancel my plan", "thanks for the help")
    teams = np.where(churn, "sales", "care")
    money = {"amount": people["spend"], "region": people["region"], "dt": people["dt"]}
    payments = pa.table(money | {"id": people["id"], "fraud": np.where(churn, "fraud", "ok")})
    return {
        "lake/customers": people.append_column("last_ticket", [words]),
        "lake/payments": payments,
        "lake/orders": payments.append_column("old_p", [np.where(leaning, 0.7, 0.2)]),
        "tickets": pa.table({"subject": words, "body": words, "team": teams, "label": 1.0 * churn}),
        "proteins": pa.table({"residues": np.where(leaning, "GAVL", "GGAA"), "family": teams}),
        "flights": flights().take(np.arange(0, 336_776, 1000)),
    }


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("world"), tables()
    for name, table in made.items():
        write_lake(table, folder / name, by={"dt", "month"} & set(table.column_names))
    csv.write_csv(made["lake/customers"], folder / "export.csv")
    for table, label, ignored, address in [
        ("lake/customers", "churn", "dt", "models/churn"),
        ("lake/payments", "fraud", "dt", "models/fraud"),
        ("flights", "late", "month", "model"),
    ]:
        bs.train(made[table], label=label, ignore=ignored, classifier="tan", model=folder / address)
    bs.train(made["lake/customers"], label="churn", ignore="dt", model=folder / "models/auto")
    given_hr = {"states": ["LOW", "HIGH"], "parents": ["HR"], "table": [[0.8, 0.2], [0.3, 0.7]]}
    heart = {"HR": {"states": ["LOW", "HIGH"], "table": [0.4, 0.6]}}
    bs.Network(heart | dict.fromkeys(["BP", "CO", "CVP"], given_hr)).write(folder / "alarm.bif")
    for page, name in [("networks.md", "lawn.toml"), ("explain.md", "codes.toml")]:
        (toml,) = (text for kind, text in blocks(ROOT / "docs" / page) if kind == "toml")
        (folder / name).write_text(toml)
    return folder, made


def parse(line):
    words = shlex.split(line, comments=True)
    if words[0] == "spark-submit":
        job = next(word for word in words if word.startswith("jobs/"))
        assert (ROOT / job).is_file()
        words = ["bayes-spark", Path(job).stem, *words[words.index(job) + 1 :]]
    Parser(words[1], COMMANDS).make_context(words[1], words[2:])
    return words[1:]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p != TUTORIAL and any(examples(p))], ids=lambda page: page.stem
)
def test_the_examples_run(page, spark, world, cli, tmp_path, monkeypatch, request):
    folder, made = world
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "here"))
    if page.stem == "README":
        request.getfixturevalue("newcomer")
        shutil.rmtree("model")
    model = bs.load("models/auto" if page.stem == "scoring" else "models/churn")
    names = {
        "bs": bs,
        "model": bs.load("models/fraud") if page.stem in ("decisions", "evaluation") else model,
        "data": "lake/orders" if page.stem in ("decisions", "evaluation") else "lake/customers",
        "table": made["lake/customers"],
        "uri": "lake/more_scores",
        "spark": spark,
        **{n: spark.read.parquet(str(Path(p).resolve())) for n, p in FRAMES.items()},
    }
    for language, text in examples(page):
        if language == "python":
            # The JVM keeps the folder that it started in, and would save a stage in the checkout.
            code = compile(text.replace('.save("', f'.save("{Path.cwd()}/'), page.name, "exec")
            if not NEEDS_A_SERVICE.search(text):
                exec(code, names)
        else:
            arguments = parse(re.sub(r"@[0-9a-f]{16}", f"@{model.version}", text))
            if not NEEDS_A_SERVICE.search(text):
                status, _, err = cli(*arguments)
                assert status == 0, f"{text}\n{err}"


@pytest.fixture
def newcomer(monkeypatch):
    """Has no Spark session, though other tests leave one, and gets a smaller simulated table."""
    monkeypatch.setattr(engines, "asks_for_spark", lambda: "")
    monkeypatch.setattr("bayes_spark.api.simulated.CARDS", 800)


def test_the_tutorial_runs(newcomer, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = ""
    for language, text in examples(TUTORIAL):
        if language == "python":
            exec(text, {})
        else:
            status, out, err = cli(*parse(text))
            assert status == (3 if text.endswith("# is refused") else 0), f"{text}\n{err}"
            printed += out
    assert re.search("Version [0-9a-f]+ wins", printed)
    assert bs.load("model").derived
    assert bs.monitor("model")[-1]["partition"] == "dt=2026-04-02"


def test_the_architecture_names_real_files():
    named = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs" / "architecture.md").read_text())
    assert [name for name in named if not (ROOT / "bayes_spark" / name).is_file()] == []


def test_the_architectures_classifier_trains_and_updates(monkeypatch):
    (source,) = (
        text for kind, text in blocks(ROOT / "docs" / "architecture.md") if kind == "python"
    )
    module = ModuleType("chain")
    exec(source, vars(module))
    monkeypatch.setitem(sys.modules, "bayes_spark.learn.chain", module)
    monkeypatch.setitem(registry.CLASSIFIERS, "chain", "chain")
    table = customers()
    model = bs.train(table, label="churn", classifier="chain", update_by="dt")
    assert model.arcs[:2] == [("plan", "region"), ("region", "autopay")]
    assert bs.update(model, table, partition={"dt": "2026-01-02"}).version == model.version


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_has_its_target(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
