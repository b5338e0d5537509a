import pyarrow as pa
import pytest

import bayes_spark as bs

ROWS = range(200)
COLUMNS = {
    "review": [f"order {i} came late, and the box was open" if i % 4 else None for i in ROWS],
    "repeated": pa.array(
        [f"it was the {i % 40}th time this year" for i in ROWS]
    ).dictionary_encode(),
    "japanese": [f"注文{i}は遅れて届き、箱が開いていました" for i in ROWS],
    "answer": [f"I agree with this statement {i % 3} times over" for i in ROWS],
    "name": [f"Person Number {i}" for i in ROWS],
}


def suggested(**options):
    table = pa.table({"y": [i % 2 for i in ROWS], "w": [1] * 200, **COLUMNS})
    model = bs.train(table, label="y", **{"classifier": "naive"} | options)
    return [notice.split('"')[1] for notice in model.notices if "--text" in notice]


@pytest.mark.parametrize("options", [{}, {"max_values": 4, "weight": "w"}, {"classifier": "auto"}])
def test_varied_sentences_get_the_suggestion_and_phrases_and_names_do_not(options):
    assert suggested(**options) == ["review", "repeated", "japanese"]


def test_a_column_with_a_given_role_gets_none():
    assert suggested(categorical="review", ignore="repeated", text="japanese") == []
