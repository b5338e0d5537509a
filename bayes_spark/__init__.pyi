# Written by scripts/docs from the declared options. Do not edit.
# ruff: noqa
# fmt: off
from bayes_spark.errors import BayesError as BayesError
from bayes_spark.errors import ConflictError as ConflictError
from bayes_spark.errors import GuardError as GuardError
from bayes_spark.explanations.model import Model as Model
from bayes_spark.explanations.steps import Explanation as Explanation
from bayes_spark.exports.report.page import Report as Report
from bayes_spark.metrics.evaluation import Evaluation as Evaluation
from bayes_spark.metrics.evaluation import Likelihood as Likelihood
from bayes_spark.model.model import Model as AnyModel
from bayes_spark.network.network import Network as Network
from bayes_spark.network.network import Posterior as Posterior
from bayes_spark.validation.comparison import Comparison as Comparison
from bayes_spark.validation.contest import Contest as Contest
from collections.abc import Mapping
from collections.abc import Sequence
from os import PathLike
from typing import Any
from typing import Literal

__version__: str

def compare(
    models: str | Sequence[AnyModel | str | PathLike[str]],
    data: Any,
    *,
    promote: bool | None = False,
    score_columns: str | Sequence[str] | None = None,
    threshold: Any = None,
    top: Any = None,
    label: str | None = None,
    weight: str | None = None,
    entity: str | None = None,
    priors: Any = None,
    positive: Any = None,
    partition: str | Mapping[str, Any] | None = None,
    where: str | None = None,
    related: Any = None,
    accept: Any = None,
    format: Literal['parquet', 'orc', 'json', 'csv', 'delta', 'iceberg'] | None = None,
    allow_missing: str | Sequence[str] | None = None,
    engine: Literal['auto', 'local', 'spark'] | None = 'auto',
    reader: Literal['auto', 'bytes', 'spark'] | None = 'auto',
    columns: str | Sequence[str] | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    date_order: Literal['dmy', 'mdy'] | None = None,
    null_values: Any = None,
    rejects: str | None = None,
) -> Contest:
    r"""Score several models on the same labelled rows in one pass, and say if one is the best.

    The result's `winner` is the version, or the one of `score_columns`, whose log loss is below
    every other's beyond noise, or None. With `promote`, the models are versions at one address,
    and one that wins becomes current.

    Options:
        promote: Make the winner, if there is one, the current version.
        score_columns: Columns with a rival's probability of the positive class, to compare
            with.
        threshold: Flag the rows whose probability of --positive is at least this.
        top: Flag the rows most likely to be --positive: a share such as 0.05, or a count.
        label: The column of true classes. Default: as in training.
        weight: A column of row weights, or "" for none. Default: as in training, if it is
            there.
        entity: Rows with one such id are not independent; "" for none. Default: as in training.
        priors: class=probability pairs, or uniform, to replace the base rate.
        positive: The class that areas, calibration and lift are about. Default: training's.
        partition: Read only the rows with these key=value pairs.
        where: Read only the rows that pass this Spark SQL predicate.
        related: A table to derive features from, as NAME=INPUT:KEY or NAME=INPUT:KEY:TIME.
            After training, NAME=INPUT says where it is now.
        accept: Go on past these default guards. A refusal names its own.
        format: The input's format. Default: detected.
        allow_missing: Go on if the input lacks these columns of the model, and take them as
            unknown.
        engine: local runs on threads with no JVM; auto takes it for small local files. Default:
            auto.
        reader: How Spark's tasks get the rows. With bytes, Spark fetches each file and pyarrow
            parses it; spark reads through a DataFrame. Default: auto.
        columns: Column names, for a CSV file without a header.
        header_row: Row of a CSV file's header, from 1. Default: detected.
        separator: CSV field separator: one character, or tab. Default: detected.
        encoding: CSV text encoding, such as cp1250. Default: detected.
        decimal: Decimal mark in text, which settles 1.234 and 1,234. Default: detected.
        date_order: Order of day and month in dates such as 01/02/2026. Default: detected.
        null_values: Values that mean missing, in place of ?, NA, N/A, NULL and their kin. Those
            after COLUMN= are for that column alone, as in unknown,age=-1,-9.
        rejects: Folder that receives unreadable CSV rows, which otherwise stop the run.
    """

