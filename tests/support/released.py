"""What a release promises: its public names, and that its models open in every later one.

`python tests/support/released.py` lists the present names and stored fields, and saves each kind of
model that has no fixture in the present format. It never changes a fixture, nor shortens a list.
"""

import inspect
import json
import re
import sys
from dataclasses import MISSING, fields, is_dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from made_up import customers

import bayes_spark as bs
from bayes_spark import codec
from bayes_spark.cli.commands import COMMANDS
from bayes_spark.learn.registry import CLASSIFIERS
from bayes_spark.model.migration import FORMAT

FOLDER = Path(__file__).parents[1] / "compatibility"

#: The options of each saved model. With `TIMED_KINDS` they hold every part that a file can have.
KINDS = {name: {"classifier": name, "ignore": ["note", "path", "shop"]} for name in CLASSIFIERS} | {
    "many-values": {"classifier": "tan", "features": ["plan", "shop"]},
    "many-states": {"classifier": "network", "features": ["plan", "shop"]},
    "text": {"features": ["plan"], "text": ["note"], "sequence": ["path"]},
    "hidden-markov": {"classifier": "naive", "features": ["plan"], "sequence": ["path"]}
    | {"hidden_states": 2, "max_iterations": 3},
    "hidden-variable": {
        "network": {
            "mood": {"states": ["calm", "cross"], "parents": ["churn"]},
            "churn": {},
            "plan": {"parents": ["mood"]},
        },
        "hidden": ["mood"],
        "max_iterations": 3,
    },
    "em": {"classifier": "tan", "features": ["plan", "region"], "missing": "em"},
    "calibrated": {"classifier": "naive", "features": ["plan", "age"], "calibrate": True}
    | {"pseudo_counts": {"churn": {"yes": 3}}},
}

#: Those that need more rows, in order of time. Each is saved after an update.
TIMED_KINDS = {
    "auto": {"time_column": "at", "monotone": {"spend": "increasing"}, "cuts": {"age": [30, 50]}},
    "calibrated": {"classifier": "tan", "features": ["plan", "user"], "calibrate": True},
    "epoch": {"time_column": "stamp", "half_life": "30d", "features": ["plan", "stamp"]},
    "scorecard": {"scorecard": True, "features": ["plan", "region", "shop", "spend"]},
    "sparse": {"classifier": "tan", "features": ["plan", "season"]},
    "history": {"time_column": "at", "history": "user", "label_delay": 0, "features": ["plan"]},
}
#: The modules whose names can be listed only where their extra is installed.
ADAPTERS = {"sklearn": ["BayesClassifier"], "mlflow": ["load_model", "log_model", "save_model"]}


def training_rows():
    table, rng = customers(600, days=2), np.random.default_rng(0)
    churn = table["churn"].to_numpy() == "yes"
    leaning = np.where(rng.random(len(table)) < 0.7, churn, ~churn)
    more = {
        "note": np.where(leaning, "wants to cancel", "happy to stay"),
        "path": np.where(leaning, "abba", "abab"),
        "shop": (rng.integers(0, 40, len(table)) * 2 + leaning).astype(str),
    }
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | more)


