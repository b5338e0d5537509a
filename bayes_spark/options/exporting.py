"""What to export a model as."""

from dataclasses import dataclass
from typing import Any, Literal

from bayes_spark.options.declare import option
from bayes_spark.options.training import priors_option


@dataclass(frozen=True, kw_only=True)
class Exporting:
    to: Literal["sql", "bif", "dot"] | None = option(
        None, "The format. Default: the ending of the output's name."
    )
    dialect: Literal["spark", "duckdb"] = option("spark", "The engine that will run the SQL.")
    table: str = option("input", "The table or view that the SQL reads, such as db.customers.")
    keep_columns: tuple[str, ...] | None = option(
        None, "Input columns that the SQL returns beside the scores. Default: all."
    )
    structs: tuple[str, ...] = option(
        (), "Columns that are structs, so that the SQL reads address.city as a field of address."
    )
    priors: str | dict[Any, float] | None = priors_option()
