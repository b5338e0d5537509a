"""Tells from a Parquet file's footer whether pyarrow might read it otherwise than Spark."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from bayes_spark.features.schema import kind_of

_LEGACY_KEYS = (b"org.apache.spark.legacyDateTime", b"org.apache.spark.legacyINT96")


@dataclass
class FooterCheck:
    """Most files are laid out as the one before, and so need no check of their own."""

    wanted: pa.Schema
    rebases_dates: bool
    _passed: tuple[pq.ParquetSchema, dict[bytes, bytes]] | None = None

    def disagreement(self, footer: pq.FileMetaData) -> str | None:
        """How the two might differ on the wanted columns, if they might."""
        # `footer.schema` would tie the two in a cycle, and thousands would await the collector.
        schema, notes = pq.ParquetSchema(footer), footer.metadata or {}
        if (passed := self._passed) and notes == passed[1] and schema.equals(passed[0]):
            return None
        problem = self._check(schema.to_arrow_schema(), notes)
        if problem is None:
            self._passed = schema, notes
        return problem

    def _check(self, schema: pa.Schema, notes: dict[bytes, bytes]) -> str | None:
        by_name: dict[str, list[pa.Field]] = {}
        for field in schema:
            by_name.setdefault(field.name.lower(), []).append(field)
        is_old_spark = notes.get(b"org.apache.spark.version", b"9") < b"3.1"
        is_legacy = self.rebases_dates or is_old_spark or any(key in notes for key in _LEGACY_KEYS)
        for field in self.wanted:
            found = by_name.get(field.name.lower(), [])
            if [f.name for f in found] != [field.name]:
                return f'a file lacks "{field.name}", or spells it otherwise'
            if not _reads_alike(found[0].type, field.type):
                return f'a file stores "{field.name}" as {found[0].type}'
            if is_legacy and any(word in str(field.type) for word in ("date32", "timestamp")):
                return f'"{field.name}" may be in the legacy calendar'
        return None


def _reads_alike(found: pa.DataType, wanted: pa.DataType) -> bool:
    if pa.types.is_dictionary(found):
        found = found.value_type
    kind = kind_of(wanted)
    if kind_of(found) != kind:
        return False
    if pa.types.is_struct(found) and pa.types.is_struct(wanted):
        same_names = [f.name for f in found] == [f.name for f in wanted]
        children = zip(found, wanted, strict=False)
        return same_names and all(_reads_alike(a.type, b.type) for a, b in children)
    if kind == "list":
        return _reads_alike(found.value_type, wanted.value_type)
    return kind in ("string", "timestamp") or found == wanted
