import json
import re
import subprocess
import sys

import pytest
from made_up import customers, write_lake

import bayes_spark as bs
from bayes_spark.cli.commands import COMMANDS

TABLE = customers(500)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_a_function_of_its_name(cli, command):
    status, out, _ = cli(command, "--help")
    assert (status, "--config" in out, "--json" in out) == (0, True, True)
    assert callable(getattr(bs, command.replace("-", "_")))


def test_help_lists_the_classifiers_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "bayes_spark", "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "multinet" in done.stdout
    assert "--no-calibrate" not in done.stdout
    assert not re.search("numpy|pyarrow|pyspark", done.stderr)


def test_help_opens_with_the_main_options_and_groups_the_rest(cli):
    main, *others = cli("train", "--help")[1].partition("Main options:")[2].split("\n\n")
    flags = ["input", "model", "label", "time-column", "update-by", "label-delay", "ignore"]
    assert re.findall(r"(?m)^  --([\w-]+)", main) == flags
    (history,) = (section for section in others if section.startswith("History"))
    assert re.findall(r"(?m)^  --([\w-]+)", history) == ["history", "history-windows", "related"]
    assert "Go forward in time" in cli("cross-validate", "--help")[1]


def test_the_example_grows_by_days_and_its_labels_ripen():
    early, late = (bs.sample(example="payments", days=days) for days in (16, 30))
    late = late.slice(0, len(early))
    assert early.drop_columns("fraud") == late.drop_columns("fraud")
    changed = early["fraud"].to_numpy() != late["fraud"].to_numpy()
    assert min(early["dt"].filter(changed).to_pylist()) > "2026-01-02"
    assert all(late["fraud"].filter(changed).to_pylist())


def test_the_example_replaces_only_its_own_files(cli, tmp_path):
    command = ["sample", "--example", "payments", "--output", tmp_path]
    assert [cli(*command, "--days", days)[0] for days in (3, 2)] == [0, 0]
    assert len(list(tmp_path.rglob("*.parquet"))) == 2
    (tmp_path / "mine.parquet").touch()
    assert cli(*command)[0] == 2
    assert len(list(tmp_path.rglob("*.parquet"))) == 3


def test_the_version_is_printed(cli):
    status, out, _ = cli("--version")
    assert status == 0
    assert re.match(r"bayes-spark \d+\.\d+", out)


@pytest.mark.parametrize(("flags", "overwrite"), [([], True), (["--no-overwrite"], False)])
def test_a_flag_turns_off_a_switch_of_the_config(cli, tmp_path, monkeypatch, flags, overwrite):
    (tmp_path / "job.toml").write_text("input = 't'\nmodel = 'm'\noutput = 'o'\noverwrite = true")
    monkeypatch.setattr("bayes_spark.api.score.score", lambda *_, **options: options)
    _, out, _ = cli("score", "--config", tmp_path / "job.toml", "--json", *flags)
    assert json.loads(out) == {"output": "o", "overwrite": overwrite}


def test_show_prints_roles_and_starts_no_spark(tmp_path):
    bs.train(TABLE, label="churn", classifier="tan", model=tmp_path)
    command = [sys.executable, "-X", "importtime", "-m", "bayes_spark", "show", "--model", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "categorical" in done.stdout
    assert "Left out (a unique id): id" in done.stdout
    assert "pyspark" not in done.stderr
    assert "scipy" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--input", "t"], "Give --model"),
        (["train", "--inp", "t"], "No such option"),
        (["train", "--input", "t", "--model", "m", "--max-bins", "many"], "a whole number"),
        (["score", "--input", "t", "--model", "absent", "--output", "o"], "no model at"),
        (["show", "--config", "absent.toml"], "cannot be read"),
        (["promote", "--model", "m"], "M@VERSION"),
        (["trian"], "No such command"),
    ],
)
def test_a_mistake_exits_2_with_a_message(cli, arguments, message):
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_an_unknown_config_key_is_an_error(cli, tmp_path):
    (tmp_path / "job.toml").write_text('[train]\nlable = "churn"\n')
    status, _, err = cli("train", "--config", tmp_path / "job.toml")
    assert status == 2
    assert 'Did you mean "label"' in err


def test_a_night_of_commands(spark, cli, tmp_path):
    lake, model = write_lake(TABLE, tmp_path / "lake"), tmp_path / "model"
    (tmp_path / "job.toml").write_text(
        f"input = '{lake}'\nmodel = '{model}'\n"
        "[train]\nlabel = 'churn'\nclassifier = 'tan'\nupdate-by = ['dt']\n"
        f"[score]\noutput = '{tmp_path / 'scores'}'\nkeep_columns = ['id']\n"
    )
    config, day = ("--config", tmp_path / "job.toml"), ("--partition", "dt=2026-01-05")

    flags = ("--classifier", "naive", "--where", "dt < '2026-01-05'", "--json")
    status, out, err = cli("train", *config, *flags)
    first = json.loads(out)
    assert (status, first["classifier"], first["rows"]) == (0, "naive", 400)
    assert "direct source" in err

    assert "Added: dt=2026-01-05" in cli("update", *config, *day)[1]
    assert "added dt=2026-01-05" in cli("versions", "--model", model)[1]
    assert cli("promote", "--model", f"{model}@{first['version']}")[0] == 0

    assert cli("score", *config, *day, "--min-rows", 101)[0] == 3
    status, out, _ = cli("score", *config, *day)
    assert status == 0
    assert f"Scored 100 rows with model {first['version']}" in out
