import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tiny
from capmap.analysis.carriers import near_duplicated
from capmap.corpus import screening

LONG = "Jordan wanted to tell Tracy a secret, so Jordan leaned towards Tracy. Why did Jordan do this?"
SHORT = "Which of the following is true?"
CHINESE = "小明每天早上为什么都要跑步去学校"
QUESTIONS = pl.DataFrame(
    {
        "question": [7, 8, 9],
        "text": [LONG, SHORT, CHINESE],
        "choices": [["Warm air holds more water than cold air"]] * 3,
    }
).with_columns(answer=0)


def screen(texts):
    return screening.screen(pl.DataFrame({"text": texts}, {"text": pl.String}).with_row_index("id"), {"a": QUESTIONS})


@pytest.mark.parametrize(
    ("text", "held"),
    [
        (f"A quiz.\n\n{LONG.upper().replace(',', ' -')}\nA. Because", [7]),
        (LONG.replace("this", "so"), [7]),
        (LONG[:50], None),
        (f"{SHORT} Cats purr when they are content.", None),
        (f"{SHORT} Warm air holds more water than cold air. {LONG}", [7, 8]),
        (f"请问{CHINESE}呢", [9]),
        ("", None),
    ],
)
def test_a_question_is_found_in_any_dress_and_a_stock_phrase_is_not(text, held):
    assert screen([tiny.texts()[0], text])["holds_a"].to_list() == [None, held]


@pytest.mark.parametrize(("kept", "least", "most"), [(190, 0.96, 1), (135, 0, 0.08)])
def test_bands_agree_as_often_as_minhash_promises(kept, least, most):
    """The pairs share 90% of their runs, or half."""
    words = np.random.default_rng(0).integers(10**9, size=(300, 2, 200)).astype(str)
    words[:, 1, :kept] = words[:, 0, :kept]
    screened = screen([" ".join(text) for text in words.reshape(600, -1)]).with_columns(topic_id=0, format_id=0)
    assert least <= near_duplicated(screened).mean() <= most
    assert not near_duplicated(screened.with_columns(format_id=pl.row_index() % 2)).any()


@given(st.lists(st.text("ab .", max_size=40), max_size=8))
def test_a_document_is_screened_alike_in_any_company(texts):
    together = screen([*texts, LONG])
    assert len(together) == len(texts) + 1
    assert together.drop("id").rows() == [screen([text]).drop("id").row(0) for text in [*texts, LONG]]


def test_an_empty_shard():
    assert screen([]).schema == screen([LONG]).schema
