"""`bayes-spark export`"""

from typing import Any

import bayes_spark as bs
from bayes_spark.cli.command import MODEL, Command
from bayes_spark.cli.documents import OUTPUT, render, written
from bayes_spark.options.exporting import Exporting


def run(model: str, output: str, **options: Any) -> dict[str, Any]:
    loaded = bs.load(model)
    return written(loaded.version, output, bs.export(loaded, output=output, **options))


COMMAND = Command(run, render, required={"model": MODEL, "output": OUTPUT}, groups=(Exporting,))