def cross_validate(
    data: Any,
    *,
    folds: int | None = 5,
    fold_column: str | None = None,
    group_column: str | Sequence[str] | None = None,
    time_column: str | Sequence[str] | None = None,
    seed: int | None = 0,
    positive: Any = None,
    classifier: Any = None,
    smoothing: Any = None,
    smoothing_strength: Any = None,
    label: str | None = None,
    update_by: str | Sequence[str] | None = None,
    label_delay: Any = None,
    ignore: str | Sequence[str] | None = None,
    partition: str | Mapping[str, Any] | None = None,
    where: str | None = None,
    history: str | Sequence[str] | None = None,
    history_windows: Any = None,
    related: Any = None,
    accept: Any = None,
    features: str | Sequence[str] | None = None,
    protected: str | Sequence[str] | None = None,
    entity: str | None = None,
    categorical: str | Sequence[str] | None = None,
    numeric: str | Sequence[str] | None = None,
    gaussian: str | Sequence[str] | None = None,
    missing: Any = None,
    max_values: int | None = 100000,
    time_zone: Any = None,
    priors: Any = None,
    weight: str | None = None,
    weight_kind: Literal['sampling', 'count'] | None = None,
    half_life: Any = None,
    scorecard: bool | None = False,
    monotone: Any = None,
    ordered: Any = None,
    cuts: Any = None,
    bins: Literal['mdl', 'quantile'] | None = None,
    max_bins: int | None = None,
    calibrate: bool | None = False,
    root: str | None = None,
    covariance: Literal['full', 'tied', 'diagonal', 'spherical', 'tied-spherical'] | None = None,
    search: Literal['forward', 'backward'] | None = None,
    parent_weights: Literal['uniform', 'information'] | None = 'uniform',
    pseudo_counts: Any = None,
    prior_model: Any = None,
    prior_strength: float | None = None,
    use_unlabelled: bool | None = False,
    max_iterations: int | None = 100,
    text: str | Sequence[str] | None = None,
    event_model: Literal['multinomial', 'complement', 'bernoulli'] | None = 'multinomial',
    word_pairs: bool | None = False,
    sequence: str | Sequence[str] | None = None,
    hidden_states: int | None = None,
    max_parents: int | None = None,
    structure: Any = None,
    order: str | Sequence[str] | None = None,
    structure_score: Literal['bic', 'bdeu', 'k2'] | None = 'bic',
    network: Any = None,
    fixed: str | Sequence[str] | None = None,
    hidden: str | Sequence[str] | None = None,
    costs: Any = None,
    miss_cost: Any = None,
    format: Literal['parquet', 'orc', 'json', 'csv', 'delta', 'iceberg'] | None = None,
    allow_missing: str | Sequence[str] | None = None,
    engine: Literal['auto', 'local', 'spark'] | None = 'auto',
    reader: Literal['auto', 'bytes', 'spark'] | None = 'auto',
    columns: str | Sequence[str] | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    date_order: Literal['dmy', 'mdy'] | None = None,
    null_values: Any = None,
    rejects: str | None = None,
) -> Comparison:
    r"""Train and judge on held-out folds. The options are those of `bayes-spark cross-validate`.

    `classifier`, `smoothing` and `smoothing_strength` may be lists; every combination is tried.

    Options:
        folds: How many folds. Default: 5.
        fold_column: Each value of this column is a fold.
        group_column: Keep rows that agree in these columns, such as a customer's, in one fold.
        time_column: Go forward in time by these columns: each fold is judged after training on
            its past.
        seed: Another number draws other folds. Default: 0.
        positive: The class that areas, calibration and lift are about. Default: training's.
        classifier: The kinds of model to compare, as a list.
        smoothing: The kinds of smoothing to compare, as a list.
        smoothing_strength: The pseudo-counts to compare, as a list.
        label: The column to predict.
        update_by: Keep statistics for each value of these columns, so that the model can be
            updated.
        label_delay: How long a label takes to be final, such as 30d, or 0 for at once. Younger
            rows wait.
        ignore: Columns to leave out.
        partition: Read only the rows with these key=value pairs.
        where: Read only the rows that pass this Spark SQL predicate.
        history: Derive features from the earlier rows that have the same value in each such
            column.
        history_windows: How far back derived features look, such as 1h,7d,90d. Default: chosen
            from the data.
        related: A table to derive features from, as NAME=INPUT:KEY or NAME=INPUT:KEY:TIME.
            After training, NAME=INPUT says where it is now.
        accept: Go on past these default guards. A refusal names its own.
        features: Columns to learn from. Default: every usable one but the partition columns.
        protected: Columns that are never features, such as sex,age. `evaluate` compares their
            groups.
        entity: The id of whom a row is about, or "" for none. Default: found in snapshots.
        categorical: Columns whose values are categories.
        numeric: Columns to cut into bins.
        gaussian: Columns to model as normal within each class.
        missing: What a missing value means: marginalize, value or em; also as column=policy.
        max_values: The most values kept for a column. Default: 100000.
        time_zone: The zone of hours and weekdays, such as Europe/Berlin. Default: the column's
            own, else Spark's session's, else UTC.
        priors: class=probability pairs, or uniform, to replace the base rate.
        weight: A column that says how many rows each row stands for.
        weight_kind: A count is so many observations, and a sampling weight one. Default:
            inferred.
        half_life: The age at which a row counts half, such as 90d, or never. Default: drift is
            learned.
        scorecard: A short additive model, with coarse bins and whole points.
        monotone: column=increasing or decreasing: the one way that the positive class may move
            with it.
        ordered: A category's order, such as grade=A:B:C, so that it may be monotone.
        cuts: Your own bins for a column, such as fico=600:660:720.
        bins: How numbers are cut into bins. Default: the classifier's choice, usually mdl.
        max_bins: The most bins for a column. Default: 32 for mdl, 10 for quantile, 6 in a
            scorecard.
        calibrate: Weigh each column's evidence on held-out rows. auto needs no such step.
        root: The root of TAN's tree. Default: the first feature.
        covariance: The form for Gaussian columns. Default: full, but diagonal in naive Bayes.
        search: Start from no columns or from all. Default: forward, but backward for semi-
            naive.
        parent_weights: How aode weighs its parents: alike, or by what each says of the label.
            Default: uniform.
        pseudo_counts: A TOML file of counts to add, by column, class and value.
        prior_model: A model whose beliefs are added to the counts.
        prior_strength: How many rows --prior-model is worth. Default: as many as it had.
        use_unlabelled: Also learn from rows that have no label, by EM.
        max_iterations: The most passes that EM may take. Default: 100.
        text: Columns to read as words: strings, arrays of tokens or MLlib count vectors.
        event_model: How the words of a text are modelled. Default: multinomial.
        word_pairs: Also count each pair of adjacent words in a text.
        sequence: Columns whose order matters: arrays of symbols, or strings of characters.
        hidden_states: States of each class's hidden Markov model. Default: a Markov chain.
        max_parents: The most parents of a column, beside the label. Default: 4 in a network.
        structure: Arcs to require (a->b) or forbid (a!->b, *!->b).
        order: Learn a network in which each column's parents come before it in this list.
        structure_score: How a network's candidate parents are judged. Default: bic.
        network: A .bif or .toml file that gives a network's structure.
        fixed: Variables that keep their tables. Default: those with one, unless all have one.
        hidden: Variables of the given network that have no column.
        costs: A TOML file with each action's cost under each true class.
        miss_cost: class=cost or class=column: what missing that class costs. Other errors cost
            1.
        format: The input's format. Default: detected.
        allow_missing: Go on if the input lacks these columns of the model, and take them as
            unknown.
        engine: local runs on threads with no JVM; auto takes it for small local files. Default:
            auto.
        reader: How Spark's tasks get the rows. With bytes, Spark fetches each file and pyarrow
            parses it; spark reads through a DataFrame. Default: auto.
        columns: Column names, for a CSV file without a header.
        header_row: Row of a CSV file's header, from 1. Default: detected.
        separator: CSV field separator: one character, or tab. Default: detected.
        encoding: CSV text encoding, such as cp1250. Default: detected.
        decimal: Decimal mark in text, which settles 1.234 and 1,234. Default: detected.
        date_order: Order of day and month in dates such as 01/02/2026. Default: detected.
        null_values: Values that mean missing, in place of ?, NA, N/A, NULL and their kin. Those
            after COLUMN= are for that column alone, as in unknown,age=-1,-9.
        rejects: Folder that receives unreadable CSV rows, which otherwise stop the run.
    """

