"""How unevenly the corpus fills its bins, and what a map means once bins are weighted by their size."""

import numpy as np
import polars as pl

from capmap.analysis.maps import Bins, Map
from capmap.analysis.statistics import Array, Finding, correlate, leading

# A sampling weight moves by at most this factor, reached at a shrunken z of 2.
MAX_MULTIPLIER = 2


def corpus_skew(skew: pl.DataFrame, bins: Bins) -> Finding:
    """Over the labelled corpus, whose bins may be more than those that were mapped."""
    corpus = Bins(skew, bins.taxonomy)
    share, tokens = corpus.align(skew, "token_share"), corpus.align(skew, "tokens")
    order = leading(share, len(share))
    smallest = share[order[-1]] if order else 0
    return {
        "bins": len(corpus),
        "documents": skew["documents"].sum(),
        "tokens": np.nansum(tokens),
        "largest": [corpus.describe(i) | {"token_share": share[i], "tokens": tokens[i]} for i in order[:10]],
        "largest_share": share[order[:10]].sum(),
        "largest_over_smallest": share[order[0]] / smallest if smallest else None,
        "shares": share[order],
    }


def weighted_scores(one: Map, share: Array, bins: Bins) -> Finding:
    """The mean score times share of tokens, as a signed share of the sum of all bins' sizes."""
    weighted = one.mean * share
    part = weighted / (np.nansum(np.abs(weighted)) or np.nan)
    top = [bins.describe(i) | {"part": part[i], "z": one.z[i], "token_share": share[i]} for i in leading(part, 5)]
    return {"weighted": weighted, "part": part, "leading": top, "against_mean": correlate(one.mean, weighted)}


def sampling_weights(one: Map, share: Array, verdict: str) -> dict[str, Array]:
    """The corpus's mix (or an even one), tilted by z. Noise tilts nothing, and uncertain bins tilt little."""
    present = np.isfinite(one.mean)
    trust = np.full(len(share), float(verdict == "no_errors"))
    if verdict == "signal":
        measured = np.isfinite(one.se)
        signal = one.mean[measured].var(ddof=1) - np.mean(one.se[measured] ** 2)
        trust = signal / (signal + one.se**2)
    shrunken = np.nan_to_num(one.z * trust)
    multiplier = MAX_MULTIPLIER ** np.clip(shrunken / 2, -1, 1)
    base = np.nan_to_num(share if np.nansum(share) > 0 else np.ones(len(share))) * present
    base = base / (base.sum() or np.nan)
    return {
        "shrunken_z": shrunken,
        "multiplier": multiplier,
        "base_weight": base,
        "weight": base * multiplier / (base @ multiplier),
    }
