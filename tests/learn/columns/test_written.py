"""Text means the same in a CSV file as in a table, and the model keeps what was decided."""

import csv
from datetime import date, timedelta
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from base_table import NAIVE, base, column_of

import bayes_spark as bs


@pytest.fixture
def saved(tmp_path):
    def save(table, delimiter=",", quoting=csv.QUOTE_MINIMAL):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, table.column_names, delimiter=delimiter, quoting=quoting)
            writer.writeheader()
            writer.writerows(table.to_pylist())
        return path

    return save


@pytest.fixture(params=["table", "csv"])
def given(request, saved):
    return saved if request.param == "csv" else lambda table, *_: table


def scored(model, data, **options):
    """A file's scores are written, which needs no JVM."""
    if not isinstance(data, Path):
        return pa.table(bs.score(model, data, **options))
    output = mkdtemp(dir=data.parent)
    bs.score(model, data, output=output, engine="local", **options)
    return pq.read_table(output)


def confidence(model, data, **options):
    return scored(model, data, **options)["confidence"].to_pylist()


def row(**values):
    return pa.Table.from_pylist([values])


def shops(count, first, rows=12_000):
    rng = np.random.default_rng(0)
    shop, rates = rng.integers(0, count, rows), rng.choice([0.15, 0.85], count)
    codes = (first + rng.permutation(3 * count)[shop]).astype(str)
    return pa.table(
        {"shop": codes, "day": np.arange(rows) % 2, "y": rng.random(rows) < rates[shop]}
    )


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
@pytest.mark.parametrize("shape", [(600, 10_000), (60, 1), (6000, 100_000, 40_000)], ids=str)
def test_shop_codes_give_the_same_model_from_csv_as_from_strings(saved, shape, quoting):
    table = shops(*shape)
    path = saved(table, quoting=quoting)
    model, twin = bs.train(path, **NAIVE), bs.train(table, **NAIVE)
    assert model.columns == twin.columns
    assert confidence(model, path) == confidence(twin, table)


def test_codes_from_csv_serve_updates_folds_and_priors(saved):
    table, results = shops(100, 500, 3000), []
    for data in table, saved(table):
        model = bs.train(data, update_by="day", partition={"day": 0}, **NAIVE)
        later = bs.update(model, data, partition={"day": 1})
        informed = bs.train(data, prior_model=model, ignore="day", **NAIVE)
        folds = bs.cross_validate(data, fold_column="day", **NAIVE).to_dict()["log_loss"]
        results.append((confidence(later, data), confidence(informed, data), folds))
    assert results[0] == results[1]
    assert bs.train(data, numeric="shop", **NAIVE).columns[0].kind == "integer"


