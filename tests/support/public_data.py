"""Reads the public data sets that lie beside the checkout."""

import json
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

SHARED = Path(__file__).parents[3] / "shared" / "data"


def uci(name):
    entry = json.loads((SHARED / "uci" / "index.json").read_text())[name]
    types = dict.fromkeys([*entry["categorical"], "class"], pa.string())
    types |= dict.fromkeys(entry["numeric"], pa.float64())
    options = csv.ConvertOptions(column_types=types, strings_can_be_null=True, null_values=[""])
    return csv.read_csv(SHARED / "uci" / entry["file"], convert_options=options)
