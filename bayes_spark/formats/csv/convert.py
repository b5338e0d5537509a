"""The later passes: text to typed Arrow batches, under a schema that is already decided."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.formats.csv.cells import FALSE, TRUE, Readings, read_cells
from bayes_spark.formats.csv.dates import MICROS_A_DAY
from bayes_spark.formats.csv.forms import Form, among, has
from bayes_spark.formats.csv.profile import field_keys
from bayes_spark.formats.csv.records import Fault, Observed, Records, Stretch, read_records
from bayes_spark.formats.csv.schema import FORM_OF, TYPES, CsvSchema
from bayes_spark.formats.csv.spelling import ruled_out
from bayes_spark.options.reading import CsvOptions
from bayes_spark.storage.partitions import folder_values

_MISSING_IN_TEXT = {"verbatim": (Form.EMPTY,), "string": (Form.MISSING, Form.NA)}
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
        typed = cache(partial(_typed, cells, self.time_zone))
        contrary = {
            form: (has(cells.flags, sign), f"contradicts {option}")
            for form, (sign, option) in ruled_out(self.options).items()
        }
        codes_of = dict(zip(field_keys(records.dialect), records.codes, strict=True))
        rows = records.codes.shape[1]
        arrays, faults, good = [], list(records.faults), np.ones(rows, bool)
        for key, column in self.schema.columns.items():
            if (codes := codes_of.get(key)) is None:
                arrays.append(pa.nulls(rows, TYPES[column.kind]))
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
        folders = {k.lower(): v for k, v in folder_values(posixpath.dirname(records.path)).items()}
        for name in self.schema.folders:
            arrays.append(pa.repeat(pa.scalar(folders.get(name.lower()), pa.string()), rows))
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


def _typed(
    cells: Readings, zone: str, kind: str, spelling: str | None, spared: tuple[str, ...]
) -> tuple[pa.Array, np.ndarray]:
    """The distinct fields as `kind`, and where one is neither that nor missing."""
    flags = cells.flags
    if kind in _MISSING_IN_TEXT:
        missing = has(flags, *_MISSING_IN_TEXT[kind])
        if spared:
            missing &= ~among(cells.text, spared)
        return pc.if_else(pa.array(missing), None, cells.text), np.zeros(len(flags), bool)
    missing = has(flags, Form.MISSING, Form.NA, Form.DASH)
    if kind == "boolean":
        lower = pc.ascii_lower(cells.text)
        values = among(lower, TRUE)
        valid = values | among(lower, FALSE)
    elif kind in ("integer", "float"):
        values, valid = _numbers(cells, kind, spelling or "point")
    else:
        values, valid = cells.dates.by_order[spelling or "dmy"], has(flags, Form.DATE)
        if kind == "date":
            values, valid = (
                (values // MICROS_A_DAY).astype(np.int32),
                valid & ~has(flags, Form.TIME),
            )
        else:
            values = np.where(cells.dates.zoned, values, _to_utc(values, zone))
    return pa.array(values, TYPES[kind], mask=missing | ~valid), ~(valid | missing)


def _numbers(cells: Readings, kind: str, mark: str) -> tuple[np.ndarray, np.ndarray]:
    values, valid = cells.numbers.by_mark[mark], has(cells.flags, Form.NUMBER)
    if kind == "float":
        return values, valid
    fraction = Form.FRACTION_IF_POINT if mark == "point" else Form.FRACTION_IF_COMMA
    valid &= ~has(cells.flags, fraction)
    whole = np.where(valid, values, 0).astype(np.int64)
    return np.where(cells.numbers.digits, cells.numbers.exact, whole), valid


def _to_utc(micros: np.ndarray, zone: str) -> np.ndarray:
    fixed = re.fullmatch(r"(?:Etc/UTC|UTC|GMT|UT|Z)?(?:([-+])(\d\d?):?(\d\d)?)?", zone)
    if fixed:
        minutes = int(fixed[2] or 0) * 60 + int(fixed[3] or 0)
        return micros - (-minutes if fixed[1] == "-" else minutes) * 60_000_000
    local = pa.array(micros, pa.timestamp("us"))
    instants = pc.assume_timezone(local, zone, ambiguous="earliest", nonexistent="latest")
    return instants.cast(pa.int64()).to_numpy()
