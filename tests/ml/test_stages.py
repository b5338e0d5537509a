import json
import os

import made_up
import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel, classification
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.feature import Tokenizer
from pyspark.ml.linalg import DenseVector, SparseVector, Vector
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from sklearn.metrics import log_loss, roc_auc_score

import bayes_spark as bs
from bayes_spark.ml import BayesClassificationModel, BayesClassifier, NaiveBayes, NaiveBayesModel


@pytest.fixture(scope="module")
def counts(spark, tmp_path_factory):
    rng = np.random.default_rng(0)
    rows = []
    for i, label in enumerate(rng.choice(3, 90, p=[0.6, 0.3, 0.1])):
        drawn = np.append(rng.poisson(np.roll([2, 1, 0.5, 0.2], label)), 0).astype(float)
        sparse = SparseVector(5, {j: x for j, x in enumerate(drawn) if x})
        shape = DenseVector(rng.normal(label, 1 + label, 3))
        vector = sparse if i % 2 else DenseVector(drawn)
        rows.append((float(label), 1.0 + i % 3, vector, DenseVector(np.sign(drawn)), shape))
    path = str(tmp_path_factory.mktemp("counts") / "table")
    frame = spark.createDataFrame(rows, ["label", "w", "features", "flags", "shape"])
    frame.coalesce(1).write.parquet(path)
    return spark.read.parquet(path)


@pytest.fixture(scope="module")
def customers(spark):
    rng = np.random.default_rng(0)
    rows = [
        (
            "left" if left else "stayed",
            str(rng.choice(["basic", "plus"], p=[0.8, 0.2] if left else [0.3, 0.7])),
            " ".join(rng.choice(["slow", "fine", "bill"], 3, p=np.roll([0.5, 0.2, 0.3], left))),
        )
        for left in rng.integers(2, size=120)
    ]
    return spark.createDataFrame(rows, "churn string, plan string, note string").coalesce(1).cache()


def column(rows, name):
    values = (row[name] for row in rows)
    return np.array([value.toArray() if isinstance(value, Vector) else value for value in values])


def test_naive_bayes_matches_mllib(counts):
    features = {"bernoulli": "flags", "gaussian": "shape"}
    settings = [
        {"modelType": kind, "featuresCol": features.get(kind, "features")}
        for kind in ("multinomial", "complement", "bernoulli", "gaussian")
    ]
    shared = {"smoothing": 0.5, "weightCol": "w", "thresholds": [0.5, 0.3, 0.2]}
    ours = NaiveBayes(**shared)
    grid = [{ours.getParam(name): value for name, value in s.items()} for s in settings]
    for setting, own in zip(settings, ours.fit(counts, grid), strict=True):
        theirs = classification.NaiveBayes(**shared, **setting).fit(counts)
        found, expected = (model.transform(counts) for model in (own, theirs))
        assert found.dtypes == expected.dtypes
        found, expected = (sorted(f.collect(), key=lambda r: r.shape[0]) for f in (found, expected))
        # MLlib adds a billionth of the largest variance to every variance.
        tolerance = 1e-5 if setting["modelType"] == "gaussian" else 1e-9
        for name in ("features", "rawPrediction", "probability", "prediction"):
            assert abs(column(found, name) - column(expected, name)).max() < tolerance
        assert abs(own.theta.toArray() - theirs.theta.toArray()).max() < tolerance
        assert np.allclose(own.sigma.toArray(), theirs.sigma.toArray())
        assert setting["modelType"] == "complement" or np.allclose(own.pi, theirs.pi, atol=1e-12)
        assert (own.numClasses, own.numFeatures) == (theirs.numClasses, theirs.numFeatures)
        vector = found[0][setting["featuresCol"]]
        assert own.predict(vector) == found[0].prediction
        assert np.allclose(own.predictRaw(vector), found[0].rawPrediction)
        assert np.allclose(own.predictProbability(vector), found[0].probability)


