"""Does forgetting the influential documents do more damage than forgetting their controls?"""

from itertools import product

import numpy as np
import polars as pl
from scipy import stats

from capmap.analysis.damage import VIEWS
from capmap.analysis.statistics import Array, Finding, adjust, margin, plain_values, varies
from capmap.study import BINS

DRAWS = 2000

# The smallest p of n signed ranks is 2^-n, which is under 0.05 only from here.
MIN_PAIRS = 5

TESTS = {
    **dict.fromkeys(["benchmark", "test", "measure", "questions"], pl.String),
    "n": pl.Int64,
    **dict.fromkeys(["estimate", "low", "high", "p", "p_bh"], pl.Float64),
    "reason": pl.String,
}


def wilcoxon(d: Array) -> Finding:
    """The median of the pairs, its percentile bootstrap interval, and the one-sided signed-rank test."""
    result: Finding = {"test": "wilcoxon", "n": len(d), "estimate": np.median(d) if len(d) else None}
    if len(d) >= MIN_PAIRS and varies(d):
        drawn = stats.bootstrap((np.sort(d),), np.median, n_resamples=DRAWS, method="percentile", rng=0)
        result["low"], result["high"] = drawn.confidence_interval
    if len(d) < MIN_PAIRS:
        return result | {"reason": f"the test needs {MIN_PAIRS} pairs, and has {len(d)}"}
    if (differing := np.count_nonzero(d)) < MIN_PAIRS:
        return result | {"reason": f"the test needs {MIN_PAIRS} pairs whose arms differ, and has {differing}"}
    return result | {"p": stats.wilcoxon(d, alternative="greater").pvalue}


def topic_test(d: Array, topics: Array) -> Finding:
    """The mean of the topics' means, its t interval, and the one-sided t-test. Seeds share a topic's forget set."""
    means = np.array([d[topics == topic].mean() for topic in np.unique(topics)]).round(9)
    result: Finding = {"test": "topic_t", "n": len(means), "estimate": means.mean() if len(means) else None}
    if len(means) < 2:
        return result | {"reason": f"the test needs 2 topics, and has {len(means)}"}
    if not varies(means):
        return result | {"reason": "every topic shows the same difference"}
    half = margin(stats.sem(means), np.array(len(means) - 1))
    p = stats.ttest_1samp(means, 0, alternative="greater").pvalue
    return result | {"low": means.mean() - half, "high": means.mean() + half, "p": p}


def paired_tests(pairs: pl.DataFrame, benchmarks: list[str]) -> pl.DataFrame:
    """The rows of tests.csv. Each view and kind of pair is a Benjamini-Hochberg family of its own."""
    rows = []
    for of_bins, ((measure, questions), ending) in product((False, True), VIEWS.items()):
        family = []
        for name in [name for name in benchmarks if name.endswith(BINS) == of_bins]:
            own = pairs.filter(benchmark=name).drop_nulls(f"d{ending}")
            d = own[f"d{ending}"].to_numpy()
            view = {"benchmark": name, "measure": measure, "questions": questions}
            family += [view | wilcoxon(d), view | topic_test(d, own["topic_id"].to_numpy())]
        adjusted = adjust(np.array([row.get("p", np.nan) for row in family]))
        rows += [row | {"p_bh": p} for row, p in zip(family, adjusted, strict=True)]
    return pl.DataFrame(plain_values(rows), schema=TESTS)
