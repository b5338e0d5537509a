"""Files as other tools write them give the model that the table in memory does."""

import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from base_table import NAIVE, base, column_of, scores
from every_type import ARROW, ARROW_LEFT_OUT, LABEL, PANDAS

import bayes_spark as bs


@pytest.fixture(params=["local", pytest.param("spark", marks=pytest.mark.spark)])
def engine(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param


@pytest.fixture
def train(engine):
    return lambda path, **options: bs.train(path, engine=engine, **NAIVE | options)


def save(table, path):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(table, path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    else:
        pq.write_table(table, path)
    return path


def test_csv_json_and_parquet_give_the_same_predictions(train, engine, tmp_path):
    rows, x = np.arange(600), base()["x"].to_numpy()
    table = base(
        x=np.where(rows % 9 == 0, "n/a", x.astype(str)),
        day=[str(date(2026, 1, 1) + timedelta(int(v * 4) + n % 30)) for n, v in enumerate(x)],
        colour=np.where(rows % 7 == 0, np.where(rows % 2, "N/A", ""), base()["colour"].to_pylist()),
    )
    expected = scores(table, missing="value")
    for ending in ("csv", "parquet", *["jsonl"] * (engine == "spark")):
        model = train(save(table, tmp_path / f"table.{ending}"), missing="value")
        assert model.features == {"x": "float", "colour": "string", "day": "date"}
        np.testing.assert_allclose(model.predict_proba(table), expected)


def storable(columns, tmp_path):
    """Those of the columns that this release of pyarrow can write to Parquet."""
    for name, column in columns.items():
        try:
            if isinstance(column, pd.Series):
                column.to_frame(name).to_parquet(tmp_path / "probe")
            else:
                pq.write_table(pa.table({name: column}), tmp_path / "probe")
        except (pa.ArrowException, OverflowError, TypeError):
            continue
        yield name, column


@pytest.mark.parametrize("columns", [ARROW | ARROW_LEFT_OUT, PANDAS], ids=["arrow", "pandas"])
def test_every_type_in_parquet_is_learned_or_left_out_with_a_notice(train, tmp_path, columns):
    stored, path = dict(storable(columns, tmp_path)) | {"y": LABEL}, tmp_path / "table.parquet"
    pd.DataFrame(stored).to_parquet(path) if columns is PANDAS else save(pa.table(stored), path)
    model = train(path)
    for column in model.columns:
        if column.role == "left out":
            assert column.name in ARROW_LEFT_OUT, column
            assert f'"{column.name}" is left out' in " ".join(model.notices)
    assert model.predict(pq.read_table(path)).tolist() == LABEL
    assert list(train(path, features="bool").features) == ["bool"]


def test_a_frame_that_pandas_saved_trains_as_the_frame_does(train, tmp_path):
    frame = base().to_pandas().sort_values("y")
    frame["at"] = pd.to_datetime(frame["x"] * 1e15 + 1)
    frame["band"] = (frame["x"] // 2).astype(int).astype("category")
    frame.set_axis([*range(599), 700]).to_parquet(tmp_path / "table.parquet")
    model = train(tmp_path / "table.parquet")
    assert column_of(model, "band").role == "categorical"
    assert "is a saved row index" in " ".join(model.notices)
    np.testing.assert_allclose(model.predict_proba(frame), scores(frame))


def test_the_index_in_a_csv_file_does_not_leak_the_label(train, tmp_path):
    base().sort_by("y").to_pandas().to_csv(tmp_path / "table.csv")
    model = train(tmp_path / "table.csv")
    assert list(model.features) == ["x", "colour"]
    assert "is a saved row index" in " ".join(model.notices)


def test_a_spreadsheets_errors_among_numbers_are_missing_and_are_quoted(train, engine, tmp_path):
    table = base(x=lambda x: np.where(np.arange(600) % 7, x.astype(str), "#DIV/0!"))
    model = train(path := save(table, tmp_path / "table.csv"))
    assert model.features["x"] == "float"
    assert 'values like "#DIV/0!" as missing' in " ".join(model.notices)
    assert bs.evaluate(model, path, engine=engine).to_dict()["log_loss"] < 0.45


def test_unsigned_codes_past_the_largest_integer_stay_distinct(train, tmp_path):
    codes = base()["colour"].combine_chunks().dictionary_encode().indices.to_numpy()
    table = base(colour=codes.astype(np.uint64) + np.uint64(2**63))
    model = train(save(table, tmp_path / "table.parquet"), categorical="colour")
    np.testing.assert_allclose(model.predict_proba(table), scores(base()))


def test_a_column_that_one_file_has_empty_takes_the_type_of_the_other(train, tmp_path):
    save(base(50, colour=[None] * 50), tmp_path / "table/a.parquet")
    save(base(), tmp_path / "table/b.parquet")
    model = train(tmp_path / "table")
    assert (model.rows, column_of(model, "colour").role) == (650, "categorical")


def test_null_values_apply_to_parquet(train, tmp_path):
    marked = base(x=lambda x: np.where(np.arange(600) % 3, x, -999))
    twin = base(x=lambda x: np.where(np.arange(600) % 3, x, np.nan))
    model = train(save(marked, tmp_path / "table.parquet"), null_values=["-999"])
    np.testing.assert_allclose(model.predict_proba(marked), scores(twin))


def test_an_empty_json_file_is_called_empty(spark, tmp_path):
    (tmp_path / "table.jsonl").touch()
    with pytest.raises(bs.BayesError, match=r"table.jsonl is empty"):
        bs.train(tmp_path / "table.jsonl", **NAIVE)


def test_the_summary_counts_rows_of_separators_alone(engine, tmp_path):
    (tmp_path / "day.csv").write_text("x,colour\n20,red\n,\n21,red\n,\n25,blue\n")
    model = bs.train(base(), **NAIVE)
    summary = bs.score(model, tmp_path / "day.csv", output=tmp_path / "scores", engine=engine)
    assert (summary["rows"], summary["input"]["empty_rows"]) == (3, 2)


def test_folders_with_accents_keep_their_text(engine, tmp_path):
    pq.write_to_dataset(base(city=["Malmö", "Orléans"] * 300), tmp_path / "table", ["city"])
    model, output = bs.train(base(), **NAIVE), tmp_path / "scores"
    bs.score(model, tmp_path / "table", output=output, engine=engine, keep_columns="city")
    assert set(pq.read_table(output)["city"].to_pylist()) == {"Malmö", "Orléans"}
    chosen = bs.train(tmp_path / "table", partition={"city": "Malmö"}, engine=engine, **NAIVE)
    assert chosen.rows == 300
