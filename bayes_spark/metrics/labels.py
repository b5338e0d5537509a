"""Matches the labels of evaluated rows to a model's classes, and says which rows mislead."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.keyed import ByColumns, Keyed
from bayes_spark.engine.plan import Plan, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError, listed
from bayes_spark.features.batch import Binding
from bayes_spark.features.keys import partition_name
from bayes_spark.features.spellings import Spellings
from bayes_spark.features.values import text
from bayes_spark.model.model import Model
from bayes_spark.stats.profile import ProfileColumns

NO_CLASS = -1


def match_labels(labels: Classes, classes: Classes) -> np.ndarray:
    """Each label's class: itself, or the only one that differs by case and spacing alone."""
    if labels and isinstance(classes[0], str):
        labels = Spellings(pa.array(classes)).respell(pa.array(labels)).to_pylist()
    position = {value: i for i, value in enumerate(classes)}
    return np.array([position.get(label, NO_CLASS) for label in labels], np.intp)


def label_counts(rows: Rows) -> Counter[Any]:
    """The rows with each label as it was read, None included."""
    counts = np.bincount(rows.labels + 1, minlength=len(rows.classes) + 1).tolist()
    return +Counter(dict(zip((None, *rows.classes), counts, strict=True)))


def learned_notices(model: Model, binding: Binding) -> Plan[list[str]]:
    """A warning if the rows are in partitions that the model has learned, where they can tell."""
    keys = model.options.update_by
    if not model.history or not binding.fields.keys() >= set(keys):
        return []

    def name(key: tuple[Any, ...]) -> str:
        return partition_name(dict(zip(keys, key, strict=True)))

    parts = (yield from ask(Keyed(ProfileColumns(), ByColumns(keys)))).parts
    rows = {name(key): part.rows for key, part in parts.items() if part.rows}
    learned = [known for part in model.history if part.rows and (known := name(part.key)) in rows]
    if not learned:
        return []
    return [
        f"Warning: {sum(rows[known] for known in learned):,} of these {sum(rows.values()):,} rows "
        f"are in partitions that version {model.version} has learned ({_listed(learned, 3)}), so "
        "its figures may be too good. Measure it on later partitions."
    ]


def label_notices(column: str, seen: Mapping[Any, int], classes: Classes) -> list[str]:
    """What became of the rows with each label, None included. Refuses if most have no class."""
    labelled = Counter({label: rows for label, rows in seen.items() if label is not None})
    total, unlabelled = labelled.total(), seen.get(None, 0)
    if not total:
        raise BayesError(
            f'None of the {unlabelled:,} rows has a label in "{column}". '
            "Evaluate rows whose outcome is known, or name their column with --label."
        )
    labels = tuple(sorted(labelled, key=lambda label: (-labelled[label], label)))
    matches = dict(zip(labels, match_labels(labels, classes), strict=True))
    strangers = [label for label in labels if matches[label] == NO_CLASS]
    unmatched = sum(labelled[label] for label in strangers)
    mismatch = (
        f'In {unmatched:,} of {total:,} labelled rows, "{column}" holds {_listed(strangers)}, '
        f"and the model's classes are {_listed(list(classes))}.{_difference(strangers, classes)}"
    )
    if 2 * unmatched > total:
        raise BayesError(f"{mismatch} Make the labels match, for example with a sql: input.")
    notices = [f"{mismatch} No figure here counts those rows."] if unmatched else []
    notices += [
        f'The label "{text(label)}" was read as the class "{text(classes[i])}".'
        for label, i in matches.items()
        if i != NO_CLASS and label != classes[i]
    ]
    return notices + [f"{unlabelled:,} rows had no label, and were left out."] * bool(unlabelled)


def _listed(values: list[Any], most: int = 5) -> str:
    return listed([*map(text, values)], most, '"')


def _difference(strangers: list[Any], classes: Classes) -> str:
    """A sentence on the punctuation that sets the commonest stranger apart from a class, if any."""
    for label in map(text, strangers[:1]):
        for name in map(text, classes):
            extra = label.replace(name, "", 1) if name in label else name.replace(label, "", 1)
            if (name in label or label in name) and extra and not any(map(str.isalnum, extra)):
                return f' "{label}" differs from "{name}" only by "{extra}".'
    return ""
