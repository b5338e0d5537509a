"""Frozen dataclasses to readable JSON and back, with large arrays in an Arrow file.

A class takes part by its `@stored` tag, so tags and field names are the file format. A field
added later needs a default. Nothing is unpickled, and a file can name only tagged classes.
"""

import hashlib
import importlib
import json
import math
import pkgutil
from collections.abc import Callable
from dataclasses import fields
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError

T = TypeVar("T")

#: Field metadata: the field is neither stored nor part of the digest.
TRANSIENT = {"transient": True}

_INLINE_CELLS = 256
_INLINE_TYPES = ("string", "bool", "int64")
_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}
_SCALARS: dict[str, Callable[[str], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "Decimal": Decimal,
    "float": float,
}


def stored(tag: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass be stored, under a tag that never changes."""

    def register(cls: type[T]) -> type[T]:
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return register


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


def decode(tree: Any, tables: bytes) -> Any:
    table = pa.ipc.open_file(tables).read_all()
    columns = zip(table.column_names, table.columns, strict=True)
    return _decode(tree, {name: column.chunk(0).values for name, column in columns})


def digest(value: Any) -> str:
    """A hash of the content alone: the same on every machine and Arrow version."""
    return _hash(json.dumps(_encode(value, {}), sort_keys=True).encode())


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
    if type(value) in _TAGS:
        kept = [f.name for f in fields(value) if not f.metadata.get("transient")]
        return {"$": _TAGS[type(value)]} | {n: _encode(getattr(value, n), arrays) for n in kept}
    for cls in (datetime, date, Decimal, float):
        if isinstance(value, cls):
            return {"$": cls.__name__, "text": str(value)}
    raise TypeError(f"{type(value).__name__} cannot be stored; tag it with @stored")


def _encode_array(value: Any, arrays: dict[str, pa.Array]) -> Any:
    if isinstance(value, np.ndarray):
        node = {"$": "array", "dtype": value.dtype.name, "shape": list(value.shape)}
        if value.size <= _INLINE_CELLS and np.isfinite(value).all():
            return node | {"cells": value.tolist()}
        name = _hash(value.dtype.name.encode() + value.tobytes())
        arrays[name] = pa.array(value.ravel())
        return node | {"table": name}
    if len(value) <= _INLINE_CELLS and str(value.type) in _INLINE_TYPES:
        return {"$": "values", "dtype": str(value.type), "cells": value.to_pylist()}
    name = _hash(json.dumps([str(value.type), value.to_pylist()], default=str).encode())
    arrays[name] = value
    return {"$": "values", "table": name}


def _decode(node: Any, arrays: dict[str, pa.Array]) -> Any:
    if isinstance(node, list):
        return tuple(_decode(item, arrays) for item in node)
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
    members = {key: _decode(item, arrays) for key, item in node.items() if key != "$"}
    if tag == "map":
        return dict(members["items"])
    return members if tag is None else _class(tag)(**members)


def _class(tag: str) -> type:
    # A tag is registered when its module is imported, so look where stored classes live.
    for package in ("model", "stats", "features", "learn"):
        path = importlib.import_module(f"bayes_spark.{package}").__path__
        for module in pkgutil.iter_modules(path):
            if tag in _CLASSES:
                return _CLASSES[tag]
            importlib.import_module(f"bayes_spark.{package}.{module.name}")
    if tag not in _CLASSES:
        raise BayesError(f'The model has a "{tag}" part, which needs a newer bayes-spark. Upgrade.')
    return _CLASSES[tag]
