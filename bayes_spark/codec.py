"""Frozen dataclasses to readable JSON and back, with large arrays in an Arrow file.

A class takes part by its tag in `CLASSES`, so tags, field names and defaults are the file format.
A field that holds its default is not written, so one added later changes neither a file nor its
digest until it is used. Nothing is unpickled, and a file can name only tagged classes.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, fields
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError

#: Field metadata: the field is neither stored nor part of the digest.
TRANSIENT = {"transient": True}

#: Changes the members of a stored part in place, or returns a value to stand for the part.
Step = Callable[[dict[str, Any]], Any]

_INLINE_CELLS = 256
_INLINE_TYPES = ("string", "bool", "int64")
_SCALARS: dict[str, Callable[[str], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "Decimal": Decimal,
    "float": float,
}

#: Each tag, and where its class lives. A class may move or be renamed; a tag never changes.
CLASSES = {
    "calendar_part": "bayes_spark.features.calendar:CalendarPart",
    "clock": "bayes_spark.features.clock:Clock",
    "crossed": "bayes_spark.features.crossed:Crossed",
    "sample": "bayes_spark.stats.sample:Sample",
    "auto_axis": "bayes_spark.learn.auto.design:Axis",
    "auto_views": "bayes_spark.learn.auto.design:Design",
    "cell_sums": "bayes_spark.stats.cell_sums:CellSums",
    "fingerprint": "bayes_spark.stats.fingerprint:Fingerprint",
    "options": "bayes_spark.options.training:Training",
    "duration": "bayes_spark.options.times:Duration",
    "categories": "bayes_spark.features.encoding:Categories",
    "grouping": "bayes_spark.features.coarse:Grouping",
    "groups": "bayes_spark.features.encoding:Groups",
    "bins": "bayes_spark.features.encoding:Bins",
    "column": "bayes_spark.features.schema:Column",
    "notation": "bayes_spark.features.schema:Notation",
    "recipe": "bayes_spark.features.recipe:Recipe",
    "link": "bayes_spark.features.recipe:Link",
    "source": "bayes_spark.features.recipe:Source",
    "derived": "bayes_spark.features.recipe:Derived",
    "standardised": "bayes_spark.features.standardised:Standardised",
    "tokenizer": "bayes_spark.features.tokens:Tokenizer",
    "markov_tables": "bayes_spark.inference.markov:MarkovTables",
    "expectations": "bayes_spark.learn.estimate.baum_welch:Expectations",
    "expected": "bayes_spark.learn.estimate.em:Expected",
    "knowledge": "bayes_spark.learn.estimate.knowledge:Knowledge",
    "calibration": "bayes_spark.model.settled:Calibration",
    "choices": "bayes_spark.model.settled:Choices",
    "settled": "bayes_spark.model.settled:Settled",
    "notice": "bayes_spark.model.notices:Notice",
    "score_spread": "bayes_spark.metrics.scores:ScoreSpread",
    "trial": "bayes_spark.metrics.track_record:Trial",
    "track_record": "bayes_spark.metrics.track_record:TrackRecord",
    "estimator": "bayes_spark.model.blocks.averaged:Estimator",
    "averaged": "bayes_spark.model.blocks.averaged:AveragedBlock",
    "discriminant": "bayes_spark.model.blocks.discriminant:DiscriminantBlock",
    "gaussian": "bayes_spark.model.blocks.gaussian:GaussianBlock",
    "joint": "bayes_spark.model.blocks.joint:JointBlock",
    "lookup": "bayes_spark.model.blocks.lookup:Lookup",
    "lookups": "bayes_spark.model.blocks.lookup:LookupBlock",
    "hidden": "bayes_spark.model.blocks.network:Hidden",
    "network_node": "bayes_spark.model.blocks.network:Node",
    "network": "bayes_spark.model.blocks.network:NetworkBlock",
    "chain": "bayes_spark.model.blocks.sequence:ChainBlock",
    "hidden_markov": "bayes_spark.model.blocks.sequence:HiddenMarkovBlock",
    "text": "bayes_spark.model.blocks.text:TextBlock",
    "branch": "bayes_spark.model.blocks.tree:Branch",
    "tree": "bayes_spark.model.blocks.tree:TreeBlock",
    "multinet": "bayes_spark.model.blocks.tree:MultinetBlock",
    "weighted": "bayes_spark.model.blocks.weighted:WeightedBlock",
    "partition": "bayes_spark.model.history:Partition",
    "margin": "bayes_spark.model.model:Margin",
    "model": "bayes_spark.explanations.model:Model",
    "combinations": "bayes_spark.stats.combinations:Combinations",
    "counts": "bayes_spark.stats.counts:Counts",
    "histogram": "bayes_spark.stats.histogram:Histogram",
    "moments": "bayes_spark.stats.moments:Moments",
    "own_codes": "bayes_spark.stats.narrowing:OwnCodes",
    "own_groups": "bayes_spark.stats.narrowing:OwnGroups",
    "products": "bayes_spark.stats.products:Products",
    "profile": "bayes_spark.stats.profile:Profile",
    "token_counts": "bayes_spark.stats.token_counts:TokenCounts",
    "token_survey": "bayes_spark.stats.token_counts:TokenProfile",
    "transitions": "bayes_spark.stats.transitions:Transitions",
    "value_counts": "bayes_spark.stats.value_counts:ValueCounts",
}
_TAGS = {path: tag for tag, path in CLASSES.items()}


@cache
def stored_fields(cls: type) -> dict[str, Any]:
    """Each field that is stored, and its default as JSON, or MISSING where it has none."""
    found = {}
    for field in fields(cls):
        if not field.metadata.get("transient"):
            default = field.default if field.default_factory is MISSING else field.default_factory()
            found[field.name] = default if default is MISSING else _encode(default, {})
    return found


def encode(value: Any) -> tuple[Any, bytes]:
    """A JSON tree, and the Arrow file that holds the large arrays which it names."""
    arrays: dict[str, pa.Array] = {}
    tree = _encode(value, arrays)
    table = pa.table(
        {name: pa.LargeListArray.from_arrays([0, len(a)], a) for name, a in arrays.items()}
    )
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return tree, sink.getvalue().to_pybytes()


def decode(tree: Any, tables: bytes, steps: Mapping[str, list[Step]] = {}) -> Any:
    """`steps` migrate the parts with these tags."""
    return _decode(tree, _read_arrays(tables), steps)


def digest(value: Any) -> str:
    """A hash of the content alone: the same on every machine and Arrow version."""
    return tree_digest(_encode(value, {}))


def tree_digest(tree: Any) -> str:
    """The digest of what `tree` encodes. It covers the large arrays, whose names are hashes."""
    return _hash(json.dumps(tree, sort_keys=True).encode())


def checksum(tree: Any, tables: bytes) -> str:
    """Of two files as they were written."""
    return hashlib.sha256(json.dumps(tree, sort_keys=True).encode() + tables).hexdigest()


def is_intact(tree: Any, tables: bytes, expected: str) -> bool:
    """Whether these are what was stored under a digest, however its classes have grown since."""
    arrays = _read_arrays(tables)
    return tree_digest(tree) == expected and all(
        _array_name(_decode(node, arrays, {})) == node["table"] for node in _large_arrays(tree)
    )


def _read_arrays(tables: bytes) -> dict[str, pa.Array]:
    table = pa.ipc.open_file(tables).read_all()
    columns = zip(table.column_names, table.columns, strict=True)
    return {name: column.chunk(0).values for name, column in columns}


def _large_arrays(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict) and node.get("$") in ("array", "values"):
        if "table" in node:
            yield node
    elif isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from _large_arrays(item)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _encode(value: Any, arrays: dict[str, pa.Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, tuple | list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, dict):
        if all(isinstance(key, str) and key != "$" for key in value):
            return {key: _encode(item, arrays) for key, item in value.items()}
        return {"$": "map", "items": _encode(list(value.items()), arrays)}
    if isinstance(value, np.ndarray | pa.Array):
        return _encode_array(value, arrays)
    cls: type = type(value)
    if tag := _TAGS.get(f"{cls.__module__}:{cls.__name__}"):
        node = {"$": tag}
        for name, default in stored_fields(cls).items():
            if (member := _encode(getattr(value, name), arrays)) != default:
                node[name] = member
        return node
    for cls in (datetime, date, Decimal, float):
        if isinstance(value, cls):
            return {"$": cls.__name__, "text": str(value)}
    raise TypeError(f"{type(value).__name__} cannot be stored; give it a tag in codec.CLASSES")


def _from_parts(values: Any, indices: np.ndarray | None = None) -> pa.Array:
    """A column of a sample that format 1 stored. No rows can be stored now."""
    return pa.array(values, from_pandas=True) if indices is None else values.take(indices)


def _encode_array(value: Any, arrays: dict[str, pa.Array]) -> Any:
    if isinstance(value, np.ndarray):
        node = {"$": "array", "dtype": value.dtype.name, "shape": list(value.shape)}
        if value.size <= _INLINE_CELLS and np.isfinite(value).all():
            return node | {"cells": value.tolist()}
        name = _array_name(value)
        arrays[name] = pa.array(value.ravel())
        return node | {"table": name}
    if len(value) <= _INLINE_CELLS and str(value.type) in _INLINE_TYPES:
        return {"$": "values", "dtype": str(value.type), "cells": value.to_pylist()}
    # A vocabulary is held in several places, and naming it reads every value.
    name = next((n for n, known in arrays.items() if known is value), None) or _array_name(value)
    arrays[name] = value
    return {"$": "values", "table": name}


def _array_name(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return _hash(value.dtype.name.encode() + value.tobytes())
    return _hash(json.dumps([str(value.type), value.to_pylist()], default=str).encode())


def _decode(node: Any, arrays: dict[str, pa.Array], steps: Mapping[str, list[Step]]) -> Any:
    if isinstance(node, list):
        return tuple(_decode(item, arrays, steps) for item in node)
    if not isinstance(node, dict):
        return node
    tag = node.get("$")
    if tag == "array":
        cells = node["cells"] if "cells" in node else arrays[node["table"]].to_numpy(False)
        return np.asarray(cells, node["dtype"]).reshape(node["shape"])
    if tag == "values":
        return pa.array(node["cells"], node["dtype"]) if "cells" in node else arrays[node["table"]]
    if tag in _SCALARS:
        return _SCALARS[tag](node["text"])
    members = {key: _decode(item, arrays, steps) for key, item in node.items() if key != "$"}
    if tag == "map":
        return dict(members["items"])
    if tag == "rows":
        return pa.table({name: _from_parts(*parts) for name, parts in members["columns"]})
    if tag is None:
        return members
    for step in steps.get(tag, ()):
        if (replacement := step(members)) is not None:
            return replacement
    cls = stored_class(tag)
    if unknown := members.keys() - stored_fields(cls).keys():
        raise _too_new(f'"{min(unknown)}" in its "{tag}" part')
    return cls(**members)


@cache
def stored_class(tag: str) -> type:
    if tag not in CLASSES:
        raise _too_new(f'a "{tag}" part')
    return resolve_name(CLASSES[tag])


def _too_new(part: str) -> BayesError:
    return BayesError(f"The model has {part}, which needs a newer bayes-spark. Upgrade.")
