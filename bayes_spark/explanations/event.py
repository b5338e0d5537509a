"""The reasons of one row, as `score` gives them, without the cost of a batch."""

from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.explanations.reasons import LEAST_EVIDENCE, Reasons, explained_class
from bayes_spark.explanations.wording import Wording, with_zone
from bayes_spark.features.batch import Batch
from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.encoding import MISSING
from bayes_spark.features.events import EPOCH, CategoryReader, NotPlain, NumberReader
from bayes_spark.features.frames import to_arrow
from bayes_spark.features.schema import Schema
from bayes_spark.features.zones import UTC
from bayes_spark.model.model import Model, bind
from bayes_spark.scoring.scorer import Scored


class EventReasons:
    def __init__(self, model: Model) -> None:
        self._wording, self._names = Wording.of(model), list(model.features)
        self._tables = model.event_tables(shared=True)
        owners = self._tables.owners if self._tables else []
        self._columns = np.array([self._names.index(owner.column) for owner in owners], np.intp)
        #: For each date or time, the tables that are named after each part of the calendar.
        self._parts: dict[str, dict[CalendarPart | None, list[int]]] = {}
        for i, owner in enumerate(owners):
            if owner.column in self._wording.calendars:
                part = owner if isinstance(owner, CalendarPart) else None
                self._parts.setdefault(owner.column, {}).setdefault(part, []).append(i)
        self._words: dict[str, list[Any]] = {}
        self._zoned: dict[str, list[Any]] = {}
        for name, reader in self._tables.readers.items() if self._tables else ():
            if isinstance(reader, CategoryReader):
                values = model.vocabularies[name].drop_null().cast(pa.string())
                self._words[name] = [None, *values.to_pylist(), None]
            elif name in self._wording.ranges:
                ranges = self._wording.ranges[name][1]
                self._words[name] = ranges.to_pylist()
                if reader.kind == "timestamp":
                    self._zoned[name] = with_zone(ranges, reader.zone).to_pylist()

    def of(
        self, model: Model, row: Mapping[str, Any], count: int, positive: Any
    ) -> list[dict[str, Any]]:
        if not isinstance(row, Mapping) or count < 1:
            raise BayesError("`reasons` takes one row as a dict, and a count of at least 1.")
        favoured = explained_class(model, positive)
        with suppress(NotPlain):
            return self._plainly(model, row, count, favoured)
        table = to_arrow([row])
        batch = Batch(table.to_batches()[0], bind(model, Schema(table.schema)))
        return Reasons(count, favoured, self._wording).arrays(Scored(model, batch))[0][0].as_py()

    def _plainly(
        self, model: Model, row: Mapping[str, Any], count: int, favoured: int | None
    ) -> list[dict[str, Any]]:
        if self._tables is None:
            raise NotPlain
        terms = self._tables.terms(row)
        joint = (terms.sum(axis=0) + model.log_prior).tolist()
        favoured = joint.index(max(joint)) if favoured is None else favoured
        against = max((c for c in range(len(joint)) if c != favoured), key=joint.__getitem__)
        pushes = terms[:, favoured] - terms[:, against]
        evidence, found = np.bincount(self._columns, pushes), []
        for place in (-evidence).argsort(kind="stable")[:count].tolist():
            if (weight := evidence.item(place)) > LEAST_EVIDENCE:
                name = self._names[place]
                reader = self._tables.readers[name]
                if isinstance(reader, CategoryReader):
                    own = (
                        self._words[name][code]
                        if (code := reader.code(row[name]))
                        else str(row[name])
                    )
                    if not code and isinstance(row[name], bool):
                        raise NotPlain
                    value = self._wording.missing[name] if own is None else own
                else:
                    value, own = self._of_number(name, reader, row[name], pushes)
                found.append(
                    {"feature": name, "value": value, "evidence": weight, "own_value": own}
                )
        return found

    def _of_number(
        self, name: str, reader: NumberReader, given: Any, pushes: np.ndarray
    ) -> tuple[str, str | None]:
        if (number := reader.number(given)) != number:
            return MISSING, None
        words = self._words.get(name)
        if reader.kind == "date":
            own = str(EPOCH.date() + timedelta(number))
        elif reader.kind == "timestamp":
            own = str(EPOCH + timedelta(0, number))
            if reader.zone and (reader.zone != UTC or getattr(given, "tzinfo", None)):
                own, words = f"{own} {reader.zone}", self._zoned.get(name)
        elif number == 0 or 1e-4 < abs(number) < 1e9:
            own = repr(float(number)).removesuffix(".0")
        else:
            own = pa.scalar(number).cast(pa.string()).as_py()
        value = own
        if words:
            value = words[bisect_right(self._wording.ranges[name][0].cuts, number) + 1]
        parts = self._parts.get(name, {})
        if part := max(parts, key=lambda part: pushes[parts[part]].sum(), default=None):
            codes: list[int] = []
            reader.read(given, codes)
            value = part.states()[codes[reader.axes.index(part)] - 1]
        return value, own
