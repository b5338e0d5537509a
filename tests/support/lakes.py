"""Seeded lakes whose files differ in every way that leaves them one table."""

import random
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

NOON = datetime(2026, 6, 1, 12, tzinfo=timezone.utc)
INSTANTS = [NOON, NOON.replace(hour=2, microsecond=5000), datetime(1969, 1, 1, tzinfo=timezone.utc)]
#: Each column's values, and the types in which a file may store them.
COLUMNS = {
    "count": ([0, -5, 127], [pa.int8(), pa.int32(), pa.int64()]),
    "size": ([0, 255], [pa.uint8(), pa.uint32()]),
    "ratio": ([0.5, -2.0, float("nan"), float("inf")], [pa.float32(), pa.float64()]),
    "word": (
        ["a", "A", "", "é"],
        [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())],
    ),
    "flag": ([True, False], [pa.bool_()]),
    "price": ([Decimal("1.10"), Decimal("-99.99")], [pa.decimal128(9, 2)]),
    "day": ([date(2026, 1, 31), date(1900, 1, 1)], [pa.date32()]),
    "at": (INSTANTS, [pa.timestamp(u, z) for u in ("ms", "us", "ns") for z in ("UTC", "+09:00")]),
    "tags": ([[], ["x", None]], [pa.list_(pa.string()), pa.large_list(pa.string())]),
    "home": ([{"city": "Oslo"}, {"city": None}], [pa.struct([("city", pa.string())])]),
}
ORC_COLUMNS = {
    "count": ([0, -5, 2**40], [pa.int64()]),
    "ratio": (COLUMNS["ratio"][0], [pa.float64()]),
    "word": (COLUMNS["word"][0], [pa.string()]),
    **{name: COLUMNS[name] for name in ("flag", "price", "home")},
}
#: Folders' names, and the values that they stand for.
KEYS = [
    {"1": 1, "-20": -20, "__HIVE_DEFAULT_PARTITION__": None},
    {"007": "007", "7": "7", "8": "8"},
    {"2026-01-31": date(2026, 1, 31), "2026-02-01": date(2026, 2, 1)},
    {"0.5": 0.5, "1.0E10": 1e10, "2.0": 2.0},
    {"a%3Ab c": "a:b c", "Malm%C3%B6": "Malmö", "x": "x"},
]


def write_seeded_lake(root, seed, format="parquet"):
    """Returns the rows that it holds, in order of `id`."""
    rng, rows = random.Random(seed), []
    columns = COLUMNS if format == "parquet" else ORC_COLUMNS
    for number, (folder, key) in enumerate(KEYS[seed % len(KEYS)].items()):
        ids = range(len(rows), len(rows) + rng.randint(70, 200))
        stored, own = {"id": pa.array(ids)}, {"id": ids, "k": [key] * len(ids)}
        for name, (values, types) in columns.items():
            fate = rng.choices(["plain", "absent", "null", "upper"], [12, 1, 1, 1])[0]
            if number == 0 or (fate == "null" and (format == "orc" or name in ("tags", "home"))):
                fate = "plain"
            is_empty = fate in ("absent", "null")
            own[name] = [None if is_empty else rng.choice([*values, None]) for _ in ids]
            if fate != "absent":
                array = pa.array(own[name], pa.null() if is_empty else rng.choice(types))
                stored[name.upper() if fate == "upper" else name] = array
        file = root / f"k={folder}" / f"part.{format}"
        file.parent.mkdir(parents=True)
        if format == "orc":
            orc.write_table(pa.table(stored), file)
        else:
            old_times = rng.random() < 0.2
            pq.write_table(pa.table(stored), file, 50, use_deprecated_int96_timestamps=old_times)
        rows += [dict(zip(own, row, strict=True)) for row in zip(*own.values(), strict=True)]
    return comparable(rows)


def comparable(rows):
    """In order of `id`, with NaN equal to itself, and whichever file spelled the names."""
    plain = [{name.lower(): v if v == v else "NaN" for name, v in row.items()} for row in rows]
    return sorted(plain, key=lambda row: row["id"])
