"""The reading of Olmix's runs, against a figure that is known for them."""

import numpy as np
import pytest

import tiny
from capmap.taxonomy import load_taxonomy
from validation import olmix, subjects

pytestmark = tiny.needs_shared

FOUR = ["socialiqa", "arc_challenge", "mmlu_social_sciences", "mmlu_stem"]


def test_the_runs_topics_line_up_with_ours_and_with_the_papers():
    runs, names = olmix.read_runs(FOUR), load_taxonomy().topics.names
    np.testing.assert_allclose(runs.shares.sum(axis=1), np.ones(127), atol=0.01)
    correlations = np.corrcoef(runs.gains[FOUR.index("mmlu_stem")], runs.shares.T)[0, 1:]
    assert names[correlations.argmax()] == "Science, Math & Technology"
    assert runs.score(olmix.papers_tables(FOUR)["the paper's table"]) == pytest.approx(0.39, abs=0.01)


def test_no_subject_is_in_both_halves():
    choice, report = (set(subjects.subjects(half)) for half in ("choice", "report"))
    assert (len(choice), len(report), len(choice | report)) == (29, 28, 57)