def evaluate(
    model: AnyModel | str | PathLike[str],
    data: Any,
    *,
    by: str | Sequence[str] | None = None,
    favourable: Any = None,
    threshold: Any = None,
    top: Any = None,
    label: str | None = None,
    weight: str | None = None,
    entity: str | None = None,
    priors: Any = None,
    positive: Any = None,
    partition: str | Mapping[str, Any] | None = None,
    where: str | None = None,
    related: Any = None,
    accept: Any = None,
    costs: Any = None,
    miss_cost: Any = None,
    format: Literal['parquet', 'orc', 'json', 'csv', 'delta', 'iceberg'] | None = None,
    allow_missing: str | Sequence[str] | None = None,
    engine: Literal['auto', 'local', 'spark'] | None = 'auto',
    reader: Literal['auto', 'bytes', 'spark'] | None = 'auto',
    columns: str | Sequence[str] | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    date_order: Literal['dmy', 'mdy'] | None = None,
    null_values: Any = None,
    rejects: str | None = None,
) -> Any:
    r"""Measure a model on labelled rows, in one pass. The options are those of the command.

    The result is an `Evaluation`, with `accuracy`, `log_loss`, `auc` and more. For a model that
    has no label it is a `Likelihood`, with `log_likelihood`. For an input that has none, a
    `threshold` or `top` with groups gives a `Fairness`, with each group's `impact`.

    Options:
        by: Also measure each value of these columns apart.
        favourable: The class that people hope for, in adverse impact. Default: not the positive
            one.
        threshold: Flag the rows whose probability of --positive is at least this.
        top: Flag the rows most likely to be --positive: a share such as 0.05, or a count.
        label: The column of true classes. Default: as in training.
        weight: A column of row weights, or "" for none. Default: as in training, if it is
            there.
        entity: Rows with one such id are not independent; "" for none. Default: as in training.
        priors: class=probability pairs, or uniform, to replace the base rate.
        positive: The class that areas, calibration and lift are about. Default: training's.
        partition: Read only the rows with these key=value pairs.
        where: Read only the rows that pass this Spark SQL predicate.
        related: A table to derive features from, as NAME=INPUT:KEY or NAME=INPUT:KEY:TIME.
            After training, NAME=INPUT says where it is now.
        accept: Go on past these default guards. A refusal names its own.
        costs: A TOML file with each action's cost under each true class.
        miss_cost: class=cost or class=column: what missing that class costs. Other errors cost
            1.
        format: The input's format. Default: detected.
        allow_missing: Go on if the input lacks these columns of the model, and take them as
            unknown.
        engine: local runs on threads with no JVM; auto takes it for small local files. Default:
            auto.
        reader: How Spark's tasks get the rows. With bytes, Spark fetches each file and pyarrow
            parses it; spark reads through a DataFrame. Default: auto.
        columns: Column names, for a CSV file without a header.
        header_row: Row of a CSV file's header, from 1. Default: detected.
        separator: CSV field separator: one character, or tab. Default: detected.
        encoding: CSV text encoding, such as cp1250. Default: detected.
        decimal: Decimal mark in text, which settles 1.234 and 1,234. Default: detected.
        date_order: Order of day and month in dates such as 01/02/2026. Default: detected.
        null_values: Values that mean missing, in place of ?, NA, N/A, NULL and their kin. Those
            after COLUMN= are for that column alone, as in unknown,age=-1,-9.
        rejects: Folder that receives unreadable CSV rows, which otherwise stop the run.
    """

def explain(
    model: AnyModel | str | PathLike[str],
    data: Any,
    *,
    positive: Any = None,
    priors: Any = None,
    partition: str | Mapping[str, Any] | None = None,
    where: str | None = None,
    related: Any = None,
    format: Literal['parquet', 'orc', 'json', 'csv', 'delta', 'iceberg'] | None = None,
    allow_missing: str | Sequence[str] | None = None,
    engine: Literal['auto', 'local', 'spark'] | None = 'auto',
    reader: Literal['auto', 'bytes', 'spark'] | None = 'auto',
    columns: str | Sequence[str] | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    date_order: Literal['dmy', 'mdy'] | None = None,
    null_values: Any = None,
    rejects: str | None = None,
) -> Explanation:
    r"""The waterfall from prior to posterior, for the one row that `where` or `partition` leaves.

    `data` may also be a row of a pandas.DataFrame, or a dict of one row's values, in which a
    column left out is missing.

    Options:
        positive: The class to flag or give evidence for. Default: the model's positive class;
            for evidence alone, the decision under costs, training's --positive, or the
            prediction.
        priors: class=probability pairs, or uniform, to replace the base rate.
        partition: Read only the rows with these key=value pairs.
        where: Read only the rows that pass this Spark SQL predicate.
        related: A table to derive features from, as NAME=INPUT:KEY or NAME=INPUT:KEY:TIME.
            After training, NAME=INPUT says where it is now.
        format: The input's format. Default: detected.
        allow_missing: Go on if the input lacks these columns of the model, and take them as
            unknown.
        engine: local runs on threads with no JVM; auto takes it for small local files. Default:
            auto.
        reader: How Spark's tasks get the rows. With bytes, Spark fetches each file and pyarrow
            parses it; spark reads through a DataFrame. Default: auto.
        columns: Column names, for a CSV file without a header.
        header_row: Row of a CSV file's header, from 1. Default: detected.
        separator: CSV field separator: one character, or tab. Default: detected.
        encoding: CSV text encoding, such as cp1250. Default: detected.
        decimal: Decimal mark in text, which settles 1.234 and 1,234. Default: detected.
        date_order: Order of day and month in dates such as 01/02/2026. Default: detected.
        null_values: Values that mean missing, in place of ?, NA, N/A, NULL and their kin. Those
            after COLUMN= are for that column alone, as in unknown,age=-1,-9.
        rejects: Folder that receives unreadable CSV rows, which otherwise stop the run.
    """

