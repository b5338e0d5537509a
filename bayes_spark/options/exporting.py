"""What to export a model as."""

from dataclasses import dataclass
from typing import Any, Literal

from bayes_spark.options.accepting import Accepting
from bayes_spark.options.declare import option
from bayes_spark.options.training import priors_option

Format = Literal["sql", "onnx", "scorecard", "bif", "dot"]


@dataclass(frozen=True, kw_only=True)
class Exporting(Accepting):
    to: Format | None = option(None, "The format. Default: the ending of the output's name.")
    dialect: Literal["spark", "duckdb", "postgres", "snowflake", "bigquery", "trino"] = option(
        "spark", "The engine that will run the SQL."
    )
    table: str = option("input", "The table or view that the SQL reads, such as db.customers.")
    keep_columns: tuple[str, ...] | None = option(
        None, "Input columns that the SQL returns beside the scores. Default: all."
    )
    structs: tuple[str, ...] = option(
        (), "Columns that are structs, so that the SQL reads address.city as a field of address."
    )
    reasons: int | None = option(
        None, "Give each row of the SQL the N columns that most favour its class.", at_least=1
    )
    positive: Any = option(
        None,
        "The class that loses a scorecard's points, by default the model's positive class; or "
        "that reasons are for, by default training's --positive or the prediction.",
    )
    base_points: float = option(600.0, "A scorecard's score at --base-odds.")
    base_odds: float = option(50.0, "The odds against the positive class that score --base-points.")
    double_odds: float = option(20.0, "The points that a scorecard adds when those odds double.")
    priors: str | dict[Any, float] | None = priors_option()
