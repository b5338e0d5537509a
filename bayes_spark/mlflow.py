"""An MLflow flavour. The model is stored in its own format, with no pickle, and is a pyfunc."""

import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, fields
from importlib import metadata, resources
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import bayes_spark as bs
from bayes_spark import extras
from bayes_spark.api.models import Address, as_model
from bayes_spark.errors import BayesError
from bayes_spark.exports.inputs import inputs_of
from bayes_spark.features.schema import exact_kind
from bayes_spark.features.values import text
from bayes_spark.metrics.figures import Metrics
from bayes_spark.model.model import Model
from bayes_spark.options.training import Training

mlflow = extras.require("mlflow", "bayes_spark.mlflow")

FLAVOR_NAME = "bayes_spark"
_SCORES = ["prediction", "confidence", "probabilities", "model_version"]
#: What loading a model and scoring a pandas DataFrame import.
_NEEDED_TO_SCORE = "charset-normalizer numpy pandas pyarrow scipy threadpoolctl tomli"
#: MLflow refuses a null in a column of integers or booleans and a zone in one of times, so inputs
#: of the kinds that are not here are declared as "any". The model checks them itself.
_INPUTS = {"string": "string", "float": "double", "decimal": "double", "date": "datetime"}
_LABELS = _INPUTS | {"integer": "long", "boolean": "boolean", "timestamp": "datetime"}
_LONGEST_PARAMETER = 6000
_SESSION_ZONE = "spark.sql.session.timeZone"


def log_model(model: Model | Address, name: str = "model", *, data: Any = None, **more: Any) -> Any:
    """Log the model and its training options to the active run, and return its `ModelInfo`.

    With labelled `data`, the metrics of `bs.evaluate` on it are logged too. Other arguments, such
    as `registered_model_name`, are MLflow's own, but for `statistics`: see `save_model`.
    """
    model = as_model(model)
    metrics = {"training_rows": model.rows, "features": len(model.features)}
    if data is not None:
        found = bs.evaluate(_labelled(model), data)
        figures = {field.name: getattr(found, field.name) for field in fields(Metrics)}
        metrics |= {key: value for key, value in figures.items() if value is not None}
    options, active = dict(_options(model.options)), mlflow.active_run()
    if model.positive is not None:
        options["positive"] = text(model.positive)
    taken = mlflow.get_run(active.info.run_id).data.params if active else {}
    # A run's parameters never change, and its models inherit them. So where they are those of
    # another model, this one gets a run of its own within it.
    is_free = active and not taken.keys() & {"model_version", *options}
    with nullcontext() if is_free else mlflow.start_run(nested=True):
        mlflow.log_params(options | {"model_version": model.version})
        info = mlflow.models.Model.log(None, sys.modules[__name__], name=name, model=model, **more)
        mlflow.log_metrics(metrics, model_id=info.model_id)
    return info


def save_model(
    model: Model | Address,
    path: Address,
    mlflow_model: Any = None,
    *,
    statistics: bool = False,
    **more: Any,
) -> None:
    """Write an MLflow model into a new folder. It carries this package, which no index has.

    Only with `statistics` does it hold those of each partition, and can be updated.
    """
    model, described = _labelled(as_model(model)), mlflow_model or mlflow.models.Model()
    described.add_flavor(FLAVOR_NAME, data="data/model", model_version=model.version)
    pins = [f"{name}=={metadata.version(name)}" for name in _NEEDED_TO_SCORE.split()]
    pins += more.pop("extra_pip_requirements", None) or []
    usual = {
        "signature": _signature(model),
        "pip_requirements": None if "conda_env" in more else pins,
    }
    with TemporaryDirectory() as folder:
        bs.save(model, f"file:{folder}/model", statistics=statistics)
        _copy(resources.files("bayes_spark"), Path(folder, "bayes_spark"))
        mlflow.pyfunc.save_model(
            str(path),
            loader_module=__name__,
            data_path=f"{folder}/model",
            code_paths=[f"{folder}/bayes_spark"],
            mlflow_model=described,
            **usual | more,
        )


