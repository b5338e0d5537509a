import pytest

from bayes_spark.errors import BayesError
from bayes_spark.limits import MAX_TOML_BYTES
from bayes_spark.options.toml import read_toml


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_files_saved_by_windows_editors_load(tmp_path, encoding):
    path = tmp_path / "costs.toml"
    content = "# in €\r\ninput = 'C:\\temp'\r\nmodel = \"C:\\\\m\"\r\n[review]\r\n'déni' = 2"
    path.write_bytes(content.encode(encoding))
    expected = {"input": "C:\\temp", "model": "C:\\m", "review": {"déni": 2}}
    assert read_toml(str(path), "--costs") == expected


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ('input = "C:\\temp\\new.csv"', "single quotes"),
        ('inputs = ["C:\\data"]', "single quotes"),
        ("label = \u201cchurn\u201d", "curly quotes"),
        ("{\\rtf1 label = 1}", "plain text"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * (MAX_TOML_BYTES + 1), "larger than the limit, 4 MiB"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_cannot_be_meant_says_what_to_change(tmp_path, content, advice):
    path = tmp_path / "job.toml"
    path.write_text(content, "utf-8")
    with pytest.raises(BayesError, match=f"--config .*job.toml.*{advice}"):
        read_toml(str(path), "--config")
