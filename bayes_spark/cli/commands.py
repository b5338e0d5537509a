"""Every command: the function that it calls, how its summary is printed, and its options."""

from functools import partial

import bayes_spark as bs
from bayes_spark.cli import measures, models, outputs
from bayes_spark.cli.command import Command
from bayes_spark.options import evaluating, guards, network, scoring, versions, writing
from bayes_spark.options.exporting import Exporting
from bayes_spark.options.history import Deriving
from bayes_spark.options.reading import Reading
from bayes_spark.options.training import Training
from bayes_spark.options.updating import Updating

_INPUT = {"input": "The table: a path or URI, table:NAME or sql:QUERY."}
_MODEL = {"model": "The model's folder or URI; M@VERSION names a fixed version."}
_FOLDER = {"model": "The model's folder or URI."}
_OUTPUT = {"output": "A path or URI, or table:NAME."}
_FILE = {"output": "The file to write: a path or URI."}
_SOURCES = {
    "network": "A .bif or .toml file.",
    "model": "A saved naive, tan or network model, in place of --network.",
}

COMMANDS = {
    "train": Command(
        "Learn a model from a table.",
        models.train,
        partial(models.print_model, most=20),
        _INPUT | {"model": "The folder or URI to store the model in."},
        (Training, Deriving, versions.Saving, Reading),
    ),
    "score": Command(
        "Score a table, and write the scores to the lake.",
        lambda input, model, **options: bs.score(model, input, **options),
        outputs.print_scored,
        _INPUT | _MODEL | _OUTPUT,
        (scoring.Scoring, writing.Writing, guards.ScoreGuards, Reading),
    ),
    "update": Command(
        "Add a partition to a model, or drop one.",
        lambda model, input=None, **options: bs.show(bs.update(model, input, **options)),
        models.print_update,
        {"model": "The folder or URI of a model that was trained with --update-by."},
        (Updating, guards.Guards, Reading),
        optional=_INPUT,
    ),
    "evaluate": Command(
        "Measure a model on labelled rows.",
        lambda input, model, **options: bs.evaluate(model, input, **options).to_dict(),
        measures.print_evaluation,
        _INPUT | _MODEL,
        (evaluating.Evaluating, Reading),
    ),
    "cross-validate": Command(
        "Compare classifiers on held-out folds.",
        lambda input, **options: bs.cross_validate(input, **options).to_dict(),
        measures.print_comparison,
        _INPUT,
        (evaluating.Folding, evaluating.Judging, evaluating.Candidates, Deriving, Reading),
    ),
    "compare": Command(
        "Find the best of several models, and perhaps promote it.",
        lambda input, models, **options: bs.compare(models, input, **options).to_dict(),
        measures.print_contest,
        _INPUT | {"models": "Such as M,M@latest. One is enough beside --score-columns."},
        (evaluating.Comparing, Reading),
    ),
    "show": Command("Print a model.", lambda model: bs.show(model), models.print_model, _MODEL),
    "versions": Command(
        "List a model's versions.",
        lambda model: {"versions": bs.versions(model)},
        models.print_versions,
        _FOLDER,
    ),
    "monitor": Command(
        "List how the model did on each partition before it learned it.",
        lambda model: {"partitions": bs.monitor(model)},
        models.print_record,
        _MODEL,
    ),
    "promote": Command(
        "Make a version the current one, or give it a name.",
        lambda model, **options: {"version": bs.promote(model, **options).version, **options},
        models.print_promoted,
        {"model": "The version, as M@VERSION or M@ALIAS."},
        (versions.Promoting,),
    ),
    "prune": Command(
        "Remove old versions, and the statistics that only they need.",
        lambda model, **options: bs.prune(model, **options),
        models.print_pruned,
        _FOLDER,
        (versions.Pruning,),
    ),
    "explain": Command(
        "Show how one row got its score.",
        outputs.explain,
        outputs.print_explanation,
        _INPUT | _MODEL,
        (scoring.Explaining, Reading),
    ),
    "features": Command(
        "Write a table with the columns that a model derives from history.",
        lambda input, model, **options: bs.features(model, input, **options),
        outputs.print_features,
        _INPUT | _MODEL | _OUTPUT,
        (writing.Replacing, Reading),
    ),
    "report": Command(
        "Write a model's evidence as one HTML file.",
        outputs.report,
        outputs.print_file,
        _MODEL | _FILE,
        (evaluating.Reporting, Reading),
        {"input": "Labelled rows, to add curves and drift: a path, table:NAME or sql:QUERY."},
    ),
    "export": Command(
        "Write a model as SQL, ONNX, a scorecard, BIF or DOT.",
        outputs.export,
        outputs.print_file,
        {"model": f"{_MODEL['model']} Or a .bif or .toml network file."} | _FILE,
        (Exporting,),
    ),
    "query": Command(
        "Ask a network for a posterior.",
        outputs.query,
        outputs.print_posterior,
        {"target": "The variable to ask about, or several for their joint posterior."},
        (network.Querying,),
        optional=_SOURCES,
    ),
    "sample": Command(
        "Write simulated rows: the tutorial's table, or draws from a network.",
        lambda **options: bs.sample(**options),
        outputs.print_sampled,
        {"output": "A new path or URI, or table:NAME."},
        (network.Sampling,),
        optional=_SOURCES,
    ),
}
