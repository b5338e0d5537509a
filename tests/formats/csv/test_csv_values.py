import datetime as dt

import pyarrow as pa
import pytest

import bayes_spark as bs
from bayes_spark.errors import BayesError
from bayes_spark.model.model import hints_for


def column(*values, separator=","):
    return f"x{separator}y\n" + "".join(f'"{value}"{separator}a\n' for value in values)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1", "-2", "+3"], [1, -2, 3]),
        (["12.0", "1e3", "1,234,567"], [12, 1000, 1234567]),
        (["9007199254740993", ""], [9007199254740993, None]),
        (["(1.5)", "2.5-", "\u22123", ".5"], [-1.5, -2.5, -3.0, 0.5]),
        (["$1,234.50", "-$2", "($3)"], [1234.5, -2.0, -3.0]),
        ([" $ 1,234.50 ", " $ -   ", " $ (12.00)"], [1234.5, 0.0, -12.0]),
        (["2,50 €", " -   € "], [2.5, 0.0]),
        (["12.5%", "7 %"], [0.125, 0.07]),
        (["1,23,456.5", "Infinity", "-inf", "NaN"], [123456.5, float("inf"), -float("inf"), None]),
        (["1.234", "5"], [1.234, 5.0]),
        (["1,234", "5"], [1234, 5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1", "-", "None"], [1, None, None]),
        (["a", "-", "None", "NA", "?"], ["a", "-", "None", None, None]),
        (["US", "NA", "DE", "N/A"], ["US", "NA", "DE", None]),
        (["7", "007"], ["7", "007"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["2", "3", "4", "5more"] * 2, ["2", "3", "4", "5more"] * 2),
        (["yes", "no"], ["yes", "no"]),
        (["True", "FALSE"], [True, False]),
        ([" a\u00a0", "b\0"], ["a", "b"]),
        (["01.02.2026"], [dt.date(2026, 2, 1)]),
        (["1/2/2026", "1/13/2026"], [dt.date(2026, 1, 2), dt.date(2026, 1, 13)]),
        (["1st Sept 2026", "9999-12-31"], [dt.date(2026, 9, 1), dt.date(9999, 12, 31)]),
    ],
)
def test_values_are_read_as_they_were_meant(read, written, meant):
    found = read(column(*written)).columns["x"]
    assert found == meant
    assert list(map(type, found)) == list(map(type, meant))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["2026-01-31 13:00", "31/01/2026 1:00:00 PM"], [dt.datetime(2026, 1, 31, 13)] * 2),
        (["2026-01-31T07:00-05:00"], [dt.datetime(2026, 1, 31, 12, tzinfo=dt.timezone.utc)]),
    ],
)
def test_a_time_is_an_instant_only_if_it_names_a_zone(read, written, meant):
    assert read(column(*written)).columns["x"] == meant


@pytest.mark.parametrize(
    ("content", "flag", "option", "meant"),
    [
        (column("01/02/2026"), "--date-order", {"date_order": "mdy"}, dt.date(2026, 1, 2)),
        (column("1.234", separator=";"), "--decimal", {"decimal": "comma"}, 1234),
        (column("1,234", separator="\t"), "--decimal", {"decimal": "comma"}, 1.234),
        (column("1,234", "1.5", "2,5"), "--decimal", {"decimal": "point", "rejects": "r"}, 1234),
    ],
)
def test_an_ambiguity_is_an_error_that_an_option_settles(read, content, flag, option, meant):
    with pytest.raises(BayesError, match=f'Column "x" holds ".*" in 1.csv.*{flag}'):
        read(content)
    assert read(content, **option).columns["x"][0] == meant


@pytest.mark.parametrize(
    ("fitting", "contrary", "option", "flag"),
    [
        ("01/02/2026", "01/31/2026", {"date_order": "dmy"}, "--date-order dmy"),
        ("2026-01-31", "31/01/2026 13:00", {"date_order": "mdy"}, "--date-order mdy"),
        ("1,234", "1,5", {"decimal": "point"}, "--decimal point"),
        ("1.234,5", "2.5", {"decimal": "comma"}, "--decimal comma"),
    ],
)
def test_a_value_that_contradicts_an_option_is_a_bad_row(read, fitting, contrary, option, flag):
    content = column(fitting, contrary)
    with pytest.raises(BayesError, match=f'row 3: "{contrary}" in column "x" contradicts {flag}'):
        read(content, **option)
    assert read(content, rejects="somewhere", **option).table.num_rows == 1


