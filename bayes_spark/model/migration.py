"""Brings what was stored in format 1 to the present format, as it is read.

Models, each partition's statistics, subtotals, track records and log entries all pass through here,
so no other module knows of format 1, but for `learn/replay.py`, whose step needs a learner.

A step takes the members of a tagged part, whose own parts are migrated already, and changes them in
place to the fields of the present class. A member that held its default is absent. A step that
returns a value replaces the part by that value.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_spark import codec
from bayes_spark.features.clock import COUNTER
from bayes_spark.features.schema import NUMBERS, Notation
from bayes_spark.model.block import Block
from bayes_spark.model.lineage import Lineage
from bayes_spark.model.notices import Notice, NoticeKind
from bayes_spark.model.priors import class_index, positive_class
from bayes_spark.model.settled import Choices, Settled
from bayes_spark.options.times import DAY, Duration
from bayes_spark.stats.kernel import log_softmax

FORMAT = 2

Members = dict[str, Any]
_STEPS: dict[str, list[codec.Step]] = defaultdict(list)


def decode(tree: Any, tables: bytes, format: int) -> Any:
    return codec.decode(tree, tables, _STEPS if format < FORMAT else {})


def lineage_of(origin: Mapping[str, Any]) -> Lineage:
    """Of a version, from its entry in the log. Format 1 had it only in the run's report."""
    if (stored := origin.get("lineage")) is None:
        report = origin["trained_on"]
        stored = {name: report[name] for name in ("window", "lacks") if name in report}
        stored["where"] = report.get("training_where" if "parent" in report else "where")
    return Lineage.of(stored)


def _step(tag: str) -> Callable[[codec.Step], None]:
    """The steps of one tag run in the order of this file."""
    return _STEPS[tag].append


@dataclass(frozen=True)
class _WithOffset:
    """Stands for a block with a constant term, until its model has been read."""

    block: Block
    offset: np.ndarray


@_step("lookups")
def _offset_set_aside(block: Members) -> _WithOffset | None:
    offset = block.pop("offset")
    return _WithOffset(codec.stored_class("lookups")(**block), offset) if offset.any() else None


@_step("model")
def _constant_terms_join_the_prior(model: Members) -> None:
    if offsets := [block.offset for block in model["blocks"] if isinstance(block, _WithOffset)]:
        blocks = (b.block if isinstance(b, _WithOffset) else b for b in model["blocks"])
        model["blocks"] = tuple(block for block in blocks if block.columns)
        model["log_prior"] = log_softmax(model["log_prior"] + sum(offsets))
        model["offset"] = tuple(np.add(model.get("offset", 0.0), sum(offsets)).tolist())


@_step("calibration")
def _offsets_join_the_prior(calibration: Members) -> None:
    calibration.pop("in_prior", None)


def _unquoted(kind: NoticeKind, texts: Iterable[str]) -> tuple[Notice, ...]:
    """Some notices quoted a column's values, which the next version is not to store."""
    quote = r'(?s)(?<=values) like ".*"|, such as ".*"(?=\. They)|(?<=" holds )".*"(?=,)'
    return tuple(Notice(kind, re.sub(quote, "…", text), text) for text in texts)


@_step("model")
def _typed_state(model: Members) -> None:
    model["noted"] = _unquoted("finding", model.pop("notices"))
    if not (old := model.pop("settled")):
        return
    own = ("auto", "families", "groups", "network_parents", "parents", "selected")
    choices = Choices(
        next((old[key] for key in own if key in old), None),
        old.get("candidate_parents"),
        old.get("calibration"),
        {key.removeprefix("hmm:"): old[key] for key in old if key.startswith("hmm:")},
    )
    notices = _unquoted("column", old.get("suggestions", ()))
    model["settled"] = Settled(
        old["columns"],
        old["features"],
        notices,
        old.get("knowledge"),
        old.get("log_priors"),
        choices=choices,
    )


@_step("model")
def _weight_kind(model: Members) -> None:
    """The statistics are of the weights as they stood, so the unit stays 1."""
    if model["options"].weight:
        design = model["settled"].choices.structure if model.get("settled") else None
        units = design.get("units", {}) if isinstance(design, dict) else {}
        is_sampled = (model["class_counts"] % 1).any() or set(units.values()) - {1}
        kind = "sampling" if is_sampled else "count"
        model["options"] = replace(model["options"], weight_kind=kind)


@_step("model")
def _one_positive_class(model: Members) -> None:
    """It is the class that was flagged. Constraints spoke of --positive or else of the later class,
    and are turned round where that was the other one."""
    options, classes = model["options"], model["classes"]
    flagged = positive_class(None, classes, model["class_counts"])
    model["positive"] = None if flagged is None else classes[flagged]
    ways = options.monotone
    if ways and flagged != class_index(options.positive or classes[1], classes, "--positive"):
        ways = {c: "decreasing" if way == "increasing" else "increasing" for c, way in ways.items()}
    model["options"] = replace(options, monotone=ways, positive=None)


@_step("column")
def _hours_stay_in_utc(column: Members) -> None:
    if column["kind"] == "timestamp":
        column["notation"] = replace(column.get("notation") or Notation(), zone="UTC")


@_step("model")
def _one_type_for_time(model: Members) -> None:
    """Any number was a counter, with a half-life in its own steps. Other half-lives were days."""
    options, settled = model["options"], model.get("settled")
    name = options.time_column
    is_counter = any(c.name == name and c.kind in NUMBERS for c in model["columns"])
    if settled and name in options.update_by:
        keys = [part.key[options.update_by.index(name)] for part in model["history"]]
        if is_counter := is_counter or any(str(key).isdecimal() for key in keys):
            columns = (
                replace(c, time_spelling=COUNTER * (c.name == name)) for c in settled.columns
            )
            model["settled"] = replace(settled, columns=tuple(columns))
    if options.half_life:
        half_life = Duration(options.half_life * (1 if is_counter else DAY), not is_counter)
        model["options"] = replace(options, half_life=half_life)


for _tag in ("auto_cross", "auto_drawn", "auto_term", "auto_design"):
    _step(_tag)(dict)
