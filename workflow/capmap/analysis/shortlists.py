"""How much a forget set owes to the choice of projections, and what its shortlist left out."""

import numpy as np
import polars as pl

from capmap.analysis.statistics import Array, Finding
from capmap.unlearning.selection import leading

_SPLITS = 50


def top_overlap(by_projection: Array, count: int, each: int, splits: int = _SPLITS) -> float:
    """The share of the top `count` documents that two disjoint sets of `each` projections have in common."""
    rng, overlaps = np.random.default_rng(0), []
    for _ in range(splits):
        sets = rng.permutation(by_projection.shape[1])[: 2 * each].reshape(2, each)
        first, second = (np.argsort(-by_projection[:, chosen].mean(axis=1))[:count] for chosen in sets)
        overlaps.append(len(np.intersect1d(first, second)) / count)
    return float(np.mean(overlaps))


def assess_shortlist(shortlist: pl.DataFrame, forget_documents: int) -> Finding:
    """A document with one `chance` in four of being shortlisted stands for three more like it that were not."""
    by_projection = shortlist["by_projection"].to_numpy()
    chances = leading(shortlist, "rescored", forget_documents)["chance"]
    return {
        "shortlisted": len(shortlist),
        "stability": top_overlap(by_projection, forget_documents, by_projection.shape[1] // 2),
        "stability_by_chance": forget_documents / len(shortlist),
        "missed": 1 - len(chances) / float((1 / chances).sum()),
    }
