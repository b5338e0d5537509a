"""Plans the scan of a folder of files, for either engine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import pyarrow as pa

from bayes_spark.features.schema import Hints, Kind, fold, own_zone
from bayes_spark.features.zones import with_own_zone
from bayes_spark.formats.csv_scan import plan_csv
from bayes_spark.formats.detect import Located
from bayes_spark.formats.footers import Columnar, Footers, plan_scan, read_footers
from bayes_spark.formats.listing import Partitions
from bayes_spark.formats.orc import Orc
from bayes_spark.formats.parquet import Parquet
from bayes_spark.formats.scan import Declined, Layout, Route, Scan
from bayes_spark.formats.types import joined_fields, table_type, type_for
from bayes_spark.options.reading import Reading
from bayes_spark.storage.files import Folder

COLUMNAR: dict[str, type[Columnar]] = {"parquet": Parquet, "orc": Orc}


def plan_folder(
    found: Located,
    parts: Partitions,
    route: Route,
    options: Reading,
    hints: Hints,
    open_folder: Callable[[str], Folder],
) -> Scan | Declined:
    if found.format == "csv":
        rejects = open_folder(options.rejects) if options.rejects else None
        return plan_csv(found, parts, route, options, hints, rejects)
    if found.format not in COLUMNAR:
        return Declined(f"the input is in {found.format} format")
    format = COLUMNAR[found.format]()
    if isinstance(chosen := read_footers(format, route, parts.filled()), Declined):
        return chosen
    ends: Footers = {}
    for end in parts.ends:
        if not isinstance(own := read_footers(format, route, [end]), Declined):
            ends |= own
        elif not (chosen or ends) and end is parts.ends[-1]:  # Otherwise a bad day blocks no other.
            return own
    schema = _table_schema(list(chosen), list(ends), parts.keys, hints.expected or {})
    layouts = {layout: files[0].uri for layout, files in (chosen | ends).items()}
    return replace(plan_scan(format, chosen, schema), layouts=layouts)


def _table_schema(
    chosen: Sequence[Layout], ends: Sequence[Layout], keys: pa.Schema, expected: Mapping[str, Kind]
) -> pa.Schema:
    """The columns of the table's first and last files and of those chosen, whose types count."""

    def union(layouts: Sequence[Layout]) -> list[pa.Field]:
        each = ([pa.field(f.name, table_type(f.type)) for f in one.schema] for one in layouts)
        return reduce(joined_fields, each, [])

    types = {fold(column.name): column.type for column in [*union([*chosen, *ends]), *keys]}
    kinds = {fold(name): kind for name, kind in expected.items()}
    fields = []
    for column in joined_fields(union([*ends, *chosen]), list(keys)):
        dtype, kind = types[fold(column.name)], kinds.get(fold(column.name))
        if pa.types.is_duration(dtype) and expected and kind in (None, "integer"):
            dtype = pa.int64()  # As Spark reads it.
        fields.append(column.with_type(type_for(kind) if pa.types.is_null(dtype) else dtype))
    # A table's instants are all in UTC, and the latest file may know their own zone.
    zones = {fold(f.name): own_zone(f) for one in [*ends, *chosen] for f in one.schema}
    fields = [with_own_zone(f, zones.get(fold(f.name), "")) for f in fields]
    return pa.schema(fields, next((one.schema.metadata for one in [*chosen, *ends]), None))
