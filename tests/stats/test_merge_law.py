"""The statistics of any parts of the rows merge, in any order, to the statistic of all of them.

The requests are those that real runs make. A class with a `merge` that none of `RUNS` measures
fails the first test: add a run that asks for it.
"""

import ast
import pickle
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from released import KINDS, training_rows

import bayes_spark as bs
from bayes_spark.api.features import _count
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.schema import Column, Schema
from bayes_spark.formats.csv.profile import Wanted, profile_stretches
from bayes_spark.formats.csv.records import Stretch
from bayes_spark.history.folders import FindStrays
from bayes_spark.learn.snapshots import EntityRows
from bayes_spark.metrics.baseline import Baseline
from bayes_spark.options.reading import CsvOptions
from bayes_spark.scoring.scorer import Scored
from bayes_spark.stats.coded import Drawn
from bayes_spark.stats.value_counts import ValueCounts
from bayes_spark.validation.periods import _ListKeys

TABLE = training_rows().drop_columns(["id", "dt"])[:240]
TABLE = TABLE.append_column("dt", pa.array(np.arange(len(TABLE), dtype="i4") % 4 + 1, pa.date32()))
TABLE = TABLE.append_column("w", pa.array(np.arange(len(TABLE)) % 3 + 0.5))
TABLE = TABLE.append_column("twin", [np.random.default_rng(0).normal(TABLE["age"].to_numpy(), 2)])
FEW = {"label": "churn", "classifier": "naive", "features": ["plan", "age"]}
AUTO = {"classifier": "auto"}
IDLE = FEW | {"features": ["plan", "c"]}
CSV_FILES = ["n,d\n1,2026-01-02\n", "n,d\n2.5,\n", "d;n\n03.04.2026;x\n", "n\n7\n"]


def csv_profile(*texts):
    pieces = [Stretch(f"{len(t)}.csv", [t.encode()]) for t in texts]
    return profile_stretches(pieces, Wanted(CsvOptions()))


def train(**options):
    return bs.train(TABLE, **{"label": "churn", "weight": "w", "update_by": "dt"} | options)


RUNS = {kind: partial(train, **options) for kind, options in KINDS.items()} | {
    "evaluate": lambda: bs.evaluate(
        train(**FEW), TABLE, by="region", miss_cost="yes=4", threshold=0.4
    ),
    "density": lambda: bs.evaluate(train(**FEW | {"label": None}), TABLE, by="region"),
    "folds": lambda: bs.cross_validate(TABLE, folds=2, **FEW),
    "periods": lambda: bs.cross_validate(TABLE, folds=2, time_column="dt", **FEW),
    "update": lambda: bs.update(train(**FEW, partition={"dt": "1970-01-02"}), TABLE),
    "idle": lambda: bs.update(
        bs.train(TABLE.append_column("c", [[1] * len(TABLE)]), update_by="dt", **IDLE),
        TABLE.append_column("c", TABLE["age"]),
    ),
    "history": lambda: train(**FEW, history="shop", time_column="dt", label_delay=0),
    "spelt times": lambda: bs.train(
        TABLE.append_column("on", TABLE["dt"].cast(pa.string())), time_column="on", **FEW | AUTO
    ),
    "compare": lambda: bs.compare([train(**FEW), train(classifier="tan")], TABLE),
    "sentences": lambda: train(classifier="naive", features=None),
}


@cache
def measurements(run):
    """One (measure, rows) for each kind of request that the run makes."""
    made, answer = {}, Request.answer

    def recording(request, rows):
        nested = type(getattr(request, "request", None))
        made.setdefault((type(request), nested), (partial(answer, request), rows))
        return answer(request, rows)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Request, "answer", recording)
        RUNS[run]()
    return list(made.values())


