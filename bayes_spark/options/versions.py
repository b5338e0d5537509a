"""Which versions of a model are current, named and kept."""

from dataclasses import dataclass

from bayes_spark.options.accepting import Accepting
from bayes_spark.options.declare import Topic, option


@dataclass(frozen=True, kw_only=True)
class Saving(Accepting):
    TOPIC = Topic.OUTPUT
    no_promote: bool = option(False, "Store the new version, and leave the current one current.")


@dataclass(frozen=True, kw_only=True)
class Promoting:
    alias: str | None = option(
        None, "Give the version this name, for M@NAME, in place of making it current."
    )
    remove_alias: str | None = option(None, "Take this name away, and change nothing else.")


@dataclass(frozen=True, kw_only=True)
class Pruning:
    keep: int | None = option(None, "How many versions to keep, the newest. Required.", at_least=1)
    dry_run: bool = option(False, "Say what would be removed, and remove nothing.")
