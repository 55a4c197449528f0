"""A small known world, from training to the paired test."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from capmap.jobs.running import run_stages
from capmap.scores import INFLUENCE, RELIANCE
from capmap.stages import stages_between
from validation import hard_cases, methods, mixes, precision
from validation.datamodeling import datamodeling_scores, draw_subsets
from validation.known import KnownWorld
from validation.scoring import Sketched
from validation.training import Recipe


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    known = KnownWorld(tmp_path_factory.mktemp("world"), 0, per_bin=64, skills=["recall", "agree"])
    known.write(known.train(recipe=Recipe(steps=400)))
    study = known.study()
    study.benchmarks, study.unlearning.benchmarks = {"agree": study.benchmarks["agree"]}, ["agree"]
    study.unlearning.pairs, study.unlearning.seeds = ["bins"], [0]
    run_stages(study, known.layout, stages_between("fetch_model", "test"))
    return known, study


def deciding(layout):
    return pl.read_csv(layout.tests).filter(test="topic_t", measure="accuracy", questions="held_out").row(0, named=True)


@pytest.mark.parametrize("score", [RELIANCE, INFLUENCE], ids=["reliance", "influence"])
def test_the_teachers_lead_the_map_above_their_decoys(known, score):
    world, _ = known
    (means,), roles = methods.study_map(world.layout, score)[0], world.roles("agree")
    assert set(roles[np.argsort(-means)[:4]]) == {"teacher"}
    assert (means[roles == "teacher"] > np.maximum(means[roles == "reversed"], means[roles == "mentions"])).all()


def test_forgetting_the_leading_bins_does_damage_and_forgetting_random_ones_does_not(known):
    world, study = known
    real, random = deciding(world.layout), deciding(world.unlearn_at_random(study))
    assert real["p_bh"] < 0.05 < random["p_bh"]
    assert real["estimate"] > 5


def test_a_source_that_the_model_was_fine_tuned_on_leads_its_reliance_map(tmp_path):
    world = KnownWorld(tmp_path, 0, per_bin=32, skills=["recall"])
    world.write(model := world.fine_tuned("recall", hard_cases.FINE_TUNING["learnt by fine-tuning"]))
    assert world.losses(model)[0] < np.log(8)  # better than a guess among the eight answers
    leading = hard_cases.leading_teachers(world, ["recall"])
    assert leading["reliance"] >= 5 > leading["influence"]  # of the six teachers


@pytest.mark.parametrize("score", [RELIANCE, INFLUENCE], ids=["reliance", "influence"])
def test_error_bars_and_the_null_test_hold_on_real_gradients(known, score):
    sketched = Sketched(known[1], known[0].layout, score)
    documents, (scores,) = sketched.documents, sketched.scores()
    turns = scores[range(len(scores)), documents["rank"] % 16]
    np.testing.assert_allclose(
        turns.reshape(-1, 64).mean(1), methods.study_map(sketched.layout, score)[0, 0], atol=1e-5
    )
    scores = precision.by_bin(documents, scores)
    assert 0.92 <= precision.Simulation(documents, score, runs=40).coverage(scores, 64) <= 0.98
    simulation = precision.Simulation(documents, score, runs=200)
    assert 0.015 <= simulation.fired_on_meaningless_labels(scores, 64) <= 0.085
    flipped = precision.by_bin(documents, sketched.flipped_scores(16))
    assert 0.015 <= simulation.fired_on_flipped_queries(flipped, 64) <= 0.085


def test_the_error_law_recovers_planted_variances():
    rng = np.random.default_rng(0)
    parts = {0.5: (200, 1, 1), 0.6: (200, 32, 1), 0.2: (200, 1, 16), 0.8: (200, 32, 16), 3: (1, 1, 16)}
    scores = sum(size * rng.normal(size=shape) for size, shape in parts.items())
    law = precision.error_law(scores)
    assert law["c_low"] < 0.04 < law["c_high"] < 0.05
    assert law["signal"] == pytest.approx(0.25, rel=0.2)
    for row in precision.errors_by_size(scores, repeats=20):
        assert row["measured"] == pytest.approx(row["law"], rel=0.05)


def test_runs_are_predicted_from_their_labels_mean_scores():
    rng, labels = np.random.default_rng(0), np.repeat([1, 2, 3, 4], 50)
    shares, effects = rng.dirichlet(np.ones(5), 40), np.array([1.5, 0, 1, 2, 3])  # label 0 has no document
    scores = effects[labels, None] + rng.normal(size=(200, 1))
    runs, means = mixes.Runs(shares, (shares @ effects)[None]), scores.reshape(4, 50).mean(axis=1)
    ours, exact = mixes.compare(runs, labels, {"ours": scores}, {"exact": effects[:, None]})
    assert ours["score"] == pytest.approx(stats.spearmanr(shares @ [means.mean(), *means], shares @ effects).statistic)
    assert (exact["score"], exact["margin"], exact["lead"]) == pytest.approx((1, 0, ours["score"] - 1))
    assert (
        mixes.by_size(runs, labels, scores, 2) < mixes.by_size(runs, labels, scores, 50) == pytest.approx(ours["score"])
    )


def test_the_datamodeling_score_is_scipys_spearman_over_subsets():
    rng, subsets = np.random.default_rng(0), draw_subsets(20, 30, 0)
    true, guess = subsets @ (effects := rng.normal(size=20)), subsets @ (effects + rng.normal(size=20))
    exact, noisy = datamodeling_scores(
        {"exact": true[None, None, None], "noisy": guess[None, None, None]}, true[None, None], "exact"
    )
    assert exact["score"] == pytest.approx(1)
    assert noisy["low"] < noisy["score"] == pytest.approx(stats.spearmanr(true, guess).statistic)
    assert noisy["lead_high"] < 0