def timed_rows(rows=2400):
    """Churn also follows Fridays, and a user's own habit at each shop. `fee` is written as text."""
    table, rng = customers(rows, days=1), np.random.default_rng(0)
    order = np.arange(rows)
    at = np.datetime64("2025-09-01", "us") + order * np.timedelta64(2, "h")
    user = rng.integers(0, 70, rows)
    shop = (user + rng.integers(0, 2, rows) * 9) % 70
    fee = rng.lognormal(3, 1, rows)
    log_odds = 2.0 * (table["churn"].to_numpy() == "yes") + np.log(fee) - 4.5
    log_odds += 3 * (pc.day_of_week(at).to_numpy() == 4) + rng.choice([-3, 3], (70, 70))[user, shop]
    more = {
        "churn": np.where(rng.logistic(size=rows) < log_odds, "yes", "no"),
        "dt": np.datetime64("2026-01-01") + order * 2 // rows,
        "part": order * 24 // rows,
        "at": at,
        "stamp": at.astype("datetime64[s]").astype(int),
        "season": np.char.add("q", (order * 7 // rows).astype(str)),
        "user": np.char.add("u", user.astype(str)),
        "shop": np.char.add("s", shop.astype(str)),
        "fee": [f"{value:.2f}" for value in fee],
    }
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | more)


def read_rows(folder):
    return pa.ipc.open_file(folder / "rows.arrow").read_all()


def public_names():
    """The functions, arguments, classes, members, flags and score columns that the docs show."""
    import bayes_spark.ml

    found = set()
    for module in (bs, bayes_spark.ml):
        for name in module.__all__:
            found |= set(_described(f"{module.__name__}.{name}", getattr(module, name)))
    for extra in filter(find_spec, ADAPTERS):
        module = import_module(f"bayes_spark.{extra}")
        for name in ADAPTERS[extra]:
            found |= set(_described(f"{module.__name__}.{name}", getattr(module, name)))
    for name, command in COMMANDS.items():
        flags = [option.opts[0] for own in command.flags().values() for option in own]
        found |= {f"bayes-spark {name} {flag}" for flag in flags}
    rows = customers(100)
    model = bs.train(rows, label="churn", classifier="naive")
    scores = bs.score(model, rows, keep_columns=[], reasons=1, density=True, miss_cost={"yes": 2})
    network = bs.train(rows, label="churn", classifier="network", features="plan", smoothing="none")
    codes = {"A": {"text": "The plan", "columns": ["plan"]}}
    flags = bs.score(model, rows, keep_columns=[], top=5, positive="yes", reason_codes=codes)
    columns = [*scores.schema, *flags.schema, *bs.score(network, rows, keep_columns=[]).schema]
    found |= {f"score column {field.name}: {field.type}" for field in columns}
    variable = get_type_hints(bs.Network.__getitem__)["return"]
    found |= set(_fields("bayes_spark.Network[name]", variable))
    pages = [FOLDER.parents[1] / "README.md", *FOLDER.parents[1].glob("docs/*.md")]
    shown = set(_words(" ".join(page.read_text() for page in pages)))
    # A name that was once shown stays promised, even if the docs no longer spell it out.
    listed = (FOLDER / "public_names.txt").read_text().splitlines()
    return {n for n in found if n in listed or _words(n.partition(":")[0])[-1] in shown}


def _words(text):
    """A flag and its Python name are one word."""
    return re.findall(r"[^\W_]\w*", text.replace("-", "_"))


def stored_fields():
    """Each tag's fields and their defaults, which a file leaves out and so relies on."""
    found = set()
    for tag in codec.CLASSES:
        for name, default in codec.stored_fields(codec.stored_class(tag)).items():
            found.add(f"{tag}.{name}")
            if default is not MISSING:
                found.add(f"{tag}.{name} = {json.dumps(default)}")
    return found


LISTS = {FOLDER / f"{names.__name__}.txt": names for names in (public_names, stored_fields)}


def _described(name, value):
    yield name
    if inspect.isfunction(value):
        arguments = inspect.signature(value).parameters
        yield from (f"{name}({argument})" for argument in arguments if argument != "self")
    elif value is bs.Model:
        yield from (f"{name}.{member}" for member in _MODEL if _has(value, member))
    elif inspect.isclass(value):
        for member in (m for m in vars(value) if not m.startswith("_")):
            yield from _described(f"{name}.{member}", vars(value)[member])
        yield from _fields(name, value)


def _fields(name, hint, within=()):
    """The fields of a result, and of the results in those, each by its path."""
    if is_dataclass(hint) and hint not in within:
        hints = get_type_hints(hint)
        for field in fields(hint):
            yield f"{name}.{field.name}"
            yield from _fields(f"{name}.{field.name}", hints[field.name], (*within, hint))
    for argument in get_args(hint):
        yield from _fields(name, argument, within)


_MODEL = ("arcs", "classes", "positive", "predict", "predict_proba", "trained_on", "version")


def _has(cls, member):
    return hasattr(cls, member) or (is_dataclass(cls) and member in {f.name for f in fields(cls)})


def _on_first_day(rows, options):
    return bs.train(rows, label="churn", update_by="dt", partition={"dt": "2026-01-01"}, **options)


def _updated_on_first_day(rows, options):
    day = rows[: len(rows) // 2]
    last = pc.field("part") == day["part"][-1]
    model = bs.train(day.filter(~last), label="churn", update_by=["dt", "part"], **options)
    return bs.update(model, day.filter(last), **with_past(model, rows))


def with_past(model, rows):
    return {"related": {"history": rows}} if model.recipe else {}


def first_chances(model, rows):
    return model.predict_proba((bs.features(model, rows) if model.recipe else rows)[:20])[:, 1]


#: Each folder's rows, its kinds of model, and how one is made of the rows' first half.
FIXTURES = {
    FOLDER / f"format-{FORMAT}": (training_rows, KINDS, _on_first_day),
    FOLDER / f"format-{FORMAT}-timed": (timed_rows, TIMED_KINDS, _updated_on_first_day),
}


def main():
    for folder, (make_rows, kinds, make_model) in FIXTURES.items():
        if not folder.exists():
            folder.mkdir()
            table = make_rows()
            with pa.ipc.new_file(folder / "rows.arrow", table.schema) as file:
                file.write_table(table)
        rows = read_rows(folder)
        for kind, options in kinds.items():
            if not (folder / kind).exists():
                model = make_model(rows, options)
                bs.save(model, folder / kind)
                scores = first_chances(model, rows).tolist()
                (folder / kind / "_expected.json").write_text(json.dumps(scores) + "\n")
                print(f"Saved {kind}", file=sys.stderr)
    for file, present in LISTS.items():
        listed = set(file.read_text().splitlines()) if file.exists() else set()
        file.write_text("\n".join(sorted(listed | present())) + "\n")


if __name__ == "__main__":
    main()
