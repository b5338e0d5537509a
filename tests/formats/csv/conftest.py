import pyarrow as pa
import pytest

from bayes_spark.features.schema import Hints
from bayes_spark.formats.csv.profile import Wanted, profile_stretches
from bayes_spark.formats.csv.schema import csv_schema
from bayes_spark.formats.csv_scan import Csv, stretches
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
        wanted = Wanted.of(build(reading.Reading, given), hints)
        profile = profile_stretches(stretches({}, self.opened()), wanted)
        schema = csv_schema("input", profile, wanted, hints)
        blocks = list(Csv({}, schema, wanted).blocks(self.opened()))
        self.table = pa.Table.from_batches([batch for batch, _ in blocks], schema.arrow)
        self.columns = self.table.to_pydict()
        self.gaps = schema.gaps
        self.notices = " ".join(schema.notices)
        self.faults = [fault for _, faults in blocks for fault in faults]
        assert schema.suspect or not self.faults, "the profile must foresee every fault"

    def opened(self):
        files = enumerate(self.files, start=1)
        return ((Piece(f"{n}.csv", len(data)), pa.BufferReader(data)) for n, data in files)


@pytest.fixture(scope="session")
def read():
    return Reading
