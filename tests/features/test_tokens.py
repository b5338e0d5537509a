import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.schema import Schema
from bayes_spark.features.tokens import Tokenizer


def read(array, most=1000, **how):
    records = pa.record_batch([array], names=["t"])
    batch = Batch(records, Binding.of(Schema(records.schema)))
    found = [[] for _ in array]
    for span, tokens in Tokenizer("t", **how).pieces(batch, most):
        values = [*tokens.values.to_pylist(), None]
        assert len(set(values)) == len(values)
        for row, code in zip(tokens.rows, tokens.codes, strict=True):
            found[span.start + row].append(values[code])
    return found


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (" Hello,  WORLD!\n2nd_try ", "hello world 2nd try"),
        ("Café CAFE\u0301 «naïve»—so\u00a0on", "café café naïve so on"),
        ("Straße STRASSE Привет, МИР", "strasse strasse привет мир"),
        ("ﬁne \uff21\uff22 co\u00adoperate", "fine ab cooperate"),
        ("東京に行く。iPhone好", "東 京 に 行 く iphone 好"),
        ("हिन्दी भाषा 한국어", "हिन्दी भाषा 한국어"),
        ("good👍❤\ufe0f", "good 👍 ❤"),
        ("… — !", ""),
        ("", ""),
    ],
)
def test_words_are_runs_of_letters_and_digits_in_any_script(text, words):
    assert read(pa.array([text, None])) == [words.split(), []]


@given(st.lists(st.none() | st.text() | st.text("ab é—,"), max_size=8), st.booleans())
def test_a_text_reads_alike_alone_and_among_others(texts, characters):
    array = pa.array(["skipped", *texts], pa.string())[1:]
    alone = [read(pa.array([text], pa.string()), characters=characters)[0] for text in texts]
    for form in (array, array.dictionary_encode(), array.cast(pa.large_string())):
        assert read(form, characters=characters) == alone
        assert read(form, most=2, characters=characters) == alone
    if characters:
        assert alone == [list(text or "") for text in texts]


def test_pairs_stay_within_a_row_and_skip_nulls():
    lists = pa.array([["a", "b", None, "a b"], None, ["b"], []])
    assert read(lists, pairs=True) == [["a", "b", None, "a b", "a b"], [], ["b"], []]
    assert read(pa.array(["a b a b"]), pairs=True, once=True) == [["a", "b", "a b", "b a"]]


def test_items_of_an_array_are_kept_as_they_are():
    assert read(pa.array([["New York", "x"]])) == [["New York", "x"]]
    assert read(pa.array([[3, 10], None])) == [["3", "10"], []]
    assert read(pa.FixedSizeListArray.from_arrays(np.arange(2), 1)) == [["0"], ["1"]]
    assert read(pa.array([[], []])) == [[], []]


def test_an_array_of_fractions_is_refused():
    with pytest.raises(BayesError, match='"t" is an array of double'):
        read(pa.array([[0.5]]))