def export(
    model: Network | AnyModel | str | PathLike[str] | Mapping[str, Any],
    *,
    output: str | PathLike[str] | None = None,
    to: Literal['sql', 'onnx', 'scorecard', 'bif', 'dot'] | None = None,
    dialect: Literal['spark', 'duckdb', 'postgres', 'snowflake', 'bigquery', 'trino'] | None = 'spark',
    table: str | None = 'input',
    keep_columns: str | Sequence[str] | None = None,
    structs: str | Sequence[str] | None = None,
    reasons: int | None = None,
    positive: Any = None,
    base_points: float | None = 600.0,
    base_odds: float | None = 50.0,
    double_odds: float | None = 20.0,
    priors: Any = None,
    accept: Any = None,
) -> Any:
    r"""The model as ONNX bytes, or as the text of another format; also written to any `output`.

    It may be a network, or a network file. What the format cannot hold exactly is refused, with
    the reason.

    Options:
        to: The format. Default: the ending of the output's name.
        dialect: The engine that will run the SQL. Default: spark.
        table: The table or view that the SQL reads, such as db.customers. Default: input.
        keep_columns: Input columns that the SQL returns beside the scores. Default: all.
        structs: Columns that are structs, so that the SQL reads address.city as a field of
            address.
        reasons: Give each row of the SQL the N columns that most favour its class.
        positive: The class that loses a scorecard's points, by default the model's positive
            class; or that reasons are for, by default training's --positive or the prediction.
        base_points: A scorecard's score at --base-odds. Default: 600.0.
        base_odds: The odds against the positive class that score --base-points. Default: 50.0.
        double_odds: The points that a scorecard adds when those odds double. Default: 20.0.
        priors: class=probability pairs, or uniform, to replace the base rate.
        accept: Go on past these default guards. A refusal names its own.
    """

def features(
    model: AnyModel | str | PathLike[str],
    data: Any,
    *,
    output: str | PathLike[str] | None = None,
    partition: str | Mapping[str, Any] | None = None,
    where: str | None = None,
    related: Any = None,
    overwrite: bool | None = False,
    output_format: Literal['parquet', 'orc', 'csv', 'delta', 'iceberg'] | None = None,
    format: Literal['parquet', 'orc', 'json', 'csv', 'delta', 'iceberg'] | None = None,
    allow_missing: str | Sequence[str] | None = None,
    engine: Literal['auto', 'local', 'spark'] | None = 'auto',
    reader: Literal['auto', 'bytes', 'spark'] | None = 'auto',
    columns: str | Sequence[str] | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    date_order: Literal['dmy', 'mdy'] | None = None,
    null_values: Any = None,
    rejects: str | None = None,
) -> Any:
    r"""The rows of `data`, with the columns that the model derives from history added.

    They are written to `output`, or returned, as `score` does with scores.

    Options:
        partition: Read only the rows with these key=value pairs.
        where: Read only the rows that pass this Spark SQL predicate.
        related: A table to derive features from, as NAME=INPUT:KEY or NAME=INPUT:KEY:TIME.
            After training, NAME=INPUT says where it is now.
        overwrite: Replace the output's rows: those of --partition if given, else all of them.
        output_format: The output's format. Default: that of an existing output; for a new one,
            csv or orc if its name ends so, else parquet.
        format: The input's format. Default: detected.
        allow_missing: Go on if the input lacks these columns of the model, and take them as
            unknown.
        engine: local runs on threads with no JVM; auto takes it for small local files. Default:
            auto.
        reader: How Spark's tasks get the rows. With bytes, Spark fetches each file and pyarrow
            parses it; spark reads through a DataFrame. Default: auto.
        columns: Column names, for a CSV file without a header.
        header_row: Row of a CSV file's header, from 1. Default: detected.
        separator: CSV field separator: one character, or tab. Default: detected.
        encoding: CSV text encoding, such as cp1250. Default: detected.
        decimal: Decimal mark in text, which settles 1.234 and 1,234. Default: detected.
        date_order: Order of day and month in dates such as 01/02/2026. Default: detected.
        null_values: Values that mean missing, in place of ?, NA, N/A, NULL and their kin. Those
            after COLUMN= are for that column alone, as in unknown,age=-1,-9.
        rejects: Folder that receives unreadable CSV rows, which otherwise stop the run.
    """

def load(
    uri: str | PathLike[str],
) -> Model:
    r"""The current version at `uri`, or the one that `uri@VERSION` or `uri@ALIAS` names.
    """

def monitor(
    model: AnyModel | str | PathLike[str],
) -> list[dict[str, Any]]:
    r"""For each partition, how the model did on it before it learned it. Reads no data.
    """

def promote(
    model: str | PathLike[str],
    *,
    alias: str | None = None,
    remove_alias: str | None = None,
) -> Model:
    r"""Make `M@VERSION` the current version or, given an `alias`, name it instead.

    Options:
        alias: Give the version this name, for M@NAME, in place of making it current.
        remove_alias: Take this name away, and change nothing else.
    """

