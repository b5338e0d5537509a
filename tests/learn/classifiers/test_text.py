import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB

import bayes_spark as bs
from bayes_spark.features import batch

PEERS = {"multinomial": MultinomialNB, "complement": ComplementNB, "bernoulli": BernoulliNB}
VECTOR = pa.struct(
    [
        ("type", pa.int8()),
        ("size", pa.int32()),
        ("indices", pa.list_(pa.int32())),
        ("values", pa.list_(pa.float64())),
    ]
)


def corpus(rows=600, words=300, seed=0):
    common = 1 / np.arange(1, words + 1) * np.random.default_rng(99).lognormal(0, 0.5, (3, words))
    common /= common.sum(axis=1, keepdims=True)
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    drawn = (rng.choice(words, rng.integers(0, 20), p=common[label]) for label in labels)
    texts = [" ".join(f"w{word}" for word in text) for text in drawn]
    weights = rng.integers(1, 4, rows)
    return pa.table({"y": labels, "body": texts, "w": weights, "day": np.arange(rows) % 4})


def vectors(counts):
    """Sparse and dense by turns."""
    return pa.array(
        [
            (1, None, None, list(row))
            if i % 2
            else (0, len(row), list(np.flatnonzero(row)), list(row[row != 0]))
            for i, row in enumerate(np.asarray(counts, float))
        ],
        VECTOR,
    )


def train(table, **options):
    defaults = {"label": "y", "text": "body", "features": "body", "classifier": "naive"}
    return bs.train(table, **defaults | options)


def prior(model):
    return np.exp(model.log_prior)


@pytest.mark.parametrize("form", ["string", "pairs", "tokens", "vector"])
@pytest.mark.parametrize("event_model", PEERS)
def test_each_event_model_matches_scikit_learn(event_model, form):
    seen, new = corpus(), corpus(200, seed=1)
    counter = CountVectorizer(ngram_range=(1, 1 + (form == "pairs"))).fit(seen["body"].to_pylist())

    def counts(table):
        return counter.transform(table["body"].to_pylist()).toarray()

    def shaped(table):
        if form == "tokens":
            return table.set_column(1, "body", [[t.split() for t in table["body"].to_pylist()]])
        return table.set_column(1, "body", vectors(counts(table))) if form == "vector" else table

    peer = PEERS[event_model](alpha=0.5, fit_prior=False)
    peer.fit(counts(seen), seen["y"].to_numpy(), seen["w"].to_numpy())
    model = train(
        shaped(seen),
        weight="w",
        event_model=event_model,
        word_pairs=form == "pairs",
        smoothing="laplace",
        smoothing_strength=0.5,
        priors="uniform",
    )
    assert abs(model.predict_proba(shaped(new)) - peer.predict_proba(counts(new))).max() < 1e-9


@pytest.mark.parametrize("event_model", PEERS)
def test_null_is_no_evidence_nor_is_an_empty_text_except_under_bernoulli(event_model):
    model = train(corpus(), event_model=event_model)
    null, empty, unseen = model.predict_proba(pa.table({"body": [None, "", "never seen"]}))
    assert np.allclose(null, prior(model), atol=1e-12)
    assert np.array_equal(empty, unseen)
    assert np.allclose(empty, prior(model), atol=1e-12) == (event_model != "bernoulli")
    assert np.allclose(model.predict_proba(pa.table({"body": pa.nulls(2)})), prior(model))


def test_a_null_text_is_not_a_text_without_words_in_training():
    table = pa.table({"y": [0, 0, 0, 1], "body": ["a", None, None, "a"]})
    (block,) = train(table, event_model="bernoulli", smoothing="laplace").blocks[-1:]
    assert np.allclose(np.exp(block.log_empty), 1 / 3)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_count_that_is_negative_or_not_finite_is_refused(bad):
    good, faulty = (pa.table({"y": [0, 1], "body": vectors([[1, 0], [2, x]])}) for x in (1, bad))
    with pytest.raises(bs.BayesError, match=f'"body" holds the count {bad}'):
        train(faulty)
    with pytest.raises(bs.BayesError, match=f'"body" holds the count {bad}'):
        train(good).predict(faulty)


