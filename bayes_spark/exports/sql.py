"""One SQL query that scores a table as the model does."""

from collections.abc import Iterable, Iterator

from bayes_spark.errors import BayesError
from bayes_spark.explanations.reasons import LEAST_EVIDENCE
from bayes_spark.exports.expressions import Expr, fold, named
from bayes_spark.exports.formulas import log_joint, posterior
from bayes_spark.exports.inputs import inputs_of
from bayes_spark.exports.reasons import with_reasons
from bayes_spark.exports.row import Row
from bayes_spark.exports.sql_printer import SqlPrinter
from bayes_spark.features import schema
from bayes_spark.model.model import Model
from bayes_spark.options.exporting import Exporting

_SCORES = ("prediction", "confidence", "probabilities", "model_version")
_DERIVED = "-- The table needs the derived columns that `bayes-spark features` writes."
#: In characters. Trino's is the default of a setting, and BigQuery's are fixed.
_TRINO_QUERY, _BIGQUERY_QUERY, _BIGQUERY_VIEW = 1_000_000, 1_024_000, 256_000
_SMALLER = "train a smaller model, with --max-parents 0, --max-values, --features or --scorecard"
_UNIQUE = (
    "-- The last line fails if a column is named like a score. Then export with --keep-columns."
)


def to_sql(model: Model, options: Exporting) -> str:
    keep = options.keep_columns
    if clash := _clash(model.features if keep is None else keep, options):
        raise BayesError(
            f'The query would return the input\'s column "{clash}", and a score of that name. '
            "Leave it out by naming the columns to keep with --keep-columns."
        )
    row = Row(len(model.classes), model.columns)
    if options.reasons:
        chances, *reasons = with_reasons(model, row, options.reasons, options.positive)
    else:
        chances, reasons = posterior(model, row, log_joint(model, row)), []
    top = named("top", fold("max", chances))
    sql = SqlPrinter(model, options, [top, *reasons])
    scores = _scores(sql, chances, top)
    scores[3:3] = [
        f"{sql.format('speaking', sql.print(value), str(LEAST_EVIDENCE))} AS reasons"
        for value in reasons
    ]
    query = sql.select(scores)
    if keep is None:
        names = "".join(sql.format("unique_name", name) for name in _added(options))
        query = sql.format("unique", query, names)
    query = "\n".join(
        [
            f"-- Scores with bayes-spark model {model.version} ({model.options.classifier}).",
            "-- A code is a value's place in the model's tables, and 0 adds no evidence.",
            *[_DERIVED] * bool(model.derived),
            *_settings(options.dialect, len(sql.stages)),
            *[_UNIQUE] * (keep is None),
            query + "\n",
        ]
    )
    if options.dialect == "bigquery" and len(query) > _BIGQUERY_QUERY:
        raise BayesError(
            f"The query would have {len(query):,} characters, and BigQuery takes "
            f"{_BIGQUERY_QUERY:,}. Score with `bayes-spark score`, or {_SMALLER}."
        )
    return query


def cautions(model: Model, options: Exporting, query: str) -> Iterator[str]:
    """What may go wrong in a table like the training table. Export never sees the real one."""
    if options.keep_columns is None and (clash := _clash((c.name for c in model.columns), options)):
        yield (
            f'The training table had a column "{clash}", and so do the scores. If '
            f'"{options.table}" has it too, the query fails: leave it out by naming the '
            "columns to keep with --keep-columns."
        )
    if not options.structs and (dotted := [name for name in model.features if "." in name]):
        roots = dict.fromkeys(name.partition(".")[0] for name in dotted)
        yield (
            f'The query reads "{dotted[0]}" as one column with a dot in its name. If such names '
            f"are fields of structs, export again with --structs {','.join(roots)}."
        )
    for name, read in inputs_of(model).items():
        if read.notation.source:
            yield (
                f'Column "{name}" was text in training, and the model reads it as {read.kind}. The '
                "query casts it, and fails unless it holds plain numbers or ISO dates and times. "
                f"Then give it a view in which the column is {read.kind}."
            )
    if options.dialect == "bigquery" and len(query) > _BIGQUERY_VIEW:
        yield (
            f"The query has {len(query):,} characters, and a BigQuery view holds "
            f"{_BIGQUERY_VIEW:,}. Run it in CREATE TABLE AS or INSERT, or {_SMALLER}."
        )
    if options.dialect == "trino" and len(query) > _TRINO_QUERY:
        yield (
            f"The query has {len(query):,} characters, and Trino by default takes "
            f"{_TRINO_QUERY:,}. Raise the server's query.max-length, or {_SMALLER}."
        )


def _added(options: Exporting) -> tuple[str, ...]:
    return (*_SCORES, "reasons") if options.reasons else _SCORES


def _clash(columns: Iterable[str], options: Exporting) -> str | None:
    return next((name for name in columns if schema.fold(name) in _added(options)), None)


def _settings(dialect: str, stages: int) -> Iterator[str]:
    # Spark's analyser takes about ten rounds for each stage, and by default stops at 100.
    if dialect == "spark" and stages > 8:
        yield f"-- Run this first: SET spark.sql.analyzer.maxIterations = {20 * stages}"
    # Compiling so long an expression takes far longer than running it.
    if dialect == "postgres":
        yield "-- Run this first: SET jit = off"


def _scores(sql: SqlPrinter, chances: Expr, top: Expr) -> list[str]:
    model = sql.model
    names = sql.dialect.strings(model.class_names)
    best = sql.format("position", sql.print(chances), sql.print(top))
    prediction = sql.format("at", names, f"{best} - 1", type="text")
    if (kind := schema.exact_kind(model.labels.type)) != "string":
        prediction = sql.cast(prediction, "real" if kind in ("float", "decimal") else kind)
    pairs = (
        f"{sql.dialect.string(n)}, {sql.print(chances[c])}" for c, n in enumerate(model.class_names)
    )
    probabilities = sql.format("map", names, sql.print(chances), pairs=", ".join(pairs))
    scores = prediction, sql.print(top), probabilities, f"'{model.version}'"
    return [f"{score} AS {name}" for score, name in zip(scores, _SCORES, strict=True)]
