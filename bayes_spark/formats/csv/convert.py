"""The later passes: text to Arrow batches, in the kinds and notations that have been decided."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.notation import NOUNS
from bayes_spark.features.parsing.cells import read_cells, typed_cells
from bayes_spark.features.parsing.conventions import FORM_OF
from bayes_spark.features.parsing.forms import Form, among, has
from bayes_spark.features.schema import fold
from bayes_spark.formats.csv.profile import Wanted, field_keys
from bayes_spark.formats.csv.records import Fault, Observed, Records, Stretch, read_records
from bayes_spark.formats.csv.schema import CsvSchema
from bayes_spark.storage.partitions import folder_values

_MISSING = {None: (Form.EMPTY,), "string": (Form.MISSING, Form.NA)}


@dataclass(frozen=True)
class Converter:
    schema: CsvSchema
    wanted: Wanted

    def read(self, pieces: Iterable[Stretch]) -> Iterator[tuple[pa.RecordBatch, list[Fault]]]:
        """Each block's good rows, and its faults."""
        for piece in pieces:
            for records in read_records(piece, self.wanted.options, self.wanted.known, Observed()):
                yield self._convert(records)

    def batches(self, pieces: Iterable[Stretch]) -> Iterator[pa.RecordBatch]:
        for batch, faults in self.read(pieces):
            if faults and not self.wanted.options.rejects:
                raise refusal(faults[0], training=not self.wanted.known)
            yield batch

    def _convert(self, records: Records) -> tuple[pa.RecordBatch, list[Fault]]:
        # The columns share their fields, so each reading of them is made once.
        cells = cache(read_cells(records.values).marked)
        typed = cache(lambda markers, kind, way: typed_cells(cells(markers), kind, way))

        @cache
        def text(markers: tuple[str, ...], kind: str, spared: tuple[str, ...]) -> pa.Array:
            missing = has(cells(markers).flags, *_MISSING[kind]) & ~among(records.values, spared)
            return pc.if_else(pa.array(missing), None, records.values)

        codes_of = dict(zip(field_keys(records.dialect), records.codes, strict=True))
        given, rows = self.wanted.notations(codes_of), records.codes.shape[1]
        arrays, faults, good = [], list(records.faults), np.ones(rows, bool)
        for key, column in self.schema.columns.items():
            if (codes := codes_of.get(key)) is None:
                arrays.append(pa.nulls(rows, column.type))
                continue
            markers, kind = given[key].null_values, column.kind
            if kind in FORM_OF:
                notation = column.notations[records.dialect.separator]
                values, wrong = typed(markers, kind, notation.decimal or notation.date_order)
                checks = [(wrong[codes], f"is not {NOUNS[kind]}")]
                checks += [
                    (has(cells(markers).flags[codes], f), p) for f, p in column.unfit.items()
                ]
                for unfit, problem in checks:
                    for row in np.flatnonzero(unfit & good).tolist():
                        value = records.values[codes[row]].as_py()
                        faults.append(records.fault(row, column.name, value, problem))
                        good[row] = False
            else:
                values = text(markers, kind, column.spared)
            arrays.append(values.take(codes).view(column.type))
        folders = {fold(k): v for k, v in folder_values(posixpath.dirname(records.path)).items()}
        for name in self.schema.folders:
            arrays.append(pa.repeat(pa.scalar(folders.get(fold(name)), pa.string()), rows))
        batch = pa.RecordBatch.from_arrays(arrays, schema=self.schema.arrow)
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