def prune(
    model: str | PathLike[str],
    *,
    keep: int | None = None,
    dry_run: bool | None = False,
) -> dict[str, Any]:
    r"""Remove all but the `keep` newest versions, the current one and those with an alias.

    Statistics that no kept version needs go too. Returns what was `kept` and `removed`.

    Options:
        keep: How many versions to keep, the newest. Required.
        dry_run: Say what would be removed, and remove nothing.
    """

def query(
    network: Network | AnyModel | str | PathLike[str] | Mapping[str, Any] | None = None,
    target: str | Sequence[str] = (),
    *,
    model: Network | AnyModel | str | PathLike[str] | Mapping[str, Any] | None = None,
    given: str | Mapping[str, Any] | None = None,
    samples: int | None = None,
    sampler: Literal['likelihood-weighting', 'rejection'] | None = 'likelihood-weighting',
    seed: int | None = 0,
) -> Posterior:
    r"""The posterior of `target`, or the joint posterior of several, in a network or a model.

    The options are those of `bayes-spark query`. A given value is read as `score` reads it.

    Options:
        given: The evidence, as variable=state.
        samples: Estimate the answer from this many samples. Default: exact.
        sampler: How samples take the evidence into account. Default: likelihood-weighting.
        seed: The same seed gives the same samples. Default: 0.
    """

def report(
    model: AnyModel | str | PathLike[str],
    data: Any = None,
    *,
    output: str | PathLike[str] | None = None,
    incumbent: Any = None,
    card: Any = None,
    score_columns: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    favourable: Any = None,
    threshold: Any = None,
    top: Any = None,
    label: str | None = None,
    weight: str | None = None,
    entity: str | None = None,
    priors: Any = None,
    positive: Any = None,
    partition: str | Mapping[str, Any] | None = None,
    where: str | None = None,
    related: Any = None,
    accept: Any = None,
    costs: Any = None,
    miss_cost: Any = None,
    format: Literal['parquet', 'orc', 'json', 'csv', 'delta', 'iceberg'] | None = None,
    allow_missing: str | Sequence[str] | None = None,
    engine: Literal['auto', 'local', 'spark'] | None = 'auto',
    reader: Literal['auto', 'bytes', 'spark'] | None = 'auto',
    columns: str | Sequence[str] | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    date_order: Literal['dmy', 'mdy'] | None = None,
    null_values: Any = None,
    rejects: str | None = None,
) -> Report:
    r"""The model as one HTML page, which is also written to `output` if that is given.

    With labelled `data` the page adds performance and drift; the options are those of `evaluate`.
    `score_columns` or `incumbent` adds a comparison to the model card, and `card` your own text.

    Options:
        incumbent: A model to compare this one with.
        card: Your own text for the model card, such as purpose=...,owner=...
        score_columns: Columns with a rival's probability of the positive class, to compare
            with.
        by: Also measure each value of these columns apart.
        favourable: The class that people hope for, in adverse impact. Default: not the positive
            one.
        threshold: Flag the rows whose probability of --positive is at least this.
        top: Flag the rows most likely to be --positive: a share such as 0.05, or a count.
        label: The column of true classes. Default: as in training.
        weight: A column of row weights, or "" for none. Default: as in training, if it is
            there.
        entity: Rows with one such id are not independent; "" for none. Default: as in training.
        priors: class=probability pairs, or uniform, to replace the base rate.
        positive: The class that areas, calibration and lift are about. Default: training's.
        partition: Read only the rows with these key=value pairs.
        where: Read only the rows that pass this Spark SQL predicate.
        related: A table to derive features from, as NAME=INPUT:KEY or NAME=INPUT:KEY:TIME.
            After training, NAME=INPUT says where it is now.
        accept: Go on past these default guards. A refusal names its own.
        costs: A TOML file with each action's cost under each true class.
        miss_cost: class=cost or class=column: what missing that class costs. Other errors cost
            1.
        format: The input's format. Default: detected.
        allow_missing: Go on if the input lacks these columns of the model, and take them as
            unknown.
        engine: local runs on threads with no JVM; auto takes it for small local files. Default:
            auto.
        reader: How Spark's tasks get the rows. With bytes, Spark fetches each file and pyarrow
            parses it; spark reads through a DataFrame. Default: auto.
        columns: Column names, for a CSV file without a header.
        header_row: Row of a CSV file's header, from 1. Default: detected.
        separator: CSV field separator: one character, or tab. Default: detected.
        encoding: CSV text encoding, such as cp1250. Default: detected.
        decimal: Decimal mark in text, which settles 1.234 and 1,234. Default: detected.
        date_order: Order of day and month in dates such as 01/02/2026. Default: detected.
        null_values: Values that mean missing, in place of ?, NA, N/A, NULL and their kin. Those
            after COLUMN= are for that column alone, as in unknown,age=-1,-9.
        rejects: Folder that receives unreadable CSV rows, which otherwise stop the run.
    """

def sample(
    network: Network | AnyModel | str | PathLike[str] | Mapping[str, Any] | None = None,
    *,
    model: Network | AnyModel | str | PathLike[str] | Mapping[str, Any] | None = None,
    output: str | PathLike[str] | None = None,
    example: Literal['payments'] | None = None,
    days: int | None = 73,
    rows: int | None = 1000,
    seed: int | None = 0,
    tasks: int | None = None,
    output_format: Literal['parquet', 'orc', 'csv', 'delta', 'iceberg'] | None = None,
) -> Any:
    r"""Simulate rows. The options are those of `bayes-spark sample`.

    With `output`, they are written to that new place and the run's summary is returned.
    Otherwise the same rows are made in process, and returned as a pyarrow.Table.

    Options:
        example: Write the tutorial's table to a local folder, in place of a network's rows.
        days: How many days --example has run for. Default: 73.
        rows: How many rows to draw. Default: 1000.
        seed: The same seed gives the same rows. Default: 0.
        tasks: How many tasks share the rows, each writing a file. Default: by size.
        output_format: The output's format. Default: that of an existing output; for a new one,
            csv or orc if its name ends so, else parquet.
    """

