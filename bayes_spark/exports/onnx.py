"""Prints a tree of expressions as an ONNX graph of standard operators.

Every value is a tensor that broadcasts to (s, rows, c or k), so that one of a row is (rows, 1)
and a vector is (rows, its size). What does not depend on the row is worked out here, in NumPy.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark import extras
from bayes_spark.errors import BayesError
from bayes_spark.exports.expressions import Expr, NotExact, place_in_table, stages
from bayes_spark.exports.formulas import log_joint, posterior
from bayes_spark.exports.inputs import inputs_of
from bayes_spark.exports.row import Row
from bayes_spark.features.encoding import Categories
from bayes_spark.features.notation import PRESENT
from bayes_spark.features.schema import exact_kind
from bayes_spark.features.values import numbers
from bayes_spark.model.model import Model

onnx = extras.require("onnx", "Exporting to ONNX")

#: A tensor's name in the graph, or a constant.
Tensor = str | np.ndarray

#: A tensor has no null. This is the missing integer, as it is NumPy's missing date and time.
MISSING_INTEGER = np.iinfo(np.int64).min
#: Python's nulls as they reach a graph, since ONNX Runtime calls `str` on them.
_NULLS_AS_TEXT = ("None", "nan", "<NA>")

_OUTPUTS = ("probabilities", "prediction")
_DTYPES: dict[str, Any] = {"string": object, "boolean": bool, "float": float, "decimal": float}
_DTYPES |= dict.fromkeys(("integer", "date", "timestamp"), np.int64)
_FORMS = {
    "date": "days since 1970",
    "timestamp": "microseconds since 1970 in UTC",
    "duration": "seconds",
    "time": "seconds since midnight",
    "binary": "decoded from UTF-8",
}
_OPERATORS = {
    "sum": "Add", "minus": "Sub", "times": "Mul", "over": "Div", "modulo": "Mod",
    "less": "Less", "equal": "Equal", "when": "Where", "is_missing": "IsNaN",
    "greatest": "Max", "least": "Min", "abs": "Abs", "exp": "Exp", "ln": "Log", "sqrt": "Sqrt",
    "floor": "Floor",
}  # fmt: skip
_IN_NUMPY: dict[str, Callable[..., Any]] = {"Add": np.add, "Mul": np.multiply, "Mod": np.mod}
_FOLDS = {"sum_of": "ReduceSum", "max_of": "ReduceMax", "log_sum_of": "ReduceLogSumExp"}
#: Protocol Buffers allows a message 2 GiB.
_MOST_BYTES = 2 * 10**9


def to_onnx(model: Model) -> bytes:
    row = Row(len(model.classes), model.columns)
    chances = posterior(model, row, log_joint(model, row))
    if not model.features:
        raise NotExact("reads no column, so that a graph would have no input to count rows by")
    if clash := next((name for name in model.features if name in _OUTPUTS), None):
        raise BayesError(
            f'The model reads a column "{clash}", and ONNX needs that name for an output. '
            "Rename the column, and train again."
        )
    graph = _Graph(model)
    for stage in stages([chances]):
        for value in stage:
            graph.named[value] = graph.print(value.args[0])
    return graph.finish(graph.print(chances))


def cautions(model: Model) -> Iterator[str]:
    """The inputs that are not in their column's own type, since no standard operator reads it."""
    for name, read in inputs_of(model).items():
        if source := read.notation.source:
            tensor = np.dtype(_DTYPES[read.kind]).name.replace("object", "string")
            form = _FORMS.get(source) or _FORMS.get(read.kind, "the number that it spells")
            form = form if read.notation.zone else form.replace("in UTC", "on its own clock")
            yield (
                f'Column "{name}" was {source} in training, and its input is {tensor}: {form}. '
                "Convert it before you run the graph."
            )
        elif read.notation.presence:
            yield (
                f'Only the presence of "{name}" counts, so its input is a string whatever its '
                'type: any text where it has a value, and "" where it has none.'
            )


def _plain(values: pa.Array, kind: str) -> np.ndarray:
    """Values as an input tensor holds them."""
    if kind in ("date", "timestamp"):
        values = values.cast(pa.int32() if kind == "date" else pa.timestamp("us")).cast(pa.int64())
    return values.to_numpy(zero_copy_only=False).astype(_DTYPES[kind])


