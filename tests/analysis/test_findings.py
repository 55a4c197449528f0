from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from analysis.simulate import draw_scores, taxonomy_of
from capmap.analysis import findings
from capmap.analysis.evidence import from_replicates
from capmap.analysis.maps import map_from_replicates
from capmap.analysis.replicates import BIN, summarise
from capmap.analysis.skew import sampling_weights

SHAPE = (6, 5)
TRUTH = np.random.default_rng(0).normal(size=SHAPE)


def scores_of(truth=TRUTH, seed=1):
    return draw_scores(np.random.default_rng(seed), truth, 16, 8)


def evidence_of(**scores):
    tables = (summarise([one], 8).with_columns(benchmark=pl.lit(name)) for name, one in scores.items())
    return from_replicates("test", {"influence": pl.concat(tables)}, taxonomy_of(*SHAPE))[0]


def find(evidence):
    return findings.find([evidence])["influence"]


def by_bin(scores, column):
    return scores[column].to_numpy().reshape(-1, 16).mean(axis=1)


def test_correlations_equal_scipys_with_ties_and_missing_bins():
    a, b = (scores_of(seed=seed).with_columns(pl.col("score").mean().over(BIN).round()) for seed in (1, 2))
    (row,) = find(evidence_of(a=a, b=b.filter(pl.col("topic_id") > 0)))["correlations"]
    x, y = by_bin(a, "score")[5:], by_bin(b, "score")[5:]
    assert row["pearson"] == pytest.approx(stats.pearsonr(x, y).statistic)
    assert row["spearman"] == pytest.approx(stats.spearmanr(x, y).statistic)


def test_the_correctness_view_and_the_halves_of_the_queries():
    rest = np.random.default_rng(3).normal(size=16 * TRUTH.size)
    scores = scores_of().with_columns(rest=rest).with_columns(score=(pl.col("score_ranking") + 2 * pl.col("rest")) / 3)
    answers = pl.DataFrame({"ranking": [True, False, False], "correct": [True, False, None], "cut": [False] * 3})
    found = find(replace(evidence_of(a=scores), answers={"a": answers}))["benchmarks"]["a"]
    right, wrong = (stats.zscore(by_bin(scores, f"score_{half}"), ddof=1) for half in ("right", "wrong"))
    assert found["correctness"]["difference"] == pytest.approx(right - wrong)
    assert (found["correctness"]["right"], found["correctness"]["wrong"]) == (1, 1)
    expected = stats.pearsonr(by_bin(scores, "score_ranking"), by_bin(scores, "rest")).statistic
    assert found["query_halves"]["pearson"] == pytest.approx(expected)

    all_right = replace(evidence_of(a=scores), answers={"a": answers.with_columns(correct=True)})
    assert "needs both" in find(all_right)["benchmarks"]["a"]["correctness"]["reason"]


@pytest.mark.parametrize(("gap", "disputed"), [(0, []), (4, [7])])
def test_two_scores_disagree_only_where_their_true_maps_do(gap, disputed):
    other = TRUTH.copy()
    other.flat[7] += gap
    tables = (summarise([one], 8).with_columns(benchmark=pl.lit("a")) for one in (scores_of(other), scores_of(seed=2)))
    scored = from_replicates("test", dict(zip(["reliance", "influence"], tables, strict=True)), taxonomy_of(*SHAPE))
    (row,) = findings.find(scored)["reliance"]["agreement"]
    assert row["comparable"] and [one["bin"] for one in row["disputed"]] == disputed


def test_influence_that_follows_length_is_flagged():
    scores = scores_of().with_columns(tokens=100 + 10 * pl.col("score"))
    confounds = find(evidence_of(a=scores))["benchmarks"]["a"]["confounds"]
    assert confounds["length"]["flagged"]
    assert not confounds["loss"]["flagged"]


def test_a_large_bin_outweighs_a_higher_tiny_one():
    truth = np.zeros(SHAPE)
    truth[0, :2] = 20, 10
    evidence = evidence_of(a=scores_of(truth))
    tokens = np.array([1, 9000, *[10] * 28])
    skew = evidence.bins.ids.with_columns(documents=1, tokens=tokens, token_share=tokens / tokens.sum())
    found = find(replace(evidence, skew=skew))
    assert found["benchmarks"]["a"]["leading"][0]["bin"] == 0
    assert found["benchmarks"]["a"]["weighted"]["leading"][0]["bin"] == 1
    assert found["skew"]["largest_over_smallest"] == pytest.approx(9000)
    assert found["skew"]["largest_share"] == pytest.approx(9090 / tokens.sum())


def test_sampling_weights_follow_only_a_real_map():
    evidence = evidence_of(a=scores_of())
    one = map_from_replicates(evidence.replicates, evidence.bins)
    share = np.arange(1, 31) / 465
    tilted = sampling_weights(one, share, "signal")
    assert tilted["weight"].sum() == pytest.approx(1)
    assert (np.sign(tilted["multiplier"] - 1) == np.sign(one.z)).all()
    assert (np.abs(tilted["shrunken_z"]) < np.abs(one.z)).all()
    assert sampling_weights(one, share, "noise")["weight"] == pytest.approx(share)