def save(
    model: AnyModel,
    uri: str | PathLike[str],
    *,
    statistics: bool = True,
) -> None:
    r"""Store the model at `uri` as a new version, and make it current.

    Without `statistics` it is a copy for scoring elsewhere: it has the same version and scores,
    holds nothing of any one partition, and cannot be updated.
    """

def score(
    model: Network | AnyModel | str | PathLike[str] | Mapping[str, Any],
    data: Any,
    *,
    output: str | PathLike[str] | None = None,
    keep_columns: str | Sequence[str] | None = None,
    reasons: int | None = None,
    interval: Any = None,
    reason_codes: Any = None,
    points: bool | None = False,
    density: bool | None = False,
    target: str | None = None,
    threshold: Any = None,
    top: Any = None,
    positive: Any = None,
    priors: Any = None,
    partition: str | Mapping[str, Any] | None = None,
    where: str | None = None,
    related: Any = None,
    max_score_drift: float | None = None,
    max_unseen: float | None = None,
    max_drift: float | None = None,
    min_rows: int | None = None,
    max_missing: float | None = None,
    baseline: Any = None,
    accept: Any = None,
    costs: Any = None,
    miss_cost: Any = None,
    same_version: bool | None = False,
    overwrite: bool | None = False,
    output_format: Literal['parquet', 'orc', 'csv', 'delta', 'iceberg'] | None = None,
    format: Literal['parquet', 'orc', 'json', 'csv', 'delta', 'iceberg'] | None = None,
    allow_missing: str | Sequence[str] | None = None,
    engine: Literal['auto', 'local', 'spark'] | None = 'auto',
    reader: Literal['auto', 'bytes', 'spark'] | None = 'auto',
    columns: str | Sequence[str] | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    date_order: Literal['dmy', 'mdy'] | None = None,
    null_values: Any = None,
    rejects: str | None = None,
) -> Any:
    r"""Score each row of `data`. The options are those of `bayes-spark score`.

    With `output`, the scores are written there safely and the run's summary is returned.
    Otherwise they are returned: as a lazy DataFrame, with no guards, where Spark reads the data;
    as the same kind of frame for pandas or Polars; and else as a pyarrow.Table.

    Options:
        keep_columns: Input columns to copy to the output. Default: all. Partition columns
            always stay.
        reasons: Give each row the N columns that most favour its class.
        interval: Add a credible interval of this level, such as 0.9, for the probability of the
            positive class, or with more classes of the prediction.
        reason_codes: A TOML file that groups columns under a code and a text, for reasons.
        points: Add the whole points of a model that was trained with --scorecard.
        density: Add log P(row), which is low for an anomaly.
        target: Score this variable of a network, and not the label. --model may be a .bif file.
        threshold: Flag the rows whose probability of --positive is at least this.
        top: Flag the rows most likely to be --positive: a share such as 0.05, or a count.
        positive: The class to flag or give evidence for. Default: the model's positive class;
            for evidence alone, the decision under costs, training's --positive, or the
            prediction.
        priors: class=probability pairs, or uniform, to replace the base rate.
        partition: Read only the rows with these key=value pairs.
        where: Read only the rows that pass this Spark SQL predicate.
        related: A table to derive features from, as NAME=INPUT:KEY or NAME=INPUT:KEY:TIME.
            After training, NAME=INPUT says where it is now.
        max_score_drift: Stop if the population stability index of the scores is above this.
        max_unseen: Stop if a column's share of unseen values is above this.
        max_drift: Stop if a column's population stability index is above this.
        min_rows: Stop if there are fewer rows than this.
        max_missing: Stop if a column's share of missing values has risen by more than this.
        baseline: Measure drift against this fixed version, as M@VERSION. Default: the model
            itself.
        accept: Go on past these default guards. A refusal names its own.
        costs: A TOML file with each action's cost under each true class.
        miss_cost: class=cost or class=column: what missing that class costs. Other errors cost
            1.
        same_version: If these rows have scores already, use the model version that gave them.
        overwrite: Replace the output's rows: those of --partition if given, else all of them.
        output_format: The output's format. Default: that of an existing output; for a new one,
            csv or orc if its name ends so, else parquet.
        format: The input's format. Default: detected.
        allow_missing: Go on if the input lacks these columns of the model, and take them as
            unknown.
        engine: local runs on threads with no JVM; auto takes it for small local files. Default:
            auto.
        reader: How Spark's tasks get the rows. With bytes, Spark fetches each file and pyarrow
            parses it; spark reads through a DataFrame. Default: auto.
        columns: Column names, for a CSV file without a header.
        header_row: Row of a CSV file's header, from 1. Default: detected.
        separator: CSV field separator: one character, or tab. Default: detected.
        encoding: CSV text encoding, such as cp1250. Default: detected.
        decimal: Decimal mark in text, which settles 1.234 and 1,234. Default: detected.
        date_order: Order of day and month in dates such as 01/02/2026. Default: detected.
        null_values: Values that mean missing, in place of ?, NA, N/A, NULL and their kin. Those
            after COLUMN= are for that column alone, as in unknown,age=-1,-9.
        rejects: Folder that receives unreadable CSV rows, which otherwise stop the run.
    """

def show(
    model: AnyModel | str | PathLike[str],
) -> dict[str, Any]:
    r"""The model's classes, columns, arcs and origin, in plain values.
    """

