"""The guards that need no flag, and the option that goes on past them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from bayes_spark.errors import GuardError
from bayes_spark.options.declare import Topic, names, option

log = logging.getLogger("bayes_spark")

Guard = Literal[
    "odd-labels",
    "fewer-rows",
    "stray-keys",
    "young-labels",
    "lost-column",
    "new-label",
    "learned-rows",
    "protected-column",
    "dropped-constraint",
    "rare-values",
]


def parse_accept(value: Any) -> tuple[str, ...]:
    given = tuple(name.lower().replace("_", "-") for name in names(value))
    if not set(given) <= set(get_args(Guard)):
        raise ValueError("some of " + ", ".join(get_args(Guard)))
    return given


@dataclass(frozen=True, kw_only=True)
class Accepting:
    TOPIC = Topic.GUARDS
    accept: tuple[str, ...] = option(
        (), "Go on past these default guards. A refusal names its own.", parse=parse_accept
    )

    def guard(self, faults: Iterable[tuple[Guard, str]]) -> None:
        """Stop the run for those of the faults that are not accepted, and log the others."""
        refused: dict[Guard, list[str]] = {}
        for name, fault in faults:
            if name in self.accept:
                log.warning("%s Going on, by --accept %s.", fault, name)
            else:
                refused.setdefault(name, []).append(fault)
        if refused:
            advice = f"Nothing was changed. If this is meant, give --accept {','.join(refused)}."
            said = (fault for own in refused.values() for fault in own[:5])
            raise GuardError("\n".join([*said, advice]))
