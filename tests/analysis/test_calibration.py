"""Seeded simulations in which the truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from analysis.simulate import draw_map, draw_scores, map_of
from capmap.analysis import noise
from capmap.analysis.maps import Cells
from capmap.analysis.marginals import contrast
from capmap.analysis.profiles import correlations, signature_bins

SHAPE = (8, 5)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize(
    ("documents", "projections", "errors"),
    [
        (32, 8, {"projection_error": 0.4, "topic_error": 0.3}),
        (2, 16, {"projection_error": 0.4}),
        (20, 1, {}),
        (np.resize([24, 24, 24, 5, 3], SHAPE), 8, {"projection_error": 0.3}),
    ],
)
def test_intervals_of_bins_cover_95_percent(rng, documents, projections, errors):
    covered = []
    for _ in range(40):
        truth = rng.normal(size=SHAPE)
        one, _ = draw_map(rng, truth, documents, projections, **errors)
        true_z = (truth - truth.mean()).ravel() / one.sd
        covered.append((one.z_low <= true_z) & (true_z <= one.z_high))
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("documents", [4, 16, 64])
def test_intervals_cover_a_score_with_a_long_tail_and_agree_with_p(rng, documents):
    covered = {True: [], False: []}
    for _ in range(40):
        levels = rng.uniform(1, 2, SHAPE).ravel()
        scores = draw_scores(rng, np.zeros(SHAPE), documents, 16)
        tail = np.repeat(levels, documents) * rng.lognormal(-0.5, 1, len(scores))
        plain, _ = map_of(scores.with_columns(score=tail), SHAPE, 16)
        true_z = (levels - levels.mean()) / plain.sd
        for one in plain, replace(plain, long_tailed=True):
            covered[one.long_tailed].append((one.z_low <= true_z) & (true_z <= one.z_high))
            assert ((one.p < 0.05) == ((one.z_low > 0) | (one.z_high < 0))).all()
    assert np.mean(covered[False]) < 0.92 <= np.mean(covered[True]) <= 0.98


def test_intervals_of_contrasts_cover_errors_that_a_topic_shares(rng):
    covered = []
    for _ in range(60):
        truths = rng.normal(size=(2, *SHAPE))
        (a, bins), (b, _) = (draw_map(rng, truth, 8, 8, topic_error=0.7) for truth in truths)
        true_a, true_b = ((t - t.mean()).mean(axis=1) / one.sd for t, one in zip(truths, (a, b), strict=True))
        rows = contrast(a, b, bins, None)["topics"]
        covered += [row["low"] <= (true_a - true_b)[row["id"]] <= row["high"] for row in rows]
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(
    ("documents", "projections", "errors"),
    [
        (2, 16, {}),
        (np.resize([16, 16, 16, 2, 1], SHAPE), 4, {}),
        # Real labels and a random query for each projection: like bins agree within a projection only.
        (16, 8, {"projection_error": 0.5, "topic_error": 1.0}),
        # The same with too few replicates to flip.
        (4, 16, {"projection_error": 0.5, "topic_error": 1.0}),
        (2, 16, {"projection_error": 0.5, "topic_error": 1.0}),
    ],
)
def test_the_null_test_fires_in_about_5_percent_of_runs(rng, documents, projections, errors):
    maps = (draw_map(rng, np.zeros(SHAPE), documents, projections, **errors)[0] for _ in range(200))
    assert 0.02 <= np.mean([noise.null_test(one.cells, draws=99) <= 0.05 for one in maps]) <= 0.08


def test_bins_that_only_vary_more_than_others_are_no_signal(rng):
    means = np.exp(0.5 * rng.normal(size=(300, 100, 1))) * rng.normal(size=(300, 100, 2))
    cells = (Cells(one, np.ones_like(one), one, True, one, (np.arange(100), np.zeros(100))) for one in means)
    assert 0.02 <= np.mean([noise.null_test(one, draws=99) <= 0.05 for one in cells]) <= 0.08


def test_reliability_predicts_how_two_runs_agree_and_what_more_documents_give(rng):
    truth = 0.3 * rng.normal(size=(24, 24))
    first, second = (draw_map(rng, truth, 8, 8)[0] for _ in range(2))
    found = noise.assess(first)
    assert found["verdict"] == "signal"
    assert found["reliability"] == pytest.approx(np.corrcoef(first.z, second.z)[0, 1], abs=0.08)
    larger, _ = draw_map(rng, truth, found["needed"]["documents_per_bin"], 8)
    assert noise.assess(larger)["reliability"] == pytest.approx(0.8, abs=0.05)


def test_more_documents_are_not_advised_against_projection_error(rng):
    one, _ = draw_map(rng, rng.normal(size=(12, 12)), 64, 4, projection_error=2)
    needed = noise.assess(one)["needed"]
    assert needed["documents_per_bin"] is None
    assert needed["ceiling"] == pytest.approx(0.5, abs=0.12)


def test_more_documents_are_not_advised_for_bins_that_have_no_more(rng):
    one, _ = draw_map(rng, 0.4 * rng.normal(size=(24, 24)), np.resize([64, 64, 4], (24, 24)), 4)
    needed = noise.assess(one)["needed"]
    assert (needed["documents_per_bin"], needed["ceiling_from"]) == (None, "short_bins")
    assert needed["ceiling"] == pytest.approx(0.16 / (0.16 + 1 / 4 / 3), abs=0.06)


def test_correction_removes_the_noise_that_two_maps_share(rng):
    a, other = 0.4 * rng.normal(size=(2, 24, 24))
    truths = a, 0.3 * a + 0.95 * other
    # One seed gives both benchmarks the same documents' noise, which pulls the plain r up.
    scores = [draw_scores(np.random.default_rng(5), truth, 8, 8) for truth in truths]
    (x, bins), (y, _) = (map_of(one, (24, 24), 8) for one in scores)
    (row,) = correlations({"x": x, "y": y}, ["x", "y"], bins, {"x": "signal", "y": "signal"})
    true = np.corrcoef(*(truth.ravel() for truth in truths))[0, 1]
    assert row["pearson"] > true + 0.2
    assert row["corrected_low"] < true < row["corrected_high"] < row["pearson"]


def test_a_signature_bin_is_named_only_when_it_is_there(rng):
    def signatures(size):
        truth = np.zeros(SHAPE)
        truth[2, 3] = size
        one, other = (draw_map(rng, sign * truth, 16, 16)[0] for sign in (1, -1))
        return signature_bins(one, [other], noise.supported(one, noise.assess(one)["verdict"]))

    assert signatures(3) == [2 * SHAPE[1] + 3]
    assert not any(signatures(0) for _ in range(30))
