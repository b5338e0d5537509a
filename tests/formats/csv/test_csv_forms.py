"""One table, saved in every way that we know of, always reads back as itself."""

import bz2
import datetime as dt
import gzip
import random
import unicodedata
from dataclasses import dataclass, replace

import pyarrow.csv
import pytest

import bayes_spark as bs
from bayes_spark.formats.csv import text

KINDS = {
    "zip": "string",
    "city": "string",
    "net amount": "float",
    "count": "integer",
    "joined": "date",
    "active": "boolean",
    "class": "string",
}
CITIES = ["Zürich", "São Paulo", "Paris, TX", 'The "Hub"', "a;b|c", "two\nlines", "€ zone"]


def make_table(seed):
    rng = random.Random(seed)
    rows = [["00123", "Köln", -1234.5, 1200, dt.date(2026, 1, 31), True, "yes"]]
    for _ in range(rng.randrange(4, 30)):
        row = [
            f"{rng.randrange(100_000):05}",
            rng.choice(CITIES),
            round(rng.uniform(-5000, 5000), rng.randrange(4)),
            rng.randrange(10 ** rng.randrange(1, 8)),
            dt.date(2020, 1, 1) + dt.timedelta(rng.randrange(2000)),
            rng.random() < 0.5,
        ]
        rows.append([None if rng.random() < 0.1 else v for v in row] + [rng.choice(["yes", "no"])])
    rng.shuffle(rows)
    return dict(zip(KINDS, map(list, zip(*rows, strict=True)), strict=True))


@dataclass(frozen=True)
class Style:
    separator: str = ","
    padding: str = ""
    decimal: str = "."
    thousands: str = ""
    date: str = "%Y-%m-%d"
    truth: tuple = ("false", "true")
    missing: str = ""
    quote_all: bool = False
    above: tuple = ()
    between: tuple = ()
    trailing: int = 0
    reverse: bool = False
    line_end: str = "\n"
    final_line_end: bool = True
    normal_form: str = "NFC"
    encoding: str = "utf-8"
    compress: object = bytes

    def spell(self, value):
        if value is None:
            return self.missing
        if isinstance(value, bool):
            return self.truth[value]
        if isinstance(value, int | float):
            return f"{value:,}".translate({44: self.thousands, 46: self.decimal})
        return value.strftime(self.date) if isinstance(value, dt.date) else value

    def line(self, fields):
        def quoted(field):
            special = self.quote_all or any(c in field for c in (self.separator, '"', "\n"))
            return '"' + field.replace('"', '""') + '"' if special else field

        fields = [quoted(field) for field in (fields[::-1] if self.reverse else fields)]
        return (self.padding + self.separator + self.padding).join(fields + [""] * self.trailing)

    def save(self, table):
        lines = [
            self.line([self.spell(v) for v in row]) for row in zip(*table.values(), strict=True)
        ]
        extra = [
            [row.replace(",", self.separator) for row in rows]
            for rows in (self.above, self.between)
        ]
        lines = [*extra[0], self.line(list(table)), *lines[:2], *extra[1], *lines[2:]]
        content = ("\n".join(lines) + "\n" * self.final_line_end).replace("\n", self.line_end)
        form = "NFC" if self.encoding == "cp1252" else self.normal_form
        return self.compress(unicodedata.normalize(form, content).encode(self.encoding))


CHANGES = [
    *({"separator": each} for each in ";\t|"),
    {"padding": " "},
    {"decimal": ",", "thousands": ""},
    {"decimal": ".", "thousands": ","},
    {"decimal": ".", "thousands": "'"},
    {"separator": ";", "decimal": ",", "thousands": "."},
    {"separator": ";", "decimal": ",", "thousands": "\u00a0"},
    *({"date": each} for each in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y")),
    *({"date": each} for each in ("%B %d, %Y", "%Y-%m-%d 00:00:00")),
    {"truth": ("FALSE", "TRUE")},
    *({"missing": each} for each in ("?", "NA", "N/A", "NULL", "#N/A", "\\N")),
    {"quote_all": True},
    {"above": ("Customers", "")},
    {"above": ("Customers,,,,,,", "Exported:,2026-02-01,,,,,", ",,,,,,")},
    {"above": ("Where,,Money,,When,,",)},
    {"above": ("sep=,",)},
    {"between": ("", "  ", ",,,,,,", ",,")},
    {"trailing": 2},
    {"reverse": True},
    *({"line_end": each} for each in ("\r\n", "\r")),
    {"final_line_end": False},
    {"normal_form": "NFD"},
    *({"encoding": each} for each in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
    *({"compress": each} for each in (gzip.compress, bz2.compress)),
]


def mixed_style(seed):
    style = Style()
    for change in random.Random(seed).sample(CHANGES, 8):
        style = replace(style, **change)
    return style


@pytest.mark.parametrize("expected", [None, KINDS], ids=["training", "scoring"])
@pytest.mark.parametrize("change", [{}, *CHANGES], ids=lambda change: "-".join(change))
def test_each_form_reads_as_the_clean_table(read, change, expected):
    table = make_table(seed=1)
    assert read(Style(**change).save(table), expected=expected).columns == table


@pytest.mark.parametrize("seed", range(40))
def test_forms_combine(read, seed):
    table = make_table(seed)
    assert (
        read(mixed_style(seed).save(table), expected=KINDS if seed % 2 else None).columns == table
    )


@pytest.mark.parametrize("seed", range(10))
def test_files_of_one_folder_may_each_have_their_own_form(read, seed):
    first, second = make_table(seed), make_table(seed + 1)
    german = Style(
        ";", decimal=",", thousands=".", date="%d.%m.%Y", reverse=True, encoding="cp1252"
    )
    found = read(Style(date="%m/%d/%Y").save(first), german.save(second))
    assert found.columns == {name: first[name] + second[name] for name in KINDS}


@pytest.mark.parametrize("seed", range(10))
def test_the_size_of_a_block_changes_nothing(read, seed, monkeypatch):
    table = {name: values * 8 for name, values in make_table(seed).items()}
    monkeypatch.setattr(text, "BLOCK_BYTES", 1500 + seed)
    assert read(mixed_style(seed).save(table)).columns == table


def test_adult_as_published_trains_to_the_model_of_its_clean_form(read, shared):
    options = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
    clean = pyarrow.csv.read_csv(shared / "uci/adult-train.csv.gz", convert_options=options)
    train, test = (
        read((shared / "raw" / name).read_bytes(), columns=tuple(clean.column_names)).table
        for name in ("adult.data", "adult.test")
    )
    model = bs.train(train, label="class", classifier="tan")
    assert model.version == bs.train(clean, label="class", classifier="tan").version
    with pytest.raises(bs.BayesError, match=r'"<=50K\."'):
        bs.evaluate(model, test)


def test_bank_marketing_as_published_reads_as_its_clean_form(read, shared):
    path = shared / "raw/bank-additional.csv"
    clean = pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter=";"))
    assert read(path.read_bytes()).table.equals(clean)
