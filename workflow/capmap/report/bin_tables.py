"""The tables with a row for each bin, too long for the page."""

import numpy as np
import polars as pl

from capmap.analysis.evidence import Evidence
from capmap.analysis.lexical import lexical_profile
from capmap.analysis.maps import map_table, name_bins
from capmap.analysis.skew import sampling_weights
from capmap.analysis.statistics import Finding


def bin_frames(evidence: Evidence, findings: Finding) -> dict[str, pl.DataFrame]:
    bins = evidence.bins
    share = np.array(findings["bins"]["token_share"], float)
    scores, weights = [], []
    for name, found in findings["benchmarks"].items():
        one = evidence.maps[name]
        rows = bins.table.with_columns(benchmark=pl.lit(name))
        mapped = pl.Series(np.isfinite(one.mean))
        more = {
            "token_share": share,
            "weighted": one.mean * share,
            "z_right_minus_wrong": (found["correctness"] or {}).get("difference") or [None] * len(bins),
        }
        extra = pl.DataFrame({key: np.array(values, float) for key, values in more.items()})
        extra = extra.with_columns(supported=pl.Series(found["supported"], dtype=pl.Boolean))
        scores.append(map_table({name: one}, bins).hstack(extra.filter(mapped)))
        weights.append(rows.with_columns(**sampling_weights(one, share, found["noise"]["verdict"])).filter(mapped))
    return {"bins": pl.concat(scores).fill_nan(None), "sampling_weights": pl.concat(weights).fill_nan(None)}


def study_frames(evidence: Evidence) -> dict[str, pl.DataFrame]:
    if evidence.lexical is None:
        return {}
    return {"lexical": name_bins(lexical_profile(evidence.lexical), evidence.bins.taxonomy)}