def test_another_column_settles_an_ambiguity(read):
    found = read("a;b;c;d\n1.234;0,5;01/02/2026;31/01/2026\n")
    assert (found.columns["a"], found.columns["c"]) == ([1234], [dt.date(2026, 2, 1)])
    assert "decimal comma" in found.notices and "day first" in found.notices


@pytest.mark.parametrize(("late", "first"), [("0.5", 0.0), ("007", "0")])
def test_the_last_row_has_a_say_in_the_type(read, late, first):
    found = read(column(*range(5000), late)).columns["x"][0]
    assert (found, type(found)) == (first, type(first))


@pytest.mark.parametrize("stray", ["about 12", "#DIV/0!", "12 kg"])
def test_text_in_a_numeric_column_is_named(read, stray):
    content = column(*range(50), stray)
    with pytest.raises(BayesError, match=f'1.csv, row 52: "{stray}" in column "x" is not a'):
        read(content)
    assert read(content, categories=["X"]).columns["x"][-1] == stray
    assert read(content, null_values=(stray,)).columns["x"][-1] is None
    assert read(content, rejects="somewhere").columns["x"] == list(range(50))


def test_a_day_that_the_calendar_lacks_is_named(read):
    with pytest.raises(BayesError, match='"2026-02-30" in column "x" is not a date'):
        read(column("2026-02-30"), expected={"x": "date"})


def test_currencies_are_not_added_up(read):
    with pytest.raises(BayesError, match=r"mixes currencies or units: \$ and €"):
        read(column("$5", "5 €"))


def test_the_model_governs_types_and_other_columns_stay_as_written(read):
    expected = {"Plan Code": "string", "rate": "float", "paid": "boolean", "seen": "integer"}
    found = read("PLANCODE , Rate,paid,seen,id,note\n12,3,Y,,1.50,NULL\n", expected=expected).table
    assert found.to_pylist() == [
        {"Plan Code": "12", "rate": 3.0, "paid": True, "seen": None, "id": "1.50", "note": "NULL"}
    ]
    assert found.schema.types[1:4] == [pa.float64(), pa.bool_(), pa.int64()]


def test_a_fraction_where_training_had_whole_numbers_is_not_rounded(read):
    found = read(column("1", "2.5"), expected={"x": "integer"})
    assert found.columns["x"] == [1.0, 2.5]
    assert "whole numbers in training" in found.notices


def test_named_roles_override_what_a_column_looks_like(read):
    assert read(column("007", "12"), numbers=["X"]).columns["x"] == [7, 12]
    assert read(column("01/02/2026"), categories=["x"]).columns["x"] == ["01/02/2026"]


def test_na_stays_a_value_where_the_model_knows_it_whatever_the_day_holds(read):
    rows = pa.table({"country": ["NA", "US"] * 5, "plan": ["a", None] * 5, "y": [0, 1] * 5})
    model = bs.train(rows, label="y", classifier="naive", missing="value")
    hints = hints_for(model, model.features)
    day = "country,plan\nNA,NA\nunknown,a\nother,a\n"
    found = read(day, hints=hints).columns
    assert (found["country"][0], found["plan"][0]) == ("NA", None)


@pytest.mark.parametrize("marker", ["-999", "-999.0"])
def test_a_number_that_means_missing_does_so_with_or_without_decimals(read, marker):
    found = read(column("-999.0", "-999", "-999.00", "-999.5"), null_values=(marker,))
    assert found.columns["x"] == [None, None, None, -999.5]


@pytest.mark.parametrize("written", ["31JAN2026:13:05:09", "31-JAN-26 01.05.09.000000 PM"])
def test_the_timestamps_of_sas_and_oracle_are_read(read, written):
    meant = dt.datetime(2026, 1, 31, 13, 5, 9)
    assert read(column(written)).columns["x"] == [meant]
