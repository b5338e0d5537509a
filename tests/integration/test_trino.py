"""The exported query in a real Trino server."""

import json
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import psutil
import pyarrow as pa
import pytest

import bayes_spark as bs
from bayes_spark.features.schema import kind_of
from tests.exports import cases
from tests.integration.servers import HOST, QUICK_JVM, free_port, running, script, wait_for

pytestmark = pytest.mark.integration

TYPES = {"string": "varchar", "integer": "bigint", "float": "double", "decimal": "decimal(9, 2)"}
REASON = ("feature", "value", "evidence", "own_value")


class Trino:
    def __init__(self, url):
        self.url = url
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def run(self, statement):
        """The rows, as dicts. The session's zone is none that a model has."""
        settings = {"User": "tester", "Catalog": "memory", "Schema": "default"}
        settings |= {"Time-Zone": "Asia/Tokyo"}
        headers = {f"X-Trino-{name}": value for name, value in settings.items()}
        address, body, rows = f"{self.url}/v1/statement", statement.encode(), []
        while address:
            with self.opener.open(urllib.request.Request(address, body, headers), None, 300) as got:
                page = json.load(got)
            if "error" in page:
                raise RuntimeError(page["error"]["message"][:2000])
            names = [column["name"] for column in page.get("columns", ())]
            rows += [dict(zip(names, row, strict=True)) for row in page.get("data", ())]
            address, body = page.get("nextUri"), None
        return rows

    def is_ready(self):
        with self.opener.open(f"{self.url}/v1/info", None, 30) as got:
            return not json.load(got)["starting"]

    def load(self, table):
        """As the table `input`. Each value crosses as text."""
        columns, texts = [], []
        for i, field in enumerate(table.schema, 1):
            column, kind = table[field.name], kind_of(field.type)
            if kind == "timestamp":
                kind = "timestamp(6)" + " with time zone" * bool(field.type.tz)
            columns.append(f'CAST(r[{i}] AS {TYPES.get(kind, kind)}) AS "{quoted(field.name)}"')
            written = column.cast(pa.string()).to_pylist()
            if kind == "float":
                written = [{"nan": "NaN", "inf": "Infinity"}.get(x, x) for x in written]
            texts.append(written)
        rows = json.dumps(list(zip(*texts, strict=True))).replace("'", "''")
        self.run("DROP TABLE IF EXISTS input")
        self.run(
            f"CREATE TABLE input AS SELECT {', '.join(columns)} FROM "
            f"UNNEST(CAST(json_parse('{rows}') AS ARRAY(ARRAY(VARCHAR)))) AS written(r)"
        )

    def scored(self, model, **options):
        rows = self.run(bs.export(model, to="sql", dialect="trino", **options))
        for row in rows:
            row["reasons"] = [dict(zip(REASON, r, strict=True)) for r in row.get("reasons", ())]
        return sorted(rows, key=lambda row: row["id"])


def quoted(name):
    return name.replace('"', '""')


@contextmanager
def server(folder):
    """One node, with its default limits and only the connector that holds tables in memory."""
    home, port = Path(script("trino")), free_port()
    program, url = home / "opt/trino-server", f"http://{HOST}:{port}"
    (folder / "plugin").mkdir()
    (folder / "plugin/memory").symlink_to(program / "plugin/memory")
    (folder / "etc/catalog").mkdir(parents=True)
    (folder / "etc/catalog/memory.properties").write_text("connector.name=memory\n")
    settings = {
        "node.environment": "tests",
        "node.bind-ip": HOST,
        "node.internal-address": HOST,
        "http-server.http.port": port,
        "http-server.log.enabled": "false",
        "discovery.uri": url,
        "task.concurrency": 1,
    }
    (folder / "config").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    java = [home / "bin/java", "-Xmx2g", *QUICK_JVM.split(), "-Djava.net.preferIPv4Stack=true"]
    command = [*java, "-Dconfig=config", "-cp", f"{program}/lib/*", "io.trino.server.TrinoServer"]
    with running(command, folder / "log", cwd=folder) as process:
        trino = Trino(url)
        wait_for(lambda: process.poll() is not None or trino.is_ready(), "Trino")
        assert process.poll() is None, (folder / "log").read_text()[-6000:]
        sockets = psutil.Process(process.pid).net_connections()
        assert {own.laddr.ip for own in sockets if not own.raddr} == {HOST}
        yield trino


@pytest.fixture(scope="module")
def trino(tmp_path_factory):
    with server(tmp_path_factory.mktemp("trino")) as started:
        yield started


@pytest.mark.parametrize("features", [10, 100])
def test_auto_gives_the_probabilities_and_reasons_of_score(trino, features):
    model, table = cases.wide(features)
    trino.load(table)
    rows = trino.scored(model)
    assert list(rows[0])[: table.num_columns] == table.column_names
    cases.assert_same_scores(rows, model, table)
    rows = trino.scored(model, reasons=3, keep_columns=["id"])
    cases.assert_same_scores(rows, model, table)
    cases.assert_same_reasons(rows, model, table, reasons=3)


@pytest.mark.parametrize(("classifier", "options"), [*cases.MODELS[:4], cases.MODELS[11]])
def test_every_kind_of_block_and_column(trino, classifier, options):
    model, table = cases.trained(classifier, **options), cases.new_rows()
    trino.load(table)
    rows = trino.scored(model, reasons=3)
    cases.assert_same_scores(rows, model, table)
    cases.assert_same_reasons(rows, model, table, reasons=3)


@pytest.mark.parametrize("case", [cases.calendar_and_pairs, cases.with_markers, cases.from_text])
def test_derived_features_and_null_values(trino, case):
    model, table = case()
    trino.load(table)
    cases.assert_same_scores(trino.scored(model), model, table)


def test_a_table_that_has_a_column_named_like_a_score_is_refused(trino):
    table = pa.table({"id": range(40), "x": [*"ab"] * 20, "prediction": [*"pq"] * 20})
    trino.load(table)
    with pytest.raises(RuntimeError, match="'prediction' is ambiguous"):
        trino.scored(bs.train(table, label="prediction", classifier="naive", features="x"))
