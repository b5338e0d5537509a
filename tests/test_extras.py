import subprocess
import sys

import pytest

import bayes_spark as bs

EXTRAS = ["mlflow", "numba", "onnx", "polars", "sklearn"]


def test_the_main_job_imports_no_extra():
    program = f"""
import sys, pyarrow as pa, bayes_spark as bs, bayes_spark.cli.main
table = pa.table({{"x": list("ab") * 50, "label": list("pq") * 50}})
model = bs.train(table, label="label", classifier="tan")
bs.score(model, table, reasons=1), bs.evaluate(model, table), bs.export(model, to="sql")
print(sorted(sys.modules.keys() & {EXTRAS}))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("module", "library", "command"),
    [
        ("sklearn", "sklearn", "pip install scikit-learn"),
        ("mlflow", "mlflow", "pip install mlflow-skinny"),
        ("exports.onnx", "onnx", "pip install onnx"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch, module, library, command):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"bayes_spark.{module}", raising=False)
    with pytest.raises(ImportError, match=f"{command}$") as raised:
        __import__(f"bayes_spark.{module}")
    assert isinstance(raised.value, bs.BayesError)
