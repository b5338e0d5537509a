"""`bayes-spark promote`"""

import bayes_spark as bs
from bayes_spark.cli.command import Command

COMMAND = Command(
    lambda model: {"version": bs.promote(model).version},
    lambda console, summary: console.print(f"Version {summary['version']} is now current."),
    required={"model": "The version to make current, as M@VERSION."},
)
