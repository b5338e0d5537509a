from itertools import permutations

import numpy as np
import pyarrow as pa
import pytest
from hmmlearn.hmm import CategoricalHMM

import bayes_spark as bs
from bayes_spark.features import batch
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.schema import Schema
from bayes_spark.inference.markov import MarkovTables, Steps, expected_counts, log_likelihoods

LETTERS = np.array(list("acgt"))
KNOWN = MarkovTables(
    np.array([[0.8, 0.2], [0.3, 0.7]]),
    np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.2, 0.8], [0.7, 0.3]]]),
    np.array([[[0.7, 0.2, 0.05, 0.05], [0.05, 0.1, 0.25, 0.6]]] * 2),
)
KINDS = pytest.mark.parametrize("hidden_states", [None, 2])


def sampled(rows=120, longest=30, seed=0):
    rng = np.random.default_rng(seed)

    def draw(probabilities):
        return (rng.random((rows, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)

    labels, symbols = rng.integers(2, size=rows), []
    states = draw(KNOWN.start[labels])
    for _ in range(longest):
        symbols.append(draw(KNOWN.emission[labels, states]))
        states = draw(KNOWN.transition[labels, states])
    strings = ["".join(row[: rng.integers(longest + 1)]) for row in LETTERS[np.array(symbols).T]]
    return pa.table({"y": labels, "s": strings, "day": np.arange(rows) % 3})


def train(table, **options):
    return bs.train(table, label="y", sequence="s", features="s", classifier="naive", **options)


def terms(model, values):
    records = pa.record_batch([pa.array(values)], names=["s"])
    binding = Binding.of(Schema(records.schema), model.features)
    return dict(model.terms(Batch(records, binding)))["s"]


def peer(tables, index):
    states, symbols = tables.emission.shape[1:]
    hmm = CategoricalHMM(states, n_features=symbols, init_params="", n_iter=1)
    hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = (a[index].copy() for a in tables.arrays)
    return hmm


def coded(string):
    return np.searchsorted(LETTERS, list(string))[:, None]


@pytest.fixture(scope="module")
def hidden():
    return train(sampled(3000, 60), hidden_states=2)


def test_a_known_model_is_recovered_from_its_samples(hidden):
    found = hidden.blocks[-1].models
    for label in range(2):
        errors = [
            max(
                abs(found.start[label, order] - KNOWN.start[label]).max(),
                abs(found.transition[label][np.ix_(order, order)] - KNOWN.transition[label]).max(),
                abs(found.emission[label, order] - KNOWN.emission[label]).max(),
            )
            for order in map(list, permutations(range(2)))
        ]
        assert min(errors) < 0.04
    assert not hidden.notices


def test_forward_likelihoods_match_hmmlearn(hidden):
    strings = [s for s in sampled(seed=1)["s"].to_pylist() if s]
    peers = [peer(hidden.blocks[-1].models, label) for label in range(2)]
    expected = [[hmm.score(coded(s)) for s in strings] for hmm in peers]
    assert abs(terms(hidden, strings) - expected).max() < 1e-9


def test_expected_counts_match_a_round_of_hmmlearn_and_a_weight_is_copies():
    rng = np.random.default_rng(0)
    shapes = [(3, (1,)), (3, (1, 3)), (4, (1, 3))]
    tables = MarkovTables(*(rng.dirichlet(np.ones(size), shape) for size, shape in shapes))
    sequences, weights = [rng.integers(4, size=n) for n in (5, 1, 0, 9, 5)], [1, 2, 1, 1, 3]
    rows = np.repeat(np.arange(5), [len(s) for s in sequences])
    steps = Steps.of(np.concatenate(sequences) + 1, rows)
    counts, fit = expected_counts(tables, steps, np.array(weights, float))
    copies = [s for s, n in zip(sequences, weights, strict=True) if len(s) for _ in range(n)]
    hmm = peer(tables, 0).fit(np.concatenate(copies)[:, None], [len(s) for s in copies])
    assert fit[0] == pytest.approx(hmm.monitor_.history[0], abs=1e-9)
    for own, theirs in zip(
        counts.arrays, (hmm.startprob_, hmm.transmat_, hmm.emissionprob_), strict=True
    ):
        assert np.allclose(own[0] / own[0].sum(axis=-1, keepdims=True), theirs, atol=1e-12)


def test_a_sequence_of_100_000_symbols_does_not_underflow():
    symbols = np.random.default_rng(0).integers(4, size=100_000)
    found = log_likelihoods(KNOWN, Steps.of(symbols + 1, np.zeros_like(symbols)), 1)[:, 0]
    assert np.allclose(found, [peer(KNOWN, i).score(symbols[:, None]) for i in (0, 1)], rtol=1e-10)
    chain = train(sampled())
    long = pa.table({"s": ["a" * 100_000, "at" * 50_000]})
    assert chain.predict_proba(long).tolist() == [[1, 0], [0, 1]]


def test_a_hidden_model_sums_an_unknown_symbol_out(hidden):
    each = terms(hidden, [f"ac{letter}t" for letter in LETTERS])
    assert np.allclose(np.exp(terms(hidden, ["ac?t"])[:, 0]), np.exp(each).sum(axis=1))


def test_a_chain_multiplies_its_smoothed_transitions():
    table = pa.table({"y": [0, 0, 1], "s": [[1, 1, 2], [1, None, 2], [2]]})
    found = np.exp(terms(train(table, smoothing="laplace"), [[1, 2, 2], [7, 1]]))
    assert np.allclose(found, [[3 / 4 * 2 / 4 * 1 / 2, 4 / 7], [1 / 3 * 1 / 2 * 1 / 2, 1 / 3]])


@KINDS
def test_null_empty_and_unseen_sequences_are_no_evidence(hidden_states, hidden):
    model = hidden if hidden_states else train(sampled())
    for values in ([None, "", "xyz"], [None]):
        assert np.allclose(terms(model, values), 0, atol=1e-12)


@KINDS
def test_order_batches_and_arrays_change_nothing(hidden_states, monkeypatch):
    table = sampled(1500, 12)
    model = train(table, hidden_states=hidden_states)
    monkeypatch.setattr(batch, "BATCH_ROWS", 1024)
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    assert train(shuffled, hidden_states=hidden_states).version == model.version
    if not hidden_states:
        arrays = table.set_column(1, "s", [list(map(list, table["s"].to_pylist()))])
        assert np.array_equal(train(arrays).predict_proba(arrays), model.predict_proba(table))


def test_a_chain_updates_exactly_as_symbols_come_and_go(tmp_path):
    odd = pa.table({"y": [0, 1], "s": ["axa", "tzz"], "day": [0, 2]})
    table = pa.concat_tables([sampled(), odd])
    day = table["day"].to_numpy()
    train(table.filter(day < 2), update_by="day", model=tmp_path / "m")
    model = bs.update(tmp_path / "m", table.filter(day == 2), window=2)
    assert model.version == train(table.filter(day > 0), update_by="day").version


def test_a_hidden_model_updates_closely_and_learns_a_new_class_and_symbol(tmp_path):
    table = pa.concat_tables([sampled(600), pa.table({"y": [2], "s": ["xxax" * 9], "day": [2]})])
    day, options = table["day"].to_numpy(), {"update_by": "day", "hidden_states": 2}
    train(table.filter(day < 2), model=tmp_path / "m", **options)
    model = bs.update(tmp_path / "m", table.filter(day == 2))
    difference = model.predict_proba(table) - train(table, **options).predict_proba(table)
    assert abs(difference).mean() < 0.01
    assert model.predict(pa.table({"s": ["xxaxxx"]})) == [2]
    assert bs.update(model, drop={"day": 2}).classes == (0, 1)


@KINDS
def test_a_column_that_is_empty_at_first_is_learned_on_an_update(hidden_states):
    blank = pa.table({"y": [0, 1], "s": ["", None], "day": [9, 9]})
    model = train(blank, update_by="day", hidden_states=hidden_states)
    assert '"s" has no symbols to learn from.' in model.notices
    assert bs.update(model, sampled()).predict(pa.table({"s": ["aaaaaa", "atatat"]})).tolist() == [
        0,
        1,
    ]


def test_running_out_of_passes_is_reported():
    model = train(sampled(), hidden_states=2, max_iterations=1)
    assert "had not converged after 1 passes" in model.notices[0]


def test_the_alphabet_is_bounded():
    model = train(sampled(), max_values=2)
    assert model.blocks[-1].symbols.to_pylist() == ["a", "t"]
    assert "the 2 commonest count" in model.notices[0]


def test_a_reason_names_transitions():
    scores = bs.score(train(sampled()), pa.table({"s": ["tatata"]}), reasons=1)
    assert set(scores["reasons"][0][0]["value"].as_py().split(", ")[:2]) == {"t → a", "a → t"}
