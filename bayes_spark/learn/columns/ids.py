"""Finds the columns that only name their rows."""

import re
from dataclasses import replace

import numpy as np
import scipy

from bayes_spark.engine.plan import Plan, ask
from bayes_spark.features.cuts import mdl_splits, quantile_splits
from bayes_spark.features.schema import Column, Notation
from bayes_spark.learn.columns.evidence import CLEARLY, gain
from bayes_spark.learn.columns.notes import ROW_INDEX
from bayes_spark.options.training import Training
from bayes_spark.stats.counts import mutual_information
from bayes_spark.stats.histogram import Histogram
from bayes_spark.stats.profile import Profile, SampleValues
from bayes_spark.stats.value_counts import ValueCounts

_ID_NAME = re.compile(r"(^|[_. ])(?i:id|key|row|rownum|uuid)$|[a-z](Id|ID)$|^(?i:(row.?)?index)$")
#: As pandas, the CSV reader and Spark call a first column that has no header.
_NO_NAME = re.compile(r"level_0|column_1|_c0|")
#: An index may also be a measure, such as one of prices.
_INDEX_NAME = re.compile(r"[_. ](?i:index)$")
#: With fewer rows, all values may differ by chance; a plain run of integers needs many more.
_ID_ROWS, _UNNAMED_ID_ROWS = 10, 5000
_SAMPLED_VALUES = 2000
#: The share of an id's values that differ.
_DISTINCT = 0.9
#: The rows that can show that a number says nothing, and the p-value from which it says something.
_TELLING_ROWS, _BY_CHANCE = 200, 0.005


def unless_id(column: Column, profile: Profile, options: Training) -> Plan[Column]:
    """The column itself; or, for an id, its presence where that tells of the label."""
    counts = profile.columns[column.name]
    if counts.rows < _ID_ROWS or not (yield from _is_id(column, profile, options)):
        return column
    present = np.maximum(profile.class_counts - counts.missing, 0)
    may_count = options.missing.get(column.name, "value") == "value"
    if may_count and gain(np.column_stack([present, counts.missing]), profile) > CLEARLY:
        notation = Notation((column.notation or Notation()).null_values, presence=True)
        return Column(
            column.name, "string", "categorical", "an id: only its presence counts", notation
        )
    if isinstance(counts, ValueCounts) and not len(counts.values):
        return column  # which has no value common enough to keep
    note = ROW_INDEX if _NO_NAME.fullmatch(column.name) else "a unique id"
    return replace(column, role="left out", note=note)


def _is_id(column: Column, profile: Profile, options: Training) -> Plan[bool]:
    counts = profile.columns[column.name]
    if isinstance(counts, ValueCounts):
        return not len(counts.values) or len(counts.values) > _DISTINCT * counts.rows
    # Nulls make floats of pandas' integers.
    may_be_whole = column.kind == "decimal" or (column.kind == "float" and counts.missing.any())
    is_whole = may_be_whole and np.isfinite(counts.values).all() and not (counts.values % 1).any()
    span = counts.high - counts.low + 1
    if not (column.kind == "integer" or is_whole) or span < counts.rows:
        return False
    is_run = span == counts.rows
    is_long_or_index = span >= _UNNAMED_ID_ROWS or _INDEX_NAME.search(column.name)
    is_named_so = _ID_NAME.search(column.name) or _NO_NAME.fullmatch(column.name)
    looks_so = is_named_so or (is_run and is_long_or_index)
    if not (looks_so or _says_nothing(column, profile, options)):
        return False
    if not counts.shift:
        is_unique = looks_so and len(counts.keys) == counts.rows
        return is_unique or (
            len(counts.keys) > _DISTINCT * counts.rows and _says_nothing(column, profile, options)
        )
    if is_run:
        return True
    step = max(counts.rows // _SAMPLED_VALUES, 1)
    sampled = (yield from ask(SampleValues(column.name, step))).columns[column.name]
    is_whole = looks_so or not (sampled.values.to_numpy(False).astype(float) % 1).any()
    return is_whole and len(sampled.values) > _DISTINCT * sampled.rows


def _says_nothing(column: Column, profile: Profile, options: Training) -> bool:
    """Whether the classes are alike along the number, at every scale, on rows enough to tell."""
    counts: Histogram = profile.columns[column.name]
    is_needed = column.name in (options.time_column, *options.update_by)
    if (
        is_needed
        or counts.rows < _TELLING_ROWS
        or not options.label
        or options.classifier == "network"
    ):
        return False
    by_number = counts.counts * max(profile.rows / profile.class_counts.sum(), 1.0)
    for bins in (2, 4, 8, 32):
        table = np.add.reduceat(by_number, [0, *quantile_splits(by_number, bins)], axis=1)
        freedom = (np.count_nonzero(table.sum(axis=1)) - 1) * (table.shape[1] - 1)
        if scipy.special.chdtrc(freedom, 2 * table.sum() * mutual_information(table)) < _BY_CHANCE:
            return False
    return not mdl_splits(by_number, 2)