def train(
    data: Any,
    *,
    model: str | PathLike[str] | None = None,
    label: str | None = None,
    time_column: str | None = None,
    update_by: str | Sequence[str] | None = None,
    label_delay: Any = None,
    ignore: str | Sequence[str] | None = None,
    partition: str | Mapping[str, Any] | None = None,
    where: str | None = None,
    history: str | Sequence[str] | None = None,
    history_windows: Any = None,
    related: Any = None,
    accept: Any = None,
    features: str | Sequence[str] | None = None,
    protected: str | Sequence[str] | None = None,
    entity: str | None = None,
    categorical: str | Sequence[str] | None = None,
    numeric: str | Sequence[str] | None = None,
    gaussian: str | Sequence[str] | None = None,
    missing: Any = None,
    max_values: int | None = 100000,
    time_zone: Any = None,
    positive: Any = None,
    priors: Any = None,
    weight: str | None = None,
    weight_kind: Literal['sampling', 'count'] | None = None,
    half_life: Any = None,
    scorecard: bool | None = False,
    monotone: Any = None,
    ordered: Any = None,
    cuts: Any = None,
    bins: Literal['mdl', 'quantile'] | None = None,
    max_bins: int | None = None,
    classifier: str | None = 'auto',
    calibrate: bool | None = False,
    smoothing: Literal['hierarchical', 'laplace', 'm-estimate', 'constant', 'constant-prior', 'none'] | None = 'hierarchical',
    smoothing_strength: float | None = None,
    root: str | None = None,
    covariance: Literal['full', 'tied', 'diagonal', 'spherical', 'tied-spherical'] | None = None,
    search: Literal['forward', 'backward'] | None = None,
    parent_weights: Literal['uniform', 'information'] | None = 'uniform',
    pseudo_counts: Any = None,
    prior_model: Any = None,
    prior_strength: float | None = None,
    use_unlabelled: bool | None = False,
    max_iterations: int | None = 100,
    text: str | Sequence[str] | None = None,
    event_model: Literal['multinomial', 'complement', 'bernoulli'] | None = 'multinomial',
    word_pairs: bool | None = False,
    sequence: str | Sequence[str] | None = None,
    hidden_states: int | None = None,
    max_parents: int | None = None,
    structure: Any = None,
    order: str | Sequence[str] | None = None,
    structure_score: Literal['bic', 'bdeu', 'k2'] | None = 'bic',
    network: Any = None,
    fixed: str | Sequence[str] | None = None,
    hidden: str | Sequence[str] | None = None,
    no_promote: bool | None = False,
    format: Literal['parquet', 'orc', 'json', 'csv', 'delta', 'iceberg'] | None = None,
    allow_missing: str | Sequence[str] | None = None,
    engine: Literal['auto', 'local', 'spark'] | None = 'auto',
    reader: Literal['auto', 'bytes', 'spark'] | None = 'auto',
    columns: str | Sequence[str] | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    date_order: Literal['dmy', 'mdy'] | None = None,
    null_values: Any = None,
    rejects: str | None = None,
) -> Model:
    r"""Learn a model from a raw table, and store it at `model` if that is given.

    `data` is a Spark DataFrame, a path, `table:NAME` or `sql:QUERY`; a table of pyarrow, pandas,
    Polars or DuckDB is learned in process. The options are those of `bayes-spark train`.

    Options:
        label: The column to predict.
        time_column: The column that says when a row happened. Default: a date in --update-by.
        update_by: Keep statistics for each value of these columns, so that the model can be
            updated.
        label_delay: How long a label takes to be final, such as 30d, or 0 for at once. Younger
            rows wait.
        ignore: Columns to leave out.
        partition: Read only the rows with these key=value pairs.
        where: Read only the rows that pass this Spark SQL predicate.
        history: Derive features from the earlier rows that have the same value in each such
            column.
        history_windows: How far back derived features look, such as 1h,7d,90d. Default: chosen
            from the data.
        related: A table to derive features from, as NAME=INPUT:KEY or NAME=INPUT:KEY:TIME.
            After training, NAME=INPUT says where it is now.
        accept: Go on past these default guards. A refusal names its own.
        features: Columns to learn from. Default: every usable one but the partition columns.
        protected: Columns that are never features, such as sex,age. `evaluate` compares their
            groups.
        entity: The id of whom a row is about, or "" for none. Default: found in snapshots.
        categorical: Columns whose values are categories.
        numeric: Columns to cut into bins.
        gaussian: Columns to model as normal within each class.
        missing: What a missing value means: marginalize, value or em; also as column=policy.
        max_values: The most values kept for a column. Default: 100000.
        time_zone: The zone of hours and weekdays, such as Europe/Berlin. Default: the column's
            own, else Spark's session's, else UTC.
        positive: The class to flag, which the model keeps. Default, of two: true, the greater
            number, or the rarer name.
        priors: class=probability pairs, or uniform, to replace the base rate.
        weight: A column that says how many rows each row stands for.
        weight_kind: A count is so many observations, and a sampling weight one. Default:
            inferred.
        half_life: The age at which a row counts half, such as 90d, or never. Default: drift is
            learned.
        scorecard: A short additive model, with coarse bins and whole points.
        monotone: column=increasing or decreasing: the one way that the positive class may move
            with it.
        ordered: A category's order, such as grade=A:B:C, so that it may be monotone.
        cuts: Your own bins for a column, such as fico=600:660:720.
        bins: How numbers are cut into bins. Default: the classifier's choice, usually mdl.
        max_bins: The most bins for a column. Default: 32 for mdl, 10 for quantile, 6 in a
            scorecard.
        classifier: The kind of model. Default: auto.
        calibrate: Weigh each column's evidence on held-out rows. auto needs no such step.
        smoothing: How small counts become probabilities. Default: hierarchical.
        smoothing_strength: The pseudo-count. Default: learned for hierarchical, 0.5 for
            constant, else 1.
        root: The root of TAN's tree. Default: the first feature.
        covariance: The form for Gaussian columns. Default: full, but diagonal in naive Bayes.
        search: Start from no columns or from all. Default: forward, but backward for semi-
            naive.
        parent_weights: How aode weighs its parents: alike, or by what each says of the label.
            Default: uniform.
        pseudo_counts: A TOML file of counts to add, by column, class and value.
        prior_model: A model whose beliefs are added to the counts.
        prior_strength: How many rows --prior-model is worth. Default: as many as it had.
        use_unlabelled: Also learn from rows that have no label, by EM.
        max_iterations: The most passes that EM may take. Default: 100.
        text: Columns to read as words: strings, arrays of tokens or MLlib count vectors.
        event_model: How the words of a text are modelled. Default: multinomial.
        word_pairs: Also count each pair of adjacent words in a text.
        sequence: Columns whose order matters: arrays of symbols, or strings of characters.
        hidden_states: States of each class's hidden Markov model. Default: a Markov chain.
        max_parents: The most parents of a column, beside the label. Default: 4 in a network.
        structure: Arcs to require (a->b) or forbid (a!->b, *!->b).
        order: Learn a network in which each column's parents come before it in this list.
        structure_score: How a network's candidate parents are judged. Default: bic.
        network: A .bif or .toml file that gives a network's structure.
        fixed: Variables that keep their tables. Default: those with one, unless all have one.
        hidden: Variables of the given network that have no column.
        no_promote: Store the new version, and leave the current one current.
        format: The input's format. Default: detected.
        allow_missing: Go on if the input lacks these columns of the model, and take them as
            unknown.
        engine: local runs on threads with no JVM; auto takes it for small local files. Default:
            auto.
        reader: How Spark's tasks get the rows. With bytes, Spark fetches each file and pyarrow
            parses it; spark reads through a DataFrame. Default: auto.
        columns: Column names, for a CSV file without a header.
        header_row: Row of a CSV file's header, from 1. Default: detected.
        separator: CSV field separator: one character, or tab. Default: detected.
        encoding: CSV text encoding, such as cp1250. Default: detected.
        decimal: Decimal mark in text, which settles 1.234 and 1,234. Default: detected.
        date_order: Order of day and month in dates such as 01/02/2026. Default: detected.
        null_values: Values that mean missing, in place of ?, NA, N/A, NULL and their kin. Those
            after COLUMN= are for that column alone, as in unknown,age=-1,-9.
        rejects: Folder that receives unreadable CSV rows, which otherwise stop the run.
    """