def load_model(model_uri: str) -> Model:
    """The model itself, from a URI such as `models:/churn@champion`."""
    with TemporaryDirectory() as folder:
        path = mlflow.artifacts.download_artifacts(str(model_uri), dst_path=folder)
        flavors = mlflow.models.Model.load(path).flavors
        if FLAVOR_NAME not in flavors:
            raise BayesError(
                f"{model_uri} is not a bayes-spark model: its flavours are {', '.join(flavors)}. "
                "Load it with mlflow.pyfunc.load_model."
            )
        return bs.load(f"file:{path}/{flavors[FLAVOR_NAME]['data']}")


@dataclass(frozen=True)
class _Pyfunc:
    model: Model

    def predict(self, model_input: Any, params: Any = None) -> Any:
        if (spark := sys.modules.get("pyspark")) and (task := spark.TaskContext.get()):
            _check_zone(self.model, task.getLocalProperty(_SESSION_ZONE) or "tzlocal()")
        return bs.score(self.model, model_input, keep_columns=[])[_SCORES]

    def get_raw_model(self) -> Model:
        return self.model


def _load_pyfunc(path: str) -> _Pyfunc:
    """MLflow calls this by name. With no scheme, a path would be on Spark's file system."""
    return _Pyfunc(bs.load(f"file:{Path(path).resolve()}"))


def _check_zone(model: Model, session_zone: str) -> None:
    """`spark_udf` gives an instant as the session's wall clock, like a time that has no zone."""
    months = pd.date_range(end=pd.Timestamp.now("UTC"), periods=12, freq="MS")
    for name, read in inputs_of(model).items():
        if read.kind == "timestamp" and (zone := read.notation.zone) and not read.notation.source:
            with suppress(KeyError):  # Spark has names for zones that Python lacks.
                ours, theirs = (
                    months.tz_convert(z).tz_localize(None) for z in (zone, session_zone)
                )
                if ours.equals(theirs):
                    continue
            raise BayesError(
                f'The model reads "{name}" in {zone}, and spark_udf gives it in the session\'s '
                f"zone. Set {_SESSION_ZONE} to {zone}, or use `bayes_spark.score`."
            )


def _labelled(model: Model) -> Model:
    if model.options.label is None:
        raise BayesError("This model has no label, so it predicts nothing. Store it with bs.save.")
    return model


def _signature(model: Model) -> Any:
    types = mlflow.types.schema
    # The model reads these as another kind than they were in training, and takes either.
    read_as = {c.name for c in model.columns if (n := c.notation) and (n.source or n.presence)}
    inputs = {
        name: types.AnyType() if name in read_as else _INPUTS.get(kind, types.AnyType())
        for name, kind in model.features.items()
    }
    scores = _LABELS[exact_kind(model.labels.type)], "double", types.Map("double"), "string"
    schemas = (
        types.Schema([types.ColSpec(kind, name) for name, kind in columns.items()])
        if columns
        else None
        for columns in (inputs, dict(zip(_SCORES, scores, strict=True)))
    )
    return mlflow.models.ModelSignature(*schemas)


def _options(options: Training) -> Iterator[tuple[str, str]]:
    """Those that were given, and always the classifier."""
    for field in fields(options):
        value = getattr(options, field.name)
        if field.name == "classifier" or value != getattr(Training(), field.name):
            written = (
                value if isinstance(value, str) else json.dumps(value, default=str, skipkeys=True)
            )
            yield field.name, written[:_LONGEST_PARAMETER]


def _copy(source: Any, target: Path) -> None:
    """The package may be in a zip, which MLflow cannot copy from."""
    if source.is_file():
        target.write_bytes(source.read_bytes())
    elif source.name != "__pycache__":
        target.mkdir()
        for child in source.iterdir():
            _copy(child, target / child.name)