def test_vectors_have_one_size_and_no_pairs():
    table = pa.table({"y": [0, 1], "body": vectors([[1, 0], [2, 1]])})
    with pytest.raises(bs.BayesError, match="of size 2 and of size 3"):
        train(table).predict(pa.table({"body": vectors([[1, 0, 1]])}))
    with pytest.raises(bs.BayesError, match="order of the words"):
        train(table, word_pairs=True)
    model = train(table)
    assert np.allclose(model.predict_proba(pa.table({"body": pa.nulls(1, VECTOR)})), prior(model))


@pytest.mark.parametrize("update_by", [(), "day"])
@pytest.mark.parametrize("max_values", [20, 100, 1000])
def test_the_vocabulary_is_the_commonest_words_in_any_order_and_batches(
    monkeypatch, max_values, update_by
):
    table = corpus(3000)
    options = {"max_values": max_values, "update_by": update_by}
    model = train(table, **options)
    monkeypatch.setattr(batch, "BATCH_ROWS", 1024)
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    assert train(shuffled, **options).version == model.version

    counter = CountVectorizer()
    totals = counter.fit_transform(table["body"].to_pylist()).sum(axis=0).A1
    ranked = sorted(zip(-totals, counter.get_feature_names_out(), strict=True))
    block = model.blocks[-1]
    assert min(max_values, len(ranked)) / 2 < len(block.vocabulary) <= max_values
    kept = zip(-block.counts.sum(axis=0), block.vocabulary.to_pylist(), strict=True)
    assert sorted(kept) == ranked[: len(block.vocabulary)]


@pytest.mark.parametrize("event_model", PEERS)
def test_an_update_equals_training_on_the_same_days(event_model, tmp_path):
    table = corpus(200)
    day = table["day"].to_numpy()
    options = {"update_by": "day", "event_model": event_model}
    train(table.filter(day < 3), model=tmp_path / "m", **options)
    for _ in range(2):
        bs.update(tmp_path / "m", table.filter(day == 3))
    model = bs.update(tmp_path / "m", drop={"day": 0})
    assert model.version == train(table.filter(day > 0), **options).version


def test_an_update_past_the_cap_learns_a_word_that_has_become_common():
    model = train(corpus(), update_by="day", max_values=20)
    news = corpus(seed=1).set_column(3, "day", [[9] * 600])
    texts = [row["body"] + " outage" * 3 * (row["y"] == 2) for row in news.to_pylist()]
    model = bs.update(model, news.set_column(1, "body", [texts]))
    assert len(model.blocks[-1].vocabulary) <= 20
    assert model.predict(pa.table({"body": ["outage"]})) == [2]


def test_text_mixes_with_other_columns_and_a_column_without_words_is_left_out():
    table = corpus().append_column("blank", [["?"] * 600])
    options = {"label": "y", "classifier": "naive", "smoothing": "laplace", "categorical": "w"}
    both = bs.train(table, text="body,blank", features="w", **options)
    words, weights = train(table, smoothing="laplace"), bs.train(table, features="w", **options)
    product = words.predict_proba(table) * weights.predict_proba(table) / prior(both)
    assert np.allclose(both.predict_proba(table), product / product.sum(axis=1, keepdims=True))
    assert '"blank" has no words to learn from.' in both.notices


def test_a_reason_names_the_words_that_mattered_most():
    texts = ["win cash now", "win a prize", "cash win", "lunch now", "a lunch meeting", "meeting"]
    model = train(pa.table({"y": ["spam"] * 3 + ["ok"] * 3, "body": texts}), smoothing="laplace")
    new = pa.table({"body": ["Prize! Cash, WIN, lunch, zebra", "lunch meeting meeting"]})
    reasons = bs.score(model, new, reasons=1)["reasons"].to_pylist()
    assert [row[0]["value"] for row in reasons] == ["win, cash, prize", "meeting, lunch"]