def update(
    model: AnyModel | str | PathLike[str],
    data: Any = None,
    *,
    window: int | None = None,
    drop: str | Mapping[str, Any] | None = None,
    forget: Any = None,
    max_loss_ratio: float | None = None,
    partition: str | Mapping[str, Any] | None = None,
    where: str | None = None,
    related: Any = None,
    accept: Any = None,
    max_unseen: float | None = None,
    max_drift: float | None = None,
    min_rows: int | None = None,
    max_missing: float | None = None,
    baseline: Any = None,
    no_promote: bool | None = False,
    format: Literal['parquet', 'orc', 'json', 'csv', 'delta', 'iceberg'] | None = None,
    allow_missing: str | Sequence[str] | None = None,
    engine: Literal['auto', 'local', 'spark'] | None = 'auto',
    reader: Literal['auto', 'bytes', 'spark'] | None = 'auto',
    columns: str | Sequence[str] | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    date_order: Literal['dmy', 'mdy'] | None = None,
    null_values: Any = None,
    rejects: str | None = None,
) -> Model:
    r"""The model with the partitions in `data` added or replaced, reading those rows alone.

    Each partition is scored before it is learned. Given an address, the result is also stored
    there as the current version. The window, the CSV options and training's filter are repeated
    unless you give others or `forget` them. `data` may be left out to only `drop` a partition,
    narrow the `window` or `forget`. Under a label delay, only ripe rows are learned. The run's
    report is in `trained_on`.

    Options:
        window: Keep only this many partitions, the latest. Default: as last given.
        drop: Remove the partition with these key=value pairs.
        forget: Stop repeating these options: window, where, or a CSV option.
        max_loss_ratio: Stop if the log loss on a new partition is above this many times the
            recent level.
        partition: Read only the rows with these key=value pairs.
        where: Read only the rows that pass this Spark SQL predicate.
        related: A table to derive features from, as NAME=INPUT:KEY or NAME=INPUT:KEY:TIME.
            After training, NAME=INPUT says where it is now.
        accept: Go on past these default guards. A refusal names its own.
        max_unseen: Stop if a column's share of unseen values is above this.
        max_drift: Stop if a column's population stability index is above this.
        min_rows: Stop if there are fewer rows than this.
        max_missing: Stop if a column's share of missing values has risen by more than this.
        baseline: Measure drift against this fixed version, as M@VERSION. Default: the model
            itself.
        no_promote: Store the new version, and leave the current one current.
        format: The input's format. Default: detected.
        allow_missing: Go on if the input lacks these columns of the model, and take them as
            unknown.
        engine: local runs on threads with no JVM; auto takes it for small local files. Default:
            auto.
        reader: How Spark's tasks get the rows. With bytes, Spark fetches each file and pyarrow
            parses it; spark reads through a DataFrame. Default: auto.
        columns: Column names, for a CSV file without a header.
        header_row: Row of a CSV file's header, from 1. Default: detected.
        separator: CSV field separator: one character, or tab. Default: detected.
        encoding: CSV text encoding, such as cp1250. Default: detected.
        decimal: Decimal mark in text, which settles 1.234 and 1,234. Default: detected.
        date_order: Order of day and month in dates such as 01/02/2026. Default: detected.
        null_values: Values that mean missing, in place of ?, NA, N/A, NULL and their kin. Those
            after COLUMN= are for that column alone, as in unknown,age=-1,-9.
        rejects: Folder that receives unreadable CSV rows, which otherwise stop the run.
    """

def versions(
    model: str | PathLike[str],
) -> list[dict[str, Any]]:
    r"""Every stored version, oldest first, and which is current.
    """