class _Graph:
    def __init__(self, model: Model) -> None:
        self.model, self.inputs = model, inputs_of(model)
        self.named: dict[Expr, Tensor] = {}
        self._nodes: list[Any] = []
        self._constants: dict[object, Any] = {}
        self._masks: dict[str, Any] = {}
        self._names = (name for i in count() if (name := f"_{i}") not in model.features)

    def finish(self, chances: Tensor) -> bytes:
        model, helper = self.model, onnx.helper
        labels = _plain(model.labels, exact_kind(model.labels.type))
        prediction = self.node("Gather", labels, self.node("ArgMax", chances, axis=1, keepdims=0))
        for tensor, name in zip((chances, prediction), _OUTPUTS, strict=True):
            self._nodes.append(helper.make_node("Identity", [tensor], [name]))
        if (size := sum(c.ByteSize() for c in self._constants.values())) > _MOST_BYTES:
            raise NotExact(f"has {size:,} bytes of tables, and one file holds {_MOST_BYTES:,}")

        def declared(name: str, dtype: Any, *shape: int) -> Any:
            element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            return helper.make_tensor_value_info(name, element, ["rows", *shape])

        graph = helper.make_graph(
            self._nodes,
            f"bayes-spark {model.version}",
            [declared(name, _DTYPES[kind], 1) for name, kind in model.features.items()]
            + [declared(name, bool, 1) for name in self._masks],
            [declared(_OUTPUTS[0], float, len(labels)), declared(_OUTPUTS[1], labels.dtype)],
            [*self._constants.values(), *self._masks.values()],
        )
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 4)]
        made = helper.make_model(
            graph, opset_imports=opsets, ir_version=9, producer_name="bayes-spark"
        )
        about = {"model_version": model.version, "classes": json.dumps(model.class_names)}
        if (positive := model.positive_index()) is not None:
            about["positive"] = model.class_names[positive]
        helper.set_model_props(made, about)
        return made.SerializeToString()

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        if operator in _IN_NUMPY and not any(isinstance(tensor, str) for tensor in inputs):
            return np.asarray(_IN_NUMPY[operator](*inputs))
        names, output = list(map(self._name, inputs)), next(self._names)
        self._nodes.append(onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def print(self, value: Expr) -> Tensor:
        if method := getattr(self, f"print_{value.op}", None):
            return method(value)
        args = list(map(self.print, value.args))
        if value.op not in _FOLDS:
            return self.node(_OPERATORS[value.op], *args)
        is_inner = value.args[0].op == "vector" and value.args[0].args[0].data[0] == "s"
        return self.node(
            _FOLDS[value.op], *args, [0 if is_inner else 1], keepdims=int(not is_inner)
        )

    def print_named(self, value: Expr) -> Tensor:
        return self.named[value]

    def print_constant(self, value: Expr) -> Tensor:
        return np.array(value.data, float if value.type == "real" else np.int64)

    def print_axis(self, value: Expr) -> Tensor:
        name, size = value.data
        return np.arange(size, dtype=np.int64).reshape((size, 1, 1) if name == "s" else size)

    def print_vector(self, value: Expr) -> Tensor:
        index, body, _ = value.args
        shape = [value.size, 1, 1] if index.data[0] == "s" else [1, value.size]
        return self.node("Expand", self.print(body), shape)

    def print_at(self, value: Expr) -> Tensor:
        (array, index), places = value.args, self.print(value.args[1])
        if isinstance(places, str):
            return self.node("GatherElements", self.print(array), places, axis=1)
        if index.op == "axis" and places.shape == (array.size,):
            return self.print(array)
        if places.ndim < 3:
            return self.node("Gather", self.print(array), places.reshape(-1), axis=1)
        by_row = self.node("Gather", self.print(array), places[:, 0], axis=1)
        return self.node("Transpose", by_row, perm=[1, 0, 2])

    def print_lookup(self, value: Expr) -> Tensor:
        cells = value.data.ravel().astype(float if value.type == "real" else np.int64)
        places = self.print(place_in_table(value))
        return self.node("Gather", cells, places) if isinstance(places, str) else cells[places]

    def print_sum(self, value: Expr) -> Tensor:
        """A node costs more than its work on one row, so tables by class and code share theirs."""
        tables = [arg for arg in value.args if _is_by_class_and_codes(arg)]
        terms = [self.print(arg) for arg in value.args if not _is_by_class_and_codes(arg)]
        terms += [self._sum_of_tables(tables)] if tables else []
        return reduce(lambda a, b: self.node("Add", a, b), terms)

    def print_square(self, value: Expr) -> Tensor:
        return self.node("Mul", *[self.print(value.args[0])] * 2)

    def print_whole(self, value: Expr) -> Tensor:
        return self._cast(self.print(value.args[0]), "INT64")

    def print_bin(self, value: Expr) -> Tensor:
        edges = np.array([-np.inf, *value.data])
        reached = self.node("GreaterOrEqual", self.print(value.args[0]), edges)
        return self.node("ReduceSum", self._cast(reached, "INT64"), [1])

    def print_pair(self, value: Expr) -> Tensor:
        (first, second), crossed = map(self.print, value.args), value.data
        key = self.node("Add", self.node("Mul", first, crossed.second.size + 1), second)
        return self._encoded(key, crossed.keys.astype(np.int64), np.arange(1, crossed.size + 1))

    def print_number(self, value: Expr) -> Tensor:
        column, read = value.data, self.inputs[value.data]
        number: Tensor = column
        if _DTYPES[read.kind] is not float:
            number = self._cast(column, "DOUBLE")
            number = self.node("Div", number, 1e6) if read.kind == "timestamp" else number
            number = self.node("Where", self.node("Equal", column, MISSING_INTEGER), np.nan, number)
        for marker in numbers(read.null_values):
            number = self.node("Where", self.node("Equal", number, marker), np.nan, number)
        return number

    def print_is_instant(self, value: Expr) -> Tensor:
        return np.array(True)

    def print_key(self, value: Expr) -> Tensor:
        return value.data

    def print_category(self, value: Expr) -> Tensor:
        feature: Categories = value.data
        column, read = feature.column, self.inputs[feature.column]
        if read.kind == "string":
            return self._strings(feature)
        values, codes = read.codes(feature)
        keys = _plain(values, read.kind)
        if read.kind == "boolean":
            found = self._encoded(self._cast(column, "INT64"), keys.astype(np.int64), codes)
            # A boolean has no value to spare. An input that has an initializer may be left out.
            missing: Tensor = (mask := f"{column} is missing")
            self._masks[mask] = onnx.numpy_helper.from_array(np.zeros((1, 1), bool), mask)
        else:
            found = self._encoded(column, keys, codes)
            missing = self.node("IsNaN", self.print(Expr("number", "real", data=column)))
        return self.node("Where", missing, feature.missing_code, found)

    def _strings(self, feature: Categories) -> Tensor:
        """No standard operator folds text as scoring does, so the usual other cases are listed."""
        read = self.inputs[feature.column]
        spellings = read.spellings(feature)
        known = spellings.values.drop_null()
        if spelt := next((t for t in _NULLS_AS_TEXT if pc.index(known, t).as_py() >= 0), None):
            raise BayesError(
                f'Column "{feature.column}" has the value "{spelt}", and ONNX Runtime turns a null '
                "into that text, so the two would score alike. Rename the value or, if it means "
                "missing, name it in --null-values, and train again."
            )
        cases = [case(known) for case in (pc.utf8_lower, pc.utf8_upper, pc.utf8_title)]
        written = pa.concat_arrays([known, *cases]).unique()
        codes = feature.lookup(spellings.respell(written).cast(pa.string()))
        found = {text: code for text, code in zip(written.to_pylist(), codes, strict=True) if code}
        found.setdefault("", feature.missing_code)
        # These are nulls even where they are another case of a known value, such as "none".
        found |= dict.fromkeys(_NULLS_AS_TEXT, feature.missing_code)
        found |= dict.fromkeys(read.null_values.to_pylist(), feature.missing_code)
        other = feature.lookup(pa.array([PRESENT]))[0] if read.notation.presence else 0
        keys, codes = np.array(list(found), object), np.array(list(found.values()))
        return self._encoded(feature.column, keys, codes, other)

    def _sum_of_tables(self, tables: Sequence[Expr]) -> Tensor:
        places = {
            code: i for i, code in enumerate(dict.fromkeys(a for t in tables for a in t.args[1:]))
        }
        strides = np.zeros((len(places), len(tables)), np.int64)
        for j, table in enumerate(tables):
            for i, code in enumerate(table.args[1:]):
                strides[places[code], j] += np.prod(table.data.shape[i + 2 :], dtype=np.int64)
        cells = [table.data.reshape(len(table.data), -1).T for table in tables]
        starts = np.cumsum([0, *map(len, cells[:-1])], dtype=np.int64)
        codes = self.node("Concat", *map(self.print, places), axis=1)
        found = self.node("Add", self.node("MatMul", codes, strides), starts)
        return self.node("ReduceSum", self.node("Gather", np.vstack(cells), found), [1], keepdims=0)

    def _encoded(self, key: Tensor, keys: np.ndarray, codes: np.ndarray, other: int = 0) -> Tensor:
        """The code of the one of `keys` that equals `key`, or else `other`."""
        tensors = {
            "keys": keys,
            "values": codes.astype(np.int64),
            "default": np.full(1, other, np.int64),
        }
        attributes = {f"{n}_tensor": onnx.numpy_helper.from_array(t) for n, t in tensors.items()}
        return self.node("LabelEncoder", key, domain="ai.onnx.ml", **attributes)

    def _cast(self, tensor: Tensor, element: str) -> Tensor:
        return self.node("Cast", tensor, to=getattr(onnx.TensorProto, element))

    def _name(self, tensor: Any) -> str:
        if isinstance(tensor, str):
            return tensor
        cells = np.asarray(tensor)
        cells = cells.astype(np.int64) if cells.dtype.kind in "iu" else cells
        key = cells.dtype, cells.shape, cells.tobytes()
        if key not in self._constants:
            self._constants[key] = onnx.numpy_helper.from_array(cells, next(self._names))
        return self._constants[key].name


def _is_by_class_and_codes(value: Expr) -> bool:
    if value.op != "lookup" or value.type != "real" or len(value.args) < 2:
        return False
    first, *rest = value.args
    return first.op == "axis" and first.data[0] == "c" and all(arg.op == "named" for arg in rest)
