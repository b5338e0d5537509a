"""The model as users hold it. It can explain itself, which takes the layers above `model`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from bayes_spark.explanations.event import EventReasons
from bayes_spark.explanations.notebook import to_html
from bayes_spark.model import model


class Model(model.Model):
    """An immutable classifier, whose `version` is a hash of its content.

    `positive` is the class that flags, scorecards and constraints speak of: one of `classes`, or
    None where there are more than two and training named none. Every update keeps it.
    `trained_on` says where the rows came from, and is no part of `version`.
    """

    def reasons(
        self, row: Mapping[str, Any], count: int = 4, positive: Any = None
    ) -> list[dict[str, Any]]:
        """One row's reasons, as `score` gives them with `reasons=count`."""
        return self._event_reasons.of(self, row, count, positive)

    @cached_property
    def _event_reasons(self) -> EventReasons:
        return EventReasons(self)

    def _repr_html_(self) -> str:
        return to_html(self)
