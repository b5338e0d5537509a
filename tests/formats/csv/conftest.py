import pyarrow as pa
import pytest

from bayes_spark.features.schema import Hints
from bayes_spark.formats.csv.convert import Converter
from bayes_spark.formats.csv.kinds import Wanted
from bayes_spark.formats.csv.profile import profile_stretches
from bayes_spark.formats.csv.records import Stretch
from bayes_spark.formats.csv.schema import decide_schema
from bayes_spark.formats.csv.text import unpack
from bayes_spark.options.reading import CsvOptions


class Reading:
    """Both passes over files given as text or bytes, as the tasks make them, with no JVM.

    `given` holds CSV options, and fields of `hints`.
    """

    def __init__(self, *files, hints=None, zone="UTC", **given):
        self.files = [file if isinstance(file, bytes) else file.encode() for file in files]
        hinted = {name: given.pop(name, v) for name, v in vars(hints or Hints()).items()}
        options, wanted = CsvOptions(**given), Wanted(**hinted)
        profile = profile_stretches(self.pieces(), options, wanted.known, wanted.labels)
        schema = decide_schema("input", profile, options, wanted)
        converter = Converter(schema, options, wanted.known, zone)
        self.table = pa.Table.from_batches(converter.batches(self.pieces()), schema.arrow)
        self.columns = self.table.to_pydict()
        self.gaps = schema.gaps
        self.notices = " ".join(schema.notices)
        self.faults = [fault for _, faults in converter.read(self.pieces()) for fault in faults]
        assert schema.suspect or not self.faults, "the profile must foresee every fault"

    def pieces(self):
        for number, data in enumerate(self.files, start=1):
            yield Stretch(f"{number}.csv", unpack(f"{number}.csv", data))


@pytest.fixture(scope="session")
def read():
    return Reading
