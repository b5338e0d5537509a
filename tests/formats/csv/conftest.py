import pyarrow as pa
import pytest

from bayes_spark.features.schema import Hints
from bayes_spark.formats.csv.convert import Converter
from bayes_spark.formats.csv.profile import profile_stretches
from bayes_spark.formats.csv.schema import csv_schema
from bayes_spark.formats.csv_scan import stretches, wanted_by
from bayes_spark.formats.scan import Piece
from bayes_spark.options import reading
from bayes_spark.options.declare import build


class Reading:
    """Both passes over files given as text or bytes, as the tasks make them, with no JVM.

    `given` holds CSV options, and fields of `hints`.
    """

    def __init__(self, *files, hints=None, **given):
        self.files = [file if isinstance(file, bytes) else file.encode() for file in files]
        hinted = {name: given.pop(name, v) for name, v in vars(hints or Hints()).items()}
        hints = Hints(**hinted)
        wanted = wanted_by(build(reading.Reading, given), hints)
        schema = csv_schema("input", profile_stretches(self.pieces(), wanted), wanted, hints)
        converter = Converter(schema, wanted)
        self.table = pa.Table.from_batches(converter.batches(self.pieces()), schema.arrow)
        self.columns = self.table.to_pydict()
        self.gaps = schema.gaps
        self.notices = " ".join(schema.notices)
        self.faults = [fault for _, faults in converter.read(self.pieces()) for fault in faults]
        assert schema.suspect or not self.faults, "the profile must foresee every fault"

    def pieces(self):
        files = enumerate(self.files, start=1)
        return stretches({}, ((Piece(f"{n}.csv", len(d)), pa.BufferReader(d)) for n, d in files))


@pytest.fixture(scope="session")
def read():
    return Reading