def test_a_pipeline_saves_loads_and_suits_sparks_evaluators(customers, tmp_path, monkeypatch):
    classifier = BayesClassifier(labelCol="churn", classifier="naive", text=["words"])
    tokenizer = Tokenizer(inputCol="note", outputCol="words")
    fitted = Pipeline(stages=[tokenizer, classifier.setIgnore(["note"])]).fit(customers)
    jvm_folder = customers.sparkSession._jvm.System.getProperty("user.dir")
    path = os.path.relpath(tmp_path / "p", jvm_folder)
    (elsewhere := tmp_path.joinpath(*["deeper"] * path.count(os.pardir), "x")).mkdir(parents=True)
    monkeypatch.chdir(elsewhere)
    fitted.save(path)
    scores = PipelineModel.load(path).transform(customers).cache()
    rows = scores.collect()

    (folder,) = (tmp_path / "p" / "stages").glob("1_*")
    metadata = json.loads(next((folder / "metadata").glob("part-*")).read_text())
    assert metadata["class"] == "bayes_spark.ml.BayesClassificationModel"
    model = bs.load(folder / "model")
    assert model.version == fitted.stages[1].model.version
    assert list(model.features) == ["plan", "words"]

    stayed, probability = column(rows, "churn") == "stayed", column(rows, "probability")[:, 1]
    assert [model.classes[int(row.prediction)] for row in rows] == [r.predictedLabel for r in rows]
    auc = BinaryClassificationEvaluator(labelCol="indexedLabel").evaluate(scores)
    assert auc == pytest.approx(roc_auc_score(stayed, probability), abs=0.01) and auc > 0.75
    loss = MulticlassClassificationEvaluator(labelCol="indexedLabel", metricName="logLoss")
    assert loss.evaluate(scores) == pytest.approx(log_loss(stayed, probability))


def test_cross_validation_shares_passes_and_saves(customers, tmp_path):
    classifier = BayesClassifier(labelCol="churn", classifier="naive", smoothing="laplace")
    validator = CrossValidator(
        estimator=classifier,
        estimatorParamMaps=ParamGridBuilder()
        .addGrid(classifier.smoothingStrength, [1e4, 1])
        .build(),
        evaluator=MulticlassClassificationEvaluator(labelCol="indexedLabel", metricName="logLoss"),
        numFolds=2,
        seed=1,
        collectSubModels=True,
    )
    validated = validator.fit(customers)
    first, second = (stage.model for stage in validated.subModels[0])
    assert first.trained_on["passes"] == second.trained_on["passes"] == 1
    assert first.version != second.version
    assert [c.name for c in first.columns] == customers.columns
    validated.write().option("persistSubModels", "false").save(str(tmp_path / "cv"))
    best = CrossValidatorModel.load(str(tmp_path / "cv")).bestModel
    assert best.getSmoothingStrength() == best.model.options.smoothing_strength == 1


def test_a_numeric_label_is_its_own_prediction_and_place(spark):
    rows = [(1, DenseVector([3, 0])), (3, SparseVector(2, {1: 2})), (3, None)]
    frame = spark.createDataFrame(rows, ["label", "features"]).coalesce(1)
    model = NaiveBayes(rawPredictionCol="").fit(frame)
    renamed = frame.withColumnRenamed("features", "x")
    scores = model.setFeaturesCol("x").transform(renamed).collect()
    assert [tuple(row[:2]) for row in scores] == rows
    assert [row.prediction for row in scores] == [1, 3, 3]
    assert np.allclose(scores[2].probability, [0, 2 / 5, 0, 3 / 5])
    assert isinstance(model, NaiveBayesModel) and len(scores[0]) == 4
    with pytest.raises(bs.BayesError, match='already a column "label"'):
        model.transform(renamed, {model.predictionCol: "label"})
    with pytest.raises(bs.BayesError, match="expected 4 numbers"):
        model.transform(renamed, {model.thresholds: [0.5, 0.5]})


def test_bad_parameters_are_refused(customers):
    with pytest.raises(bs.BayesError, match='Did you mean "maxBins"'):
        BayesClassifier(max_bins=4)
    with pytest.raises(bs.BayesError, match='Did you mean "bernoulli"'):
        NaiveBayes(modelType="bernouli").fit(customers)
    with pytest.raises(bs.BayesError, match='"label", which is not a column'):
        BayesClassifier().fit(customers)


def test_a_pipeline_that_is_saved_over_itself_keeps_its_statistics(spark, tmp_path):
    table, path = made_up.customers(200, days=2), str(tmp_path / "pipeline")
    model = bs.train(table, label="churn", ignore=["id"], classifier="naive", update_by=["dt"])
    PipelineModel([BayesClassificationModel(model)]).save(path)
    PipelineModel.load(path).write().overwrite().save(path)
    (stage,) = PipelineModel.load(path).stages
    assert bs.update(stage.model, drop={"dt": "2026-01-01"}).rows == 100
