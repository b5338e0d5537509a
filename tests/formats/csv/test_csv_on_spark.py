import csv
import datetime as dt
import gzip
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import reading

import bayes_spark as bs
from bayes_spark.errors import BayesError
from bayes_spark.formats import csv_scan, local


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def rows(frame):
    return sorted(tuple(row) for row in frame.collect())


@pytest.fixture(
    params=["local", *(pytest.param(r, marks=pytest.mark.spark) for r in ("auto", "bytes"))]
)
def route(request, monkeypatch):
    """Options that choose a route, on which files of a few kilobytes behave as large ones."""
    monkeypatch.setattr(csv_scan, "LARGE_BYTES", 100)
    if request.param == "local":
        monkeypatch.setattr(local, "threads", lambda: 3)
        yield {"engine": "local"}
        return
    spark = request.getfixturevalue("spark")
    spark.conf.set("spark.sql.files.maxPartitionBytes", "4001")
    yield {"reader": request.param}
    spark.conf.unset("spark.sql.files.maxPartitionBytes")


def test_partitions_keep_zeros_and_those_filtered_out_are_never_read(spark, tmp_path):
    root = tmp_path / "sales [é] 100%"
    write(root / "zip=00123/at=a%3Ab c/1.csv", "n,net.day\n1,2026-01-31\n0,2026-01-31\n")
    write(root / "zip=00123/at=x/2.CSV.gz", gzip.compress(b"NET.DAY;n\r\n28.02.2026;2\r\n"))
    write(root / "zip=00124/at=x/book.csv", b"PK\x03\x04")
    found = reading.read(root, where="n > 0 AND zip = '00123'")
    assert found.schema.names == ["n", "net.day", "zip", "at"]
    assert found.tuples == [
        (1, dt.date(2026, 1, 31), "00123", "a:b c"),
        (2, dt.date(2026, 2, 28), "00123", "x"),
    ]


def test_a_partition_key_that_the_model_lacks_stays_text(spark, tmp_path):
    write(tmp_path / "a.csv", "n,dt\n1,2026-01-31\n2,2026-02-01\n")
    found = reading.read(tmp_path, {"n": "integer"}, partition={"dt": "2026-01-31"})
    assert found.tuples == [(1, "2026-01-31")]


def test_large_files_are_cut_among_tasks_and_keep_their_own_headers(route, tmp_path):
    write(tmp_path / "a.csv", "Title\nn,word\n" + "".join(f"{n},w{n}\n" for n in range(1900)))
    second = "word;n\r\n" + "".join(f"é{n};{n},5\r\n" for n in range(500))
    write(tmp_path / "b.csv", second.encode("cp1252"))
    found = reading.read(tmp_path, **route)
    expected = [(n, f"w{n}") for n in range(1900)] + [(n + 0.5, f"é{n}") for n in range(500)]
    assert sorted(found.tuples) == sorted(expected)
    assert reading.read(tmp_path / "a.csv", **route).tasks > 1


def test_large_files_that_cannot_be_cut_at_any_line_are_read_in_order(route, tmp_path):
    lines = [(n, f"a\n{n},b\n\nc") for n in range(400)]
    wide, packed = [(n, "上不") for n in range(400)], [(n, f"z{n}") for n in range(400)]
    write(tmp_path / "a.csv", "n,text\n" + "".join(f'{n},"{text}"\n' for n, text in lines))
    write(
        tmp_path / "b.csv",
        ("n\ttext\r\n" + "".join(f"{n}\t{t}\r\n" for n, t in wide)).encode("utf-16"),
    )
    text = "n,text\n" + "".join(f"{n},{t}\n" for n, t in packed)
    write(tmp_path / "c.csv.gz", gzip.compress(text.encode()))
    assert sorted(reading.read(tmp_path, **route).tuples) == sorted(lines + wide + packed)


def test_a_day_with_a_bad_row_is_refused_or_scored_with_rejects(route, tmp_path):
    clean = pa.table({"amount": [1.5, 9.5] * 10, "city": ["Oslo", "Rome"] * 10, "y": [0, 1] * 10})
    model = bs.train(clean, label="y", classifier="naive")
    lake, output, rejects = (tmp_path / name for name in ("lake", "scores", "rejects"))
    write(lake / "dt=1/a.csv", "id;AMOUNT;City\n=1+1;1,5;OSLO\n008;lots;Rome\n009;2;Rome;x\n")
    write(lake / "dt=2/a.csv", b"PK\x03\x04")
    score = partial(
        bs.score, model, lake, output=output, output_format="csv", partition={"dt": 1}, **route
    )
    with pytest.raises(BayesError, match=r'a.csv, row 3: "lots" in column "amount"'):
        score()
    with pytest.raises(BayesError, match="is in the input"):
        score(rejects=lake / "rejects")
    write(tmp_path / "other/notes.txt", "mine")
    with pytest.raises(BayesError, match="something other than rejected rows"):
        score(rejects=tmp_path / "other")
    assert not list(output.rglob("*.csv"))

    summary = score(rejects=rejects)
    assert (summary["rows"], summary["input"]["rejected_rows"]) == (1, 2)
    (scored,) = csv.DictReader(next(output.glob("dt=1/*.csv")).read_text().splitlines())
    assert scored["id"] == "'=1+1"
    assert float(scored["p_0"]) == pytest.approx(model.predict_proba(clean)[0, 0])
    assert pq.read_table(rejects, columns=["row", "record"]).to_pylist() == [
        {"row": 3, "record": "008;lots;Rome"},
        {"row": 4, "record": "009;2;Rome;x"},
    ]


def test_a_missing_path_is_named(spark, tmp_path):
    with pytest.raises(BayesError, match=r"nothing at .*nothing\.csv"):
        reading.read(tmp_path / "nothing.csv")


def test_a_filter_on_data_never_sees_a_column_of_the_listing(spark, tmp_path):
    write(tmp_path / "day=8/a.csv", "id,path,length,content\n161,a,-1,b\n")
    where = "id = 161 AND path = 'a' AND length < 0 AND content = 'b' AND day = '8'"
    assert reading.read(tmp_path, where=where).tuples == [(161, "a", -1, "b", "8")]