def test_plain_csv_trains_to_the_model_of_its_typed_table(saved):
    table = base(age=lambda x: (3 * x).astype(int), grade=lambda x: (x // 5).astype(int))
    assert bs.train(saved(table), **NAIVE).version == bs.train(table, **NAIVE).version


def test_an_amount_stays_a_number_though_some_of_its_values_are_special(saved):
    rng = np.random.default_rng(0)
    balance = np.where(rng.random(9000) < 0.03, 390, rng.integers(0, 3000, 9000))
    table = pa.table({"balance": balance, "y": rng.random(9000) < 0.2 + 0.4 * (balance == 390)})
    assert bs.train(saved(table), **NAIVE).version == bs.train(table, **NAIVE).version


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def sales(amount=german, layout="%d/%m/%Y"):
    def day(x):
        return [f"{date(2026, 1, 1) + timedelta(int(9 * v) - 150):{layout}}" for v in x]

    return base(x=lambda x: [amount(100 * v) for v in x], day=day).drop_columns("colour")


@pytest.mark.parametrize("separator", ["\t", ";", ","])
@pytest.mark.parametrize(
    ("trained", "amount", "day"),
    [((), "2.500", "04/02/2026"), (("{:,.2f}".format, "%m/%d/%Y"), "2,500", "02/04/2026")],
)
def test_the_model_keeps_the_decimal_mark_and_date_order(
    given, saved, tmp_path, separator, trained, amount, day
):
    bs.train(given(sales(*trained), separator), model=tmp_path / "model", **NAIVE)
    model, later = bs.load(tmp_path / "model"), row(x=amount, day=day)
    meant = confidence(model, row(x=2500.0, day=date(2026, 2, 4)))
    assert meant != confidence(model, row(x=2.5, day=date(2026, 2, 4)))
    assert meant != confidence(model, row(x=2500.0, day=date(2026, 4, 2)))
    assert confidence(model, saved(later, separator)) == confidence(model, later) == meant


def test_whole_numbers_keep_the_mark_of_their_neighbours(saved):
    table = sales().append_column("n", [(base()["x"].to_numpy() * 9).astype(int)])
    model = bs.train(saved(table, "\t"), features="n,x", **NAIVE)
    assert confidence(model, saved(row(n="1.200", x="5"), "\t")) == confidence(
        model, row(n=1200, x=5)
    )


def test_a_file_that_shows_another_convention_is_read_by_its_own(saved):
    table = sales().append_column("z", sales()["x"])
    model = bs.train(saved(table, ";"), features="x,z", **NAIVE)
    assert confidence(model, saved(row(x="2.500", z="2100.5"))) == confidence(
        model, row(x=2.5, z=2100.5)
    )


@pytest.mark.parametrize(
    ("layout", "fitting", "unfit", "said"),
    [
        ("${:,.0f}", ["$9,000", "9000"], "¥9,000", r"is in ¥, and training had \$"),
        ("{:.2f} €", ["€5", "5.5"], "5%", "is in %, and training had €"),
        ("{:.2f}%", ["1.00%", "0"], "1.00", "has no % sign, and training had %"),
    ],
)
def test_another_unit_is_refused_by_name(given, saved, layout, fitting, unfit, said):
    model = bs.train(given(sales(layout.format)), features="x", **NAIVE)
    for form in saved, lambda table: table:
        assert len(confidence(model, form(pa.table({"n": ["a", "b"], "x": fitting})))) == 2
        with pytest.raises(bs.BayesError, match=f'"{unfit}" in column "x" {said}'):
            scored(model, form(row(n="a", x=unfit)))


@pytest.mark.parametrize("markers", [{"X": [-999]}, {"x": -999}, "x=-999,-998", ["x=-999"]])
def test_null_values_may_be_given_by_column(given, markers):
    def table(marker):
        x = [marker if n % 4 == 0 else v for n, v in enumerate(base()["x"].to_pylist())]
        return base(x=x, z=np.where(base()["y"], -999, np.arange(600) % 7))

    model, twin = bs.train(given(table(-999.0)), null_values=markers, **NAIVE), table(None)
    assert confidence(model, given(table(-999.0))) == confidence(bs.train(twin, **NAIVE), twin)


def test_a_word_that_meant_missing_in_training_does_so_later(given):
    table = base(x=lambda x: ["unknown" if n % 3 else str(v) for n, v in enumerate(x)])
    model = bs.train(given(table), null_values="red,x=unknown", **NAIVE)
    assert model.vocabularies["colour"].to_pylist() == ["blue", "green"]
    later = confidence(model, given(row(x="unknown", colour="red")))
    assert later == confidence(model, row(x=None, colour=None))


def test_null_values_for_a_column_that_is_not_there_are_refused(given):
    with pytest.raises(bs.BayesError, match=r'--null-values names "color".*"colour"'):
        bs.train(given(base()), null_values={"color": ["none"]}, **NAIVE)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_null_value_is_found_in_narrow_floats(dtype):
    def table(marker, dtype=dtype):
        return base(x=lambda x: np.where(np.arange(600) % 4, x, marker).astype(dtype))

    for trained in dtype, np.float64:
        model = bs.train(table(-999.9, trained), null_values=["-999.9"], **NAIVE)
        twin = bs.train(table(np.nan, trained), **NAIVE)
        assert confidence(model, table(-999.9)) == confidence(twin, table(np.nan))


def test_names_that_differ_by_a_space_are_two_columns(given):
    table = base().rename_columns(["y", "a b", "ab"])
    model = bs.train(given(table), **NAIVE)
    assert confidence(model, given(table)) == confidence(bs.train(base(), **NAIVE), base())
    with pytest.raises(bs.BayesError, match='"a b" is not in the input'):
        scored(model, given(table.drop_columns("a b")))


def test_a_name_is_found_without_its_spaces(given):
    model = bs.train(base().rename_columns(["y", "Net Amount", "colour"]), **NAIVE)
    later = given(base().rename_columns(["y", "NETAMOUNT", "colour"]))
    assert confidence(model, later) == confidence(bs.train(base(), **NAIVE), base())


def test_one_timestamp_less_another_in_duckdb_is_a_duration():
    duckdb = pytest.importorskip("duckdb")
    hours = (base()["x"].to_numpy() * 3600).astype("timedelta64[s]")
    ended = pa.array(np.datetime64("2026-01-01") + hours, mask=np.arange(600) % 9 == 0)
    relation = duckdb.from_arrow(base(x=ended))
    relation = relation.select("y, x - TIMESTAMP '2026-01-01' AS x, colour")
    twin = base(x=pa.array(hours, mask=np.arange(600) % 9 == 0))
    model = bs.train(relation, **NAIVE)
    assert confidence(model, relation) == confidence(bs.train(twin, **NAIVE), twin)
    assert confidence(model, twin) == confidence(model, relation)


def test_wide_integers_of_polars_are_learned_and_other_types_harmless():
    polars = pytest.importorskip("polars")
    twin = base(x=lambda x: (100 * x).astype(int))
    frame = polars.from_arrow(twin).with_columns(polars.col("x").cast(polars.Int128))
    frame = frame.with_columns(all=polars.concat_list("x"))
    model = bs.train(frame, **NAIVE)
    assert column_of(model, "all").role == "left out"
    assert confidence(model, frame, keep_columns="x") == confidence(bs.train(twin, **NAIVE), twin)
    with pytest.raises(bs.BayesError, match=r'"all" cannot be read.*Int128'):
        bs.train(frame, sequence="all", **NAIVE)


def test_a_kept_half_float_keeps_nan_apart_from_null(tmp_path):

    half = pa.array(np.array([np.nan, 1.5, 0] * 200, np.float16), mask=np.arange(600) % 3 == 2)
    pq.write_table(base(half=half), tmp_path / "rows.parquet")
    model = bs.train(base(), **NAIVE)
    for data in base(half=half), tmp_path / "rows.parquet":
        kept = scored(model, data, keep_columns="half")["half"].to_pylist()[:3]
        assert list(map(str, kept)) == ["nan", "1.5", "None"]