def by_hand():
    """Scoring makes no request, and some requests need folders or odd keys."""
    model = train(**FEW)
    records = TABLE.combine_chunks().to_batches()[0]
    rows = Rows.of(Batch(records, Binding.of(Schema(TABLE.schema))), "churn", "w")
    baseline = Baseline.of(model, model)
    return [
        (lambda rows: baseline.count(Scored(model, rows.batch), ("region",)), rows),
        (lambda rows: _count(("region",), Scored(model, rows.batch)), rows),
        (_ListKeys(("region", "dt")).measure, rows),
        (FindStrays(("dt",), Column("dt", "date", "left out")).measure, rows),
    ]


CASES = {run: partial(measurements, run) for run in RUNS} | {"by hand": by_hand}


def leaves(value, path=()):
    """Everything within a statistic, by its path. A dataclass is there as its type."""
    if isinstance(value, ValueCounts):  # Its values are in order of arrival.
        value = value.restricted(value.values)
    if isinstance(value, Drawn):  # It holds its parts apart until they are wanted.
        yield path, Drawn
        value = value.whole[0].arrays, value.totals
    if isinstance(value, EntityRows):  # Its rows are in order of arrival.
        yield path, EntityRows
        value = sorted(map(repr, value.table.to_pylist())), value.bound
    if is_dataclass(value):
        yield path, type(value)
        value = {field.name: getattr(value, field.name) for field in fields(value)}
        if "some_keys" in value:  # Its points only share the work out, and any rows will do.
            del value["points"]
        if "strays" in value and "unsure" in value:  # Any one value will do in a message.
            value["strays"] = sorted(value["strays"])
        if "lots" in value:  # A draw at random, which of so few rows holds all, in any order.
            value = sorted(
                map(repr, zip(value["table"].to_pylist(), value["weights"], strict=True))
            )
    if isinstance(value, tuple | list):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield from leaves(member, (*path, key))
    elif isinstance(value, pa.Array | pa.Table):
        yield path, repr(value.to_pylist())
    else:
        yield path, value


def assert_same(found, expected):
    found, expected = dict(leaves(found)), dict(leaves(expected))
    assert found.keys() == expected.keys()
    for path, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(found[path], value, 1e-9, 1e-9, err_msg=str(path))
        else:
            np.testing.assert_array_equal(found[path], value, err_msg=str(path))


def classes_that_merge():
    for file in Path(bs.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ClassDef) and "Protocol" not in map(ast.unparse, node.bases):
                if "Additive" in map(ast.unparse, node.bases):
                    yield node.name
                for method in node.body:
                    if getattr(method, "name", "") == "merge" and len(method.args.args) == 2:
                        yield node.name


def test_every_statistic_is_measured_by_some_run():
    results = [measure(rows) for run in CASES for measure, rows in CASES[run]()]
    results.append(csv_profile(*CSV_FILES))
    measured = {leaf.__name__ for _, leaf in leaves(results) if isinstance(leaf, type)}
    assert set(classes_that_merge()) - measured == {"Additive"}


@pytest.mark.parametrize("run", CASES)
@settings(max_examples=3, phases=[Phase.generate])  # Shrinking would take minutes.
@given(
    st.integers(0, 2**32), st.lists(st.sampled_from([0, 0.005, 0.1, 0.5]), min_size=2, max_size=3)
)
def test_parts_merge_in_any_order_to_the_whole(run, seed, shares):
    rng = np.random.default_rng(seed)
    for measure, rows in CASES[run]():
        edges = np.cumsum(np.multiply(shares, len(rows))).astype(int)
        parts = [measure(rows.take(own)) for own in np.split(rng.permutation(len(rows)), edges)]
        while len(parts) > 1:
            a, b = (parts.pop(rng.integers(len(parts))) for _ in range(2))
            before = pickle.loads(pickle.dumps([a, b]))
            parts.append(a.merge(b))
            assert_same([a, b], before)
        assert_same(parts[0], measure(rows))


@settings(max_examples=10)
@given(st.permutations(CSV_FILES))
def test_profiles_of_csv_files_merge_in_any_order_to_the_whole(texts):
    a, b, c, d = map(csv_profile, texts)
    assert_same(a.merge(b).merge(c.merge(d)), csv_profile(*CSV_FILES))
