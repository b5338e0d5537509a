import pytest

import bayes_spark as bs
from bayes_spark.storage.files import LocalFolder
from bayes_spark.storage.log import Log
from bayes_spark.storage.replacement import Replacement


def replaced(root, runs, value, sql_type):
    """The folders that `k=value` replaces, after runs that each wrote (folder, type[, part])."""
    log = Log(LocalFolder(root), "_bayes_spark/log")
    for run, (folder, written_as, *part) in enumerate(runs):
        staged, file = f"staging/{run}/{part[0] if part else 'new'}/part", f"{folder}/scores"
        log.folder.write(file, b"")
        log.append(run, {"run": run, "columns": {"k": written_as}, "move": {staged: file}})
    replacement = Replacement("out", {"k": value}, True, ("k",), {"k": sql_type})
    return [file.removesuffix("/scores") for file in replacement.candidates(log)]


@pytest.mark.parametrize(
    ("runs", "value", "sql_type", "folders"),
    [
        ([("k=1", "int"), ("k=10", "int")], "1.0", "double", ["k=1"]),
        ([("k=1.0E7", "double")], "10000000", "int", ["k=1.0E7"]),
        ([("k=2026-12-01", "date")], "2026-12-01 00:00:00", "timestamp", ["k=2026-12-01"]),
        ([("k=2026-12-01", "date")], "2026-12-01 12:00:00", "timestamp", []),
        ([("k=11", "int"), ("k=12", "int")], "01", "string", []),
        ([("k=12", "int"), ("k=01", "string")], "12", "string", ["k=12"]),
        ([("k=09", "string"), ("k=10", "string")], "10", "int", ["k=10"]),
        ([("k=01", "string"), ("k=12", "int")], "1", "string", []),
        ([("k=1.1", "string"), ("k=1.10", "string")], "1.1", "string", ["k=1.1"]),
    ],
)
def test_a_folder_is_replaced_by_its_value(tmp_path, runs, value, sql_type, folders):
    assert replaced(tmp_path, runs, value, sql_type) == folders


@pytest.mark.parametrize(
    ("runs", "value", "sql_type"),
    [
        ([("k=01", "string"), ("k=12", "int")], "1", "int"),
        ([("k=1", "int"), ("k=02", "string")], "01", "string"),
        ([("k=1", "int"), ("k=1", "string", "carried")], "01", "string"),
    ],
)
def test_two_spellings_are_refused_if_only_one_is_text(tmp_path, runs, value, sql_type):
    with pytest.raises(bs.BayesError, match="may or may not be"):
        replaced(tmp_path, runs, value, sql_type)
