import polars as pl
import pytest
from empath import Empath
from polars.testing import assert_frame_equal
from scipy import stats

from capmap.analysis import lexical


def documents(*texts):
    table = pl.DataFrame({"text": pl.Series(texts, dtype=pl.String)})
    return table.with_columns(topic_id=pl.row_index() % 3, format_id=pl.lit(0))


def test_counts():
    text = 'Ann: I\u2019m sure you think so?\nDr. Lee: "They KNOW us", it said, at 10:30.'
    (row,) = lexical.count_words(documents(text)).to_dicts()
    expected = {"words": 16, "first_person": 2, "second_person": 1, "third_person": 1, "mental_state": 2}
    expected |= {"question_marks": 1, "quotation_marks": 2, "speaker_turns": 2}
    assert {key: row[key] for key in expected} == expected


def test_categories_equal_empaths_own():
    text = "my mother and her friend talk about love and fear on the phone while the children listen in anger"
    (row,) = lexical.count_words(documents(text)).to_dicts()
    members = {member for group in lexical.lexicon().composites.values() for member in group}
    categories = members - set(lexical.lexicon().named)
    assert {name: row[name] for name in categories} == Empath().analyze(text, categories=categories)
    assert row["family"] > 0


def test_batches_change_nothing(monkeypatch):
    sample = documents(*["we know?", "you", "", "...", "she said so"] * 2)
    whole = lexical.count_words(sample)
    monkeypatch.setattr("capmap.text_batches._BATCH_BYTES", 12)
    assert_frame_equal(lexical.count_words(sample), whole)
    assert lexical.count_words(documents()).schema == whole.schema


def test_a_composite_is_the_mean_of_its_members_z():
    profile = lexical.lexical_profile(lexical.count_words(documents("x y?", "x y??", "x y?????")))
    assert profile["question_marks"].to_list() == [500, 1000, 2500]
    assert profile["dialogue"].to_list() == pytest.approx(stats.zscore([1, 2, 5], ddof=1) / 7)
