import numpy as np
import polars as pl

from analysis.simulate import draw_scores, map_of
from capmap.analysis import noise
from capmap.analysis.carriers import carried_bins, find_carriers


def test_each_cause_is_flagged_in_its_bin_and_an_honest_leader_is_not():
    rng, truth = np.random.default_rng(0), np.zeros((8, 5))
    truth[3, 0] = 1
    scores, rank = draw_scores(rng, truth, 1000, 16), pl.col("rank")
    few, copies, leaked, harmless = (
        (pl.col("topic_id") == topic) & (pl.col("format_id") == 0) & (rank < count)
        for topic, count in enumerate([8, 300, 200, 100])
    )
    scores = scores.with_columns(
        pl.col("score") + few * 130 + copies * 3.5 - leaked * 5,
        near_duplicates=copies | harmless,
        holds=pl.when(leaked).then(pl.concat_list(rank % 3)),
    )
    one, bins = map_of(scores, truth.shape, 16)
    carriers = find_carriers(scores)
    found = carried_bins(carriers, one, bins, noise.supported(one, "signal") & (np.abs(one.z) > 1))
    assert {(row["topic_id"], row["format_id"], row["cause"], row["documents"]) for row in found} == {
        (0, 0, "few_documents", 20),
        (1, 0, "near_duplicates", 300),
        (2, 0, "benchmark_text", 200),
    }
    assert carriers.counts == {"near_duplicates": 400, "benchmark_text": 200, "questions_found": 3}
