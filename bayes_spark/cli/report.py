"""`bayes-spark report`"""

from typing import Any

import bayes_spark as bs
from bayes_spark.cli.command import MODEL, Command
from bayes_spark.cli.documents import OUTPUT, render, written
from bayes_spark.options.evaluating import Reporting
from bayes_spark.options.reading import Reading


def run(model: str, output: str, input: str | None = None, **options: Any) -> dict[str, Any]:
    page = bs.report(model, input, output=output, **options)
    return written(page.version, output, page.html)


COMMAND = Command(
    run,
    render,
    required={"model": MODEL, "output": OUTPUT},
    optional={"input": "Labelled rows, to add curves and drift: a path, table:NAME or sql:QUERY."},
    groups=(Reporting, Reading),
)
