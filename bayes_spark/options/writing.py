"""Where scores go."""

from dataclasses import dataclass
from typing import Literal

from bayes_spark.options.declare import Topic, option


@dataclass(frozen=True, kw_only=True)
class Formatting:
    TOPIC = Topic.OUTPUT
    output_format: Literal["parquet", "orc", "csv", "delta", "iceberg"] | None = option(
        None,
        "The output's format. Default: that of an existing output; for a new one, csv or orc if "
        "its name ends so, else parquet.",
    )


@dataclass(frozen=True, kw_only=True)
class Replacing(Formatting):
    TOPIC = Topic.OUTPUT
    overwrite: bool = option(
        False, "Replace the output's rows: those of --partition if given, else all of them."
    )


@dataclass(frozen=True, kw_only=True)
class Writing(Replacing):
    TOPIC = Topic.OUTPUT
    same_version: bool = option(
        False, "If these rows have scores already, use the model version that gave them."
    )
