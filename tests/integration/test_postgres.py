"""The exported query in a real PostgreSQL server."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pytest

import bayes_spark as bs
from bayes_spark.features.schema import kind_of
from tests.exports.cases import (
    MODELS,
    assert_same_reasons,
    assert_same_scores,
    calendar_and_pairs,
    from_text,
    nested,
    new_rows,
    trained,
    with_markers,
)
from tests.integration.servers import HOST, free_port, run, running, wait_for

psycopg = pytest.importorskip("psycopg")
pytestmark = pytest.mark.integration

TYPES = {"string": "text", "integer": "bigint", "float": "float8"}


@contextmanager
def postgres():
    """An empty PostgreSQL server. Yields what `psycopg.connect` needs."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    assert found[-1], "PostgreSQL is not installed. On Debian: sudo apt-get install postgresql"
    programs, port = Path(found[-1]).parent, free_port()
    # It refuses to run as root, and pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as folder:
        user = {"user": "nobody", "group": "nogroup"} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(folder, **user)
        data, options = ["-D", f"{folder}/data"], {"cwd": folder, **user}
        locale = ["--encoding=UTF8", "--locale=C.UTF-8"]
        run([programs / "initdb", *data, *locale, "--username=tester", "--no-sync"], **options)
        address = ["-h", HOST, "-p", str(port)]
        command = [programs / "postgres", *data, *address, "-k", ""]
        with running(command, f"{folder}/log", **options) as server:
            ready = [programs / "pg_isready", "--quiet", *address]
            wait_for(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL", 60)
            try:
                yield {"host": HOST, "port": port, "user": "tester", "dbname": "postgres"}
            finally:
                server.send_signal(signal.SIGINT)  # a kill would leave its shared memory behind
                server.wait(60)


@pytest.fixture(scope="module")
def database():
    with (
        postgres() as address,
        psycopg.connect(**address, autocommit=True, row_factory=psycopg.rows.dict_row) as opened,
    ):
        opened.execute("SET TIME ZONE 'America/New_York'")
        load(opened, "input", new_rows())
        yield opened


def load(database, name, table):
    kinds = {field.name.replace('"', '""'): kind_of(field.type) for field in table.schema}
    columns = ", ".join(f'"{column}" {TYPES.get(kind, kind)}' for column, kind in kinds.items())
    database.execute(f"CREATE TABLE {name} ({columns})")
    with database.cursor().copy(f"COPY {name} FROM STDIN") as copy:
        for row in table.to_pylist():
            copy.write_row(list(row.values()))


def scored(database, model, **options):
    query = bs.export(model, to="sql", dialect="postgres", **options)
    for setting in re.findall("^-- Run this first: (.*)", query, re.M):
        database.execute(setting)
    return database.execute(f"SELECT * FROM ({query}) AS scores ORDER BY id").fetchall()


@pytest.mark.parametrize(("classifier", "options"), MODELS)
def test_postgres_gives_our_probabilities_and_reasons(database, classifier, options):
    model, table = trained(classifier, **options), new_rows()
    rows = scored(database, model)
    assert list(rows[0])[:-4] == table.column_names
    assert_same_scores(rows, model, table)
    rows = scored(database, model, reasons=3, keep_columns=["id"])
    assert_same_scores(rows, model, table)
    assert_same_reasons(rows, model, table, reasons=3)


@pytest.mark.parametrize("case", [calendar_and_pairs, with_markers, from_text])
def test_derived_features_and_null_values(database, case):
    model, table = case()
    load(database, case.__name__, table)
    assert_same_scores(scored(database, model, table=case.__name__), model, table)


def test_fields_of_a_composite_type_zoned_times_and_integer_labels(database):
    model, table = nested()
    database.execute("CREATE TYPE event AS (at timestamptz, code bigint)")
    database.execute("CREATE TABLE events (id int, event event)")
    for row in table.to_pylist():
        values = [row["id"], *row["event"].values()]
        database.execute("INSERT INTO events VALUES (%s, ROW(%s, %s))", values)
    assert_same_scores(scored(database, model, table="events", structs=["event"]), model, table)


def test_columns_may_have_the_names_that_the_query_uses(database):
    names = ["c", "k", "s", "x", "code_0", "value", "key", "peak"]
    columns = {name: [str(i % (j + 2)) for i in range(200)] for j, name in enumerate(names)}
    table = pa.table(columns | {"id": range(200), "label": ["p", "p", "q", "p"] * 50})
    model = bs.train(table, label="label", classifier="tan", ignore="id", categorical=names)
    load(database, "alike", table)
    assert_same_scores(scored(database, model, table="alike", reasons=2), model, table)


def test_a_table_that_has_a_column_named_like_a_score_is_refused(database):
    table = pa.table({"id": range(40), "x": [*"ab"] * 20, "prediction": [*"pq"] * 20})
    model = bs.train(table, label="prediction", classifier="naive", features="x")
    load(database, "scored_before", table)
    with pytest.raises(psycopg.errors.AmbiguousColumn, match="prediction"):
        scored(database, model, table="scored_before")
