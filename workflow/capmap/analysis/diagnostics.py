"""What else a map may reflect: which queries were asked or answered rightly, and documents' length and loss."""

import numpy as np
import polars as pl
from scipy import stats

from capmap.analysis.maps import Bins, Map, map_from_replicates
from capmap.analysis.profiles import most_extreme, without
from capmap.analysis.statistics import Finding, correlate, leading

# A confound is flagged from this rank correlation, if it is also beyond chance.
FLAG_CORRELATION = 0.3
_FLAG_P = 0.01


def _agreement(a: Map, b: Map) -> Finding:
    rest = correlate(without(a.z, most_extreme([a, b])), b.z)
    return correlate(a.z, b.z) | {"pearson_without": rest["pearson"]}


def correctness(replicates: pl.DataFrame, answers: pl.DataFrame, bins: Bins) -> Finding:
    """z among the queries that the query model answered rightly, minus z among those it answered wrongly."""
    counts = {"right": int(answers["correct"].sum()), "wrong": int((~answers["correct"]).sum())}
    if not (counts["right"] and counts["wrong"]):
        return counts | {"difference": None, "reason": "it needs both rightly and wrongly answered queries"}
    right, wrong = (map_from_replicates(replicates, bins, column) for column in ("mean_right", "mean_wrong"))
    difference = right.z - wrong.z
    if np.isnan(difference).all():
        return counts | {"difference": None, "reason": "a half's map does not vary across bins"}
    largest = [bins.describe(i) | {"difference": difference[i]} for i in leading(np.abs(difference), 5)]
    return counts | _agreement(right, wrong) | {"difference": difference, "largest": largest}


def query_halves(replicates: pl.DataFrame, answers: pl.DataFrame, bins: Bins) -> Finding:
    """The agreement between the maps of two disjoint halves of the queries, on the same documents."""
    share = answers["ranking"].sum() / max(len(answers), 1)
    if not 0 < share < 1:
        return {"pearson": None, "reason": "one half has no queries"}
    # A score is a mean over the queries, so the other half's follows from the whole and the first.
    replicates = replicates.with_columns(mean_rest=(pl.col("mean") - share * pl.col("mean_ranking")) / (1 - share))
    return _agreement(*(map_from_replicates(replicates, bins, column) for column in ("mean_ranking", "mean_rest")))


def confounds(one: Map, replicates: pl.DataFrame, bins: Bins) -> Finding:
    """The rank correlation of z with each bin's mean length in tokens, and with its mean loss."""
    found = {}
    for name, column in ("length", "tokens"), ("loss", "loss"):
        if column in replicates.columns and replicates[column].is_not_null().any():
            values = map_from_replicates(replicates, bins, column).mean
            result = correlate(one.z, values)
            p = None if result["reason"] else stats.spearmanr(one.z, values, nan_policy="omit").pvalue
            # The t approximation of p is poor for a handful of bins.
            flagged = p is not None and result["bins"] >= 10 and p < _FLAG_P
            found[name] = result | {"flagged": flagged and abs(result["spearman"]) >= FLAG_CORRELATION}
    return found
