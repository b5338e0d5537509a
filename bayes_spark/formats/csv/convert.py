"""The later passes: text to typed Arrow batches, under a schema that is already decided."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.features.parsing.cells import CELL_TYPES, read_cells, typed_cells
from bayes_spark.features.parsing.conventions import ruled_out
from bayes_spark.features.parsing.forms import has
from bayes_spark.features.schema import fold
from bayes_spark.formats.csv.profile import field_keys
from bayes_spark.formats.csv.records import Fault, Observed, Records, Stretch, read_records
from bayes_spark.formats.csv.schema import FORM_OF, CsvSchema
from bayes_spark.options.reading import CsvOptions
from bayes_spark.storage.partitions import folder_values

_NOUNS = {
    "boolean": "true or false",
    "integer": "a whole number",
    "float": "a number",
    "date": "a date",
    "timestamp": "a date and time",
}


@dataclass(frozen=True)
class Converter:
    schema: CsvSchema
    options: CsvOptions
    known: Collection[str]
    time_zone: str = "UTC"  # of times that name none

    def read(self, pieces: Iterable[Stretch]) -> Iterator[tuple[pa.RecordBatch, list[Fault]]]:
        """Each block's good rows, and its faults."""
        for piece in pieces:
            for records in read_records(piece, self.options, self.known, Observed()):
                yield self._convert(records)

    def batches(self, pieces: Iterable[Stretch]) -> Iterator[pa.RecordBatch]:
        for batch, faults in self.read(pieces):
            if faults and not self.options.rejects:
                raise refusal(faults[0], training=not self.known)
            yield batch

    def _convert(self, records: Records) -> tuple[pa.RecordBatch, list[Fault]]:
        cells = read_cells(records.values, self.options.null_values)
        typed = cache(partial(typed_cells, cells, self.time_zone))
        contrary = {
            form: (has(cells.flags, sign), f"contradicts {option}")
            for form, (sign, option) in ruled_out(self.options).items()
        }
        codes_of = dict(zip(field_keys(records.dialect), records.codes, strict=True))
        rows = records.codes.shape[1]
        arrays, faults, good = [], list(records.faults), np.ones(rows, bool)
        for key, column in self.schema.columns.items():
            if (codes := codes_of.get(key)) is None:
                arrays.append(pa.nulls(rows, CELL_TYPES[column.kind]))
                continue
            spelling = column.spellings.get(records.dialect.separator)
            values, wrong = typed(column.kind, spelling, column.spared)
            arrays.append(values.take(codes))
            checks = [(wrong, f"is not {_NOUNS.get(column.kind)}")]
            if (form := FORM_OF.get(column.kind)) in contrary:
                checks.append(contrary[form])
            for unfit, problem in checks:
                for row in np.flatnonzero(unfit[codes] & good).tolist():
                    value = records.values[codes[row]].as_py()
                    faults.append(records.fault(row, column.name, value, problem))
                    good[row] = False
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
