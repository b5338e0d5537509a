import gzip

import pytest

from bayes_spark.errors import BayesError
from bayes_spark.formats.csv import records, text
from bayes_spark.limits import MAX_COLUMNS


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("name\nAda Lovelace\nBob\n", {"name": ["Ada Lovelace", "Bob"]}),
        ("a,b\n--,---\nx,1\n", {"a": ["x"], "b": [1]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ("a,b\nx;y;z,1\nu;v;w,2\n", {"a": ["x;y;z", "u;v;w"], "b": [1, 2]}),
        (",a\n0,x\n1,y\n", {"column_1": [0, 1], "a": ["x", "y"]}),
        ("a,,c\nx,y,z\nu,v,w\n", {"a": ["x", "u"], "column_2": ["y", "v"], "c": ["z", "w"]}),
        (",,\n,a,b\n,1,2\n", {"a": [1], "b": [2]}),
        ("a,b\n1,2,\n3,4,\n", {"a": [1, 3], "b": [2, 4]}),
        ("a,b,\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        ("0,1,2\n5,3,9\n", {"0": [5], "1": [3], "2": [9]}),
        ("a,b\n1,2\n\ufeffa,b\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        ('"net\nincome",b\n1,2\n', {"net income": [1], "b": [2]}),
        ('a,b\n5" nail,1\n"Big" Joe,2\n', {"a": ['5" nail', '"Big" Joe'], "b": [1, 2]}),
        ('a,b\n"say \\"hi\\", Al",1\nx,2\n', {"a": ['say "hi", Al', "x"], "b": [1, 2]}),
        ('a,b\n"C:\\",1\n', {"a": ["C:\\"], "b": [1]}),
        ('a\tb\n"so\t1\nit goes\t2\n', {"a": ['"so', "it goes"], "b": [1, 2]}),
        ("a,b\nTotal,1\nTotal,2\n", {"a": ["Total", "Total"], "b": [1, 2]}),
        ("a,b\r\n1,2\r\n\x1a", {"a": [1], "b": [2]}),
    ],
)
def test_awkward_layouts(read, content, columns):
    assert read(content).columns == columns


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "input is empty"),
        (b"PK\x03\x04\x14\x00", "1.csv is not CSV.*Save a workbook or any other format as CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Save a workbook"),
        (b"Obj\x01\x04\x14avro.codec", "is not CSV"),
        (b"PAR1\x15\x04\x81\xff", "--format"),
        (gzip.compress(b"a,b\n1,2\n" * 99, mtime=0)[:-12], "1.csv cannot be read.*copy it again"),
        ("\n".join(["city", "Привет"]).encode("cp1251"), "--encoding"),
        ("a,b\né,1\n".encode() + b"\xe9,2\n", "neither all UTF-8 nor clearly windows-1252"),
        ("1,x\n2,y\n3,x\n", "no header.*--columns"),
        ("low,red\nhigh,red\nlow,blue\n", "no header.*--columns"),
        ("Age,age\n1,2\n", '"Age" and "age"'),
        ("Title\n\na,b\n1,2\n\n3,4,5\n6,7\n", "1.csv, row 6: the row '3,4,5' has 3 fields where 2"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "row 3: the row '4,5' has 2 fields where 3"),
        ("a,b,c\nx,y,z,w\nu,v,w,x\n", "has 4 fields where 3"),
        ('a,b\n1,"x\n2,y\n3,z\n', "a quote that is not closed"),
        ('a,b\n1,"x\n2,"y"\n3,z\n', "a quote that is not closed"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "row 4: .* is a row of totals"),
        (",".join(f"c{n}" for n in range(MAX_COLUMNS + 1)), "10,001 columns, and the limit is"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_refusal_names_the_cause(read, content, message):
    with pytest.raises(BayesError, match=message):
        read(content)


def test_a_field_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(records, "MAX_FIELD_BYTES", 10)
    with pytest.raises(BayesError, match="a field of 11 bytes, and the limit is 10"):
        read("a,b\n1,12345678901\n")


def test_columns_name_a_file_without_a_header(read):
    assert read("|a title\n1, x\n2, y\n", columns=("n", "w")).columns == {
        "n": [1, 2],
        "w": ["x", "y"],
    }
    assert read("W,N\nx,1\n", columns=("n", "w")).columns == {"W": ["x"], "N": [1]}
    assert read("a,a\n1,x\n", columns=("n", "w"), header_row=1).columns == {"n": [1], "w": ["x"]}
    with pytest.raises(BayesError, match=r"gives 3 names, but the rows of 1.csv have 2 fields"):
        read("1,x\n2,y\n", columns=("a", "b", "c"))


def test_options_override_what_is_detected(read):
    content = "x:y\n7:3\nимя:да\n".encode("cp1251")
    found = read(content, separator=":", encoding="cp1251", header_row=2)
    assert found.columns == {"7": ["имя"], "3": ["да"]}


@pytest.mark.parametrize("option", [{"separator": "::"}, {"encoding": "hex"}, {"header_row": 9}])
def test_a_bad_option_is_named(read, option):
    with pytest.raises(BayesError, match="--" + next(iter(option)).replace("_", "-")):
        read("a,b\n1,2\n", **option)


def test_what_was_detected_is_said(read):
    notices = read("Sales\na;b\né;1,5\n".encode("cp1252")).notices
    for fact in ("windows-1252", "semicolon", "1 title row", 'decimal comma in "b"'):
        assert fact in notices


@pytest.mark.parametrize("expected", [None, {"c": "integer"}])
def test_a_column_that_some_files_lack_is_missing_there_and_they_are_counted(read, expected):
    found = read("a,b,c\n1,2,3\n", "a,b\n4,5\n", "b,a\n6,7\n", "a,b\n8,9\n", expected=expected)
    assert found.columns["c"] == [3, None, None, None]
    assert {name: gap[:3] for name, gap in found.gaps.items()} == {"c": (3, 4, "2.csv")}


def test_every_row_is_either_read_or_rejected(read):
    found = read('a,b\n1,2\n3\nx,y\n4,"5\n6,7\n', expected={"a": "integer"}, rejects="somewhere")
    assert found.columns["a"] == [1, 6]
    assert sorted(fault.record for fault in found.faults) == ["3", '4,"5', "x,y"]


def spark_field(value):
    quoted = '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return quoted if set(value) & set('",\n') else value


def doubled_field(value):
    return '"' + value.replace('"', '""') + '"'


@pytest.mark.parametrize("spell", [spark_field, doubled_field])
@pytest.mark.parametrize("layout", ["{0},{1}\n", "{1},{0}\n", "{0},{1},{0}\n"])
@pytest.mark.parametrize(
    "value", ['say "hi"\nok', '5",6"', 'a"\nb', '5"', '5",', 'a\nb "c" \\', "C:\\dir\\", "C:\\"]
)
def test_quotes_backslashes_and_line_breaks_mix_in_either_escape(read, spell, layout, value):
    values = [value, "b", value, "\\\\host", "c"]
    rows = "".join(layout.format(spell(v), n) for n, v in enumerate(values))
    header = layout.format("x", "n").replace("x,n,x", "x,n,z")
    assert read(header + rows).columns["x"] == values


def test_a_record_that_spark_wrote_may_span_blocks(read, monkeypatch):
    values = [f'say "{n}"\nand\n"so" on' for n in range(200)]
    monkeypatch.setattr(text, "BLOCK_BYTES", 301)
    rows = "".join(f"{n},{spark_field(value)}\n" for n, value in enumerate(values))
    assert read("n,x\n" + rows).columns["x"] == values


def test_a_path_keeps_its_last_backslash_beside_loose_quotes(read):
    found = read('x,y\n"C:\\dir\\",a\nb,5"\n"D:\\","say ""hi"""\n').columns
    assert found == {"x": ["C:\\dir\\", "b", "D:\\"], "y": ["a", '5"', 'say "hi"']}


def test_notes_below_the_table_are_bad_rows(read):
    content = "a,b,c\nq,2,x\nw,4,y\n,,\nSource: ONS,,\nRounded,,\n,,\n"
    with pytest.raises(BayesError, match="row 5: the row 'Source: ONS,,' is a note below"):
        read(content)
    found = read(content, rejects="somewhere")
    assert (found.columns["a"], len(found.faults)) == (["q", "w"], 2)


@pytest.mark.parametrize("end", [",\ne,\n", "Note: e,\n", ",3\nNote: e,\n", ",\nNote: e,\nr,5\n"])
def test_a_sparse_row_near_the_end_is_data(read, end):
    assert {"e", "Note: e"} & set(read("a,b\nq,2\nw,4\n" + end).columns["a"])


def test_a_last_backslash_and_a_later_inch_mark_do_not_join_their_rows(read):
    assert read('n,x\n1,"C:\\"\n2,24"\n3,k\n').columns["x"] == ["C:\\", '24"', "k"]


def test_rows_of_separators_alone_are_skipped_and_counted(read):
    found = read('a,b\n1,2\n,\n3,4\n"",""\n\n5,6\n')
    assert found.columns == {"a": [1, 3, 5], "b": [2, 4, 6]}
    assert "Skipped 2 row(s) that hold only separators" in found.notices


@pytest.mark.parametrize("long", [10, 1_500_000, 3_000_000])
def test_rows_of_a_large_block_keep_their_values_and_numbers(read, long):
    rows = [f'{n},{n / 7},"line {n % 3}\n{"x" * 60}"' for n in range(30_000)]
    rows[20_000] = f'20000,0.5,"{"y" * long}"'
    rows[25_000], rows[26_000], rows[27_000] = "25000,1.5", ",,", "id,amount,note"
    found = read("\n".join(["id,amount,note", *rows]), rejects="somewhere")
    kept = [n for n in range(30_000) if n not in (25_000, 26_000, 27_000)]
    assert found.columns["id"] == kept
    assert found.columns["amount"] == [0.5 if n == 20_000 else n / 7 for n in kept]
    assert found.columns["note"][20_000] == "y" * long
    assert [(fault.row, fault.record) for fault in found.faults] == [(25_002, "25000,1.5")]
    assert "Skipped 1 row(s) that hold only separators" in found.notices


def test_total_is_a_value_where_a_column_of_unique_names_has_it_twice(read):
    names = ["Total", *(f"shop {n}" for n in range(3_000)), "Total"]
    assert read("name,sales\n" + "".join(f"{n},7\n" for n in names)).columns["name"] == names
