"""The later passes: text to Arrow batches, in the kinds and notations that have been decided."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.notation import NOUNS
from bayes_spark.features.parsing.cells import read_cells, typed_cells
from bayes_spark.features.parsing.conventions import FORM_OF
from bayes_spark.features.parsing.forms import Form, among, has
from bayes_spark.formats.csv.profile import Wanted, field_keys
from bayes_spark.formats.csv.records import Fault, Records
from bayes_spark.formats.csv.schema import CsvSchema

_MISSING = {None: (Form.EMPTY,), "string": (Form.MISSING, Form.NA)}


def convert(
    records: Records, schema: CsvSchema, wanted: Wanted
) -> tuple[pa.RecordBatch, list[Fault]]:
    """The good rows, and the faults."""
    # The columns share their fields, so each reading of them is made once.
    cells = cache(read_cells(records.values).marked)
    typed = cache(lambda markers, kind, way: typed_cells(cells(markers), kind, way))

    @cache
    def text(markers: tuple[str, ...], kind: str, spared: tuple[str, ...]) -> pa.Array:
        missing = has(cells(markers).flags, *_MISSING[kind]) & ~among(records.values, spared)
        return pc.if_else(pa.array(missing), None, records.values)

    codes_of = dict(zip(field_keys(records.dialect), records.codes, strict=True))
    given, rows = wanted.notations(codes_of), records.codes.shape[1]
    arrays, faults, good = [], list(records.faults), np.ones(rows, bool)
    for key, column in schema.columns.items():
        if (codes := codes_of.get(key)) is None:
            arrays.append(pa.nulls(rows, column.type))
            continue
        markers, kind = given[key].null_values, column.kind
        if kind in FORM_OF:
            notation = column.notations[records.dialect.separator]
            values, wrong = typed(markers, kind, notation.decimal or notation.date_order)
            checks = [(wrong[codes], f"is not {NOUNS[kind]}")]
            checks += [(has(cells(markers).flags[codes], f), p) for f, p in column.unfit.items()]
            for unfit, problem in checks:
                for row in np.flatnonzero(unfit & good).tolist():
                    value = records.values[codes[row]].as_py()
                    faults.append(records.fault(row, column.name, value, problem))
                    good[row] = False
        else:
            values = text(markers, kind, column.spared)
        arrays.append(values.take(codes).view(column.type))
    batch = pa.RecordBatch.from_arrays(arrays, schema=schema.arrow)
    faults.sort(key=lambda fault: fault.row or 0)
    return batch if good.all() else batch.filter(pa.array(good)), faults


def refusal(fault: Fault, training: bool) -> BayesError:
    place = fault.file if fault.row is None else f"{fault.file}, row {fault.row}"
    remedy = "Correct it, or pass --rejects FOLDER to set such rows aside"
    if fault.column is None:
        return BayesError(f"{place}: the row {fault.record[:100]!r} {fault.problem}. {remedy}.")
    if training:
        remedy += ", or name the column in --categorical or --ignore, or the value in --null-values"
    value = (fault.value or "")[:100]
    return BayesError(f'{place}: "{value}" in column "{fault.column}" {fault.problem}. {remedy}.')
