import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

from analysis.simulate import draw_scores, map_of, taxonomy_of
from capmap.analysis.evidence import from_replicates
from capmap.analysis.maps import map_table
from capmap.analysis.replicates import BIN, summarise


def scores_of(documents, projections, seed=0):
    rng = np.random.default_rng(seed)
    return draw_scores(rng, rng.normal(size=(2, 3)), documents, projections)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(0, 9), min_size=6, max_size=6).filter(any), st.integers(1, 5), st.integers(0, 30))
def test_a_bins_mean_is_its_documents_however_they_are_sharded(counts, projections, cut):
    scores = scores_of(np.reshape(counts, (2, 3)), projections)
    shuffled = scores.sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(summarise([shuffled[:cut], shuffled[cut:]], projections), summarise([scores], projections))
    assert_frame_equal(summarise([shuffled], projections), summarise([scores], projections), check_exact=True)

    one, bins = map_of(scores, (2, 3), projections)
    table = map_table({"b": one}, bins)
    expected = scores.group_by(BIN).agg(pl.col("score").mean(), pl.len()).sort(BIN)
    assert table["mean"].to_list() == pytest.approx(expected["score"].to_list())
    assert table["documents"].to_list() == expected["len"].to_list()
    assert table.filter(documents=1)["se"].is_null().all()
    assert "nan" not in table.write_csv().lower()


def test_z_and_se_follow_their_definitions():
    scores = scores_of(12, 4)
    one, _ = map_of(scores, (2, 3), 4)
    cells = scores["score"].to_numpy().reshape(6, 3, 4).mean(axis=1)
    centred = cells - cells.mean(axis=0)
    assert one.z == pytest.approx(stats.zscore(cells.mean(axis=1), ddof=1))
    assert one.se == pytest.approx(stats.sem(centred, axis=1))
    assert one.p == pytest.approx(stats.ttest_1samp(centred, 0, axis=1).pvalue)
    assert one.p_bh == pytest.approx(stats.false_discovery_control(one.p))


@pytest.mark.parametrize(("projections", "source"), [(1, "documents"), (4, "projections")])
def test_the_table_says_where_errors_come_from(projections, source):
    one, bins = map_of(scores_of(8, projections), (2, 3), projections)
    table = map_table({"b": one}, bins)
    assert table.columns[:9] == [*BIN, "topic", "format", "benchmark", "documents", "mean", "se", "z"]
    assert table["se_from"].unique().to_list() == [source]


def test_bin_means_by_projection_are_enough_for_the_same_map():
    replicates = summarise([scores_of(9, 4)], 4).with_columns(benchmark=pl.lit("b"))
    bare = replicates.select("benchmark", *BIN, "projection", "documents", "mean")
    full, small = (from_replicates("s", {"influence": table}, taxonomy_of(2, 3))[0] for table in (replicates, bare))
    assert_frame_equal(map_table(full.maps, full.bins), map_table(small.maps, small.bins))


def test_a_half_without_queries_stays_empty():
    scores = scores_of(4, 2).with_columns(score_wrong=pl.lit(None, pl.Float32))
    assert summarise([scores], 2)["mean_wrong"].is_null().all()
