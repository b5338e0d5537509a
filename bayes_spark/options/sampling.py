"""Which synthetic rows to draw."""

from dataclasses import dataclass

from bayes_spark.options.declare import option
from bayes_spark.options.writing import Formatting


@dataclass(frozen=True, kw_only=True)
class Sampling(Formatting):
    rows: int = option(1000, "How many rows to draw.", at_least=1)
    seed: int = option(0, "The same seed gives the same rows.", at_least=0)
    tasks: int | None = option(
        None, "How many tasks share the rows, each writing a file. Default: by size.", at_least=1
    )
