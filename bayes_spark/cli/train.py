"""`bayes-spark train`"""

from functools import partial
from typing import Any

import bayes_spark as bs
from bayes_spark.cli import show
from bayes_spark.cli.command import INPUT, Command
from bayes_spark.options.history import Deriving
from bayes_spark.options.reading import Reading
from bayes_spark.options.training import Training
from bayes_spark.options.versions import Saving


def run(input: str, **options: Any) -> dict[str, Any]:
    model = bs.train(input, **options)
    return bs.show(model) | {"notices": list(model.notices)}


COMMAND = Command(
    run,
    partial(show.render, most=20),
    required={"input": INPUT, "model": "The folder or URI to store the model in."},
    groups=(Training, Deriving, Saving, Reading),
)
