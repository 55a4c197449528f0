"""A small known world, from training to the paired test."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from capmap.jobs.running import run_stages
from capmap.stages import stages_between
from validation import methods, precision
from validation.datamodeling import datamodeling_scores, draw_subsets
from validation.known import KnownWorld
from validation.scoring import Sketched


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    known = KnownWorld(tmp_path_factory.mktemp("world"), 0, per_bin=64, skills=["recall", "agree"])
    known.write(steps=400)
    study = known.study()
    study.benchmarks, study.unlearning.benchmarks = {"agree": study.benchmarks["agree"]}, ["agree"]
    study.unlearning.pairs, study.unlearning.seeds = ["bins"], [0]
    run_stages(study, known.layout, stages_between("fetch_model", "test"))
    return known, study


def deciding(layout):
    return pl.read_csv(layout.tests).filter(test="topic_t", measure="accuracy", questions="held_out").row(0, named=True)


def test_the_teachers_lead_the_map_above_their_decoys(known):
    world, _ = known
    (means,), roles = methods.study_map(world.layout)[0], world.roles("agree")
    assert set(roles[np.argsort(-means)[:4]]) == {"teacher"}
    assert (means[roles == "teacher"] > np.maximum(means[roles == "reversed"], means[roles == "mentions"])).all()


def test_forgetting_the_leading_bins_does_damage_and_forgetting_random_ones_does_not(known):
    world, study = known
    real, random = deciding(world.layout), deciding(world.unlearn_at_random(study))
    assert real["p_bh"] < 0.05 < random["p_bh"]
    assert real["estimate"] > 5


def test_error_bars_and_the_null_test_hold_on_real_gradients(known):
    sketched = Sketched(known[1], known[0].layout)
    documents, (scores,) = sketched.documents, sketched.scores()
    turns = scores[range(len(scores)), documents["rank"] % 16]
    np.testing.assert_allclose(turns.reshape(-1, 64).mean(1), methods.study_map(sketched.layout)[0, 0], atol=1e-5)
    scores = precision.by_bin(documents, scores)
    assert 0.92 <= precision.coverage(scores, 64, runs=40) <= 0.98
    assert 0.015 <= precision.fired_on_meaningless_labels(scores, runs=200) <= 0.085
    assert 0.015 <= precision.fired_on_each(precision.by_bin(documents, sketched.random_scores(200))) <= 0.085


def test_the_error_law_recovers_planted_variances():
    rng = np.random.default_rng(0)
    parts = {0.5: (200, 1, 1), 0.6: (200, 32, 1), 0.2: (200, 1, 16), 0.8: (200, 32, 16), 3: (1, 1, 16)}
    scores = sum(size * rng.normal(size=shape) for size, shape in parts.items())
    law = precision.error_law(scores)
    assert law["c_low"] < 0.04 < law["c_high"] < 0.05
    assert law["signal"] == pytest.approx(0.25, rel=0.2)
    for row in precision.errors_by_size(scores, repeats=20):
        assert row["measured"] == pytest.approx(row["law"], rel=0.05)


def test_the_datamodeling_score_is_scipys_spearman_over_subsets():
    rng, subsets = np.random.default_rng(0), draw_subsets(20, 30, 0)
    true, guess = subsets @ (effects := rng.normal(size=20)), subsets @ (effects + rng.normal(size=20))
    exact, noisy = datamodeling_scores(
        {"exact": true[None, None, None], "noisy": guess[None, None, None]}, true[None, None], "exact"
    )
    assert exact["score"] == pytest.approx(1)
    assert noisy["low"] < noisy["score"] == pytest.approx(stats.spearmanr(true, guess).statistic)
    assert noisy["lead_high"] < 0
