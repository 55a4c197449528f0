"""The atlas: aggregates of each bin's unit vectors under each projection. It maps any later benchmark with no corpus.

A linear score needs only a bin's mean vector. A quadratic one also needs the spread about that mean, which the means
of a few disjoint groups of the bin's documents estimate without bias, and give exactly if each has one document.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from capmap.analysis.replicates import AVERAGED, BIN
from capmap.attribution.limits import GROUP_BYTES, MOST_GROUPS
from capmap.attribution.store import Sketches, TensorFile, to_int8
from capmap.attribution.whitening import Whitening, units
from capmap.scores import INFLUENCE, SCORES, Score
from capmap.scores.base import Scorer


def groups_per_bin(score: Score, bins: int, width: int) -> int:
    return 1 if score.degree == 1 else min(max(GROUP_BYTES // (bins * width), 2), MOST_GROUPS)


def atlas_file(atlas: Path, score: Score, projection: int) -> Path:
    return atlas / f"{score.prefix}projection-{projection}.safetensors"


def whitening_file(atlas: Path, score: Score) -> Path:
    return atlas / ("whitening.safetensors" if score.source == "full" else f"{score.source}_whitening.safetensors")


def atlas_scores(description: dict[str, Any]) -> dict[Score, dict[str, Any]]:
    """Find the part of atlas.json that describes each score. That of influence is the top level."""
    parts = description.get("scores", {}) | ({INFLUENCE.name: description} if "filled" in description else {})
    return {score: parts[name] for name, score in SCORES.items() if name in parts}


@dataclass(frozen=True)
class BinVectors:
    """The occupied bins of one projection."""

    bins: np.ndarray  # (bins, 2): topic and format
    means: np.ndarray  # (bins, layers, rank^2)
    sizes: np.ndarray  # (bins, groups): each group's documents
    # How far each group's mean lies from its bin's, as int8 (bins, groups, width) times a scale (bins, groups).
    deviations: tuple[np.ndarray, np.ndarray] | None

    @classmethod
    def read(cls, file: TensorFile) -> "BinVectors":
        if "deviations" in file.names:
            return cls(file["bins"], file["means"], file["sizes"], (file["deviations"], file["scales"]))
        return cls(file["bins"], file["means"], file["documents"][:, None], None)

    def tensors(self) -> dict[str, np.ndarray]:
        tensors = {"bins": self.bins, "documents": self.sizes.sum(axis=1), "means": self.means}
        if self.deviations:
            tensors |= {"sizes": self.sizes, "deviations": self.deviations[0], "scales": self.deviations[1]}
        return tensors

    def _deviations_of(self, bin: int) -> np.ndarray:
        assert self.deviations
        return self.deviations[0][bin] * self.deviations[1][bin, :, None]

    def scores(self, scorer: Scorer) -> np.ndarray:
        """Work out each bin's mean score: (bins, sets)."""
        scores = scorer(self.means.reshape(len(self.bins), -1)).astype(np.float64)
        if self.deviations:
            values, scales = self.deviations
            documents, groups = self.sizes.sum(axis=1), (self.sizes > 0).sum(axis=1)
            # The mean square is the squared mean plus the variance, which is estimated from that between the groups.
            weights = self.sizes * ((documents - 1) / documents / np.maximum(groups - 1, 1))[:, None]
            for group in range(values.shape[1]):
                scores += weights[:, group, None] * scorer(values[:, group] * scales[:, group, None])
        return scores

    def of_at_least(self, documents: int) -> "BinVectors":
        """Merge groups until each has this many documents, and drop the bins that are left with too few groups."""
        if not self.deviations:
            keep = np.flatnonzero(self.sizes[:, 0] >= documents)
            return BinVectors(self.bins[keep], self.means[keep], self.sizes[keep], None)
        merging = np.stack([_merging(sizes, documents) for sizes in self.sizes])
        keep = np.flatnonzero(merging.any(axis=2).sum(axis=1) >= 2)
        groups = merging[keep].any(axis=2).sum(axis=1).max(initial=0)
        sizes = merging[keep, :groups].sum(axis=2)
        values = np.zeros((*sizes.shape, self.deviations[0].shape[2]), np.int8)
        scales = np.zeros(sizes.shape, np.float32)
        for n, bin in enumerate(keep.tolist()):
            shares = merging[bin, :groups] / np.maximum(sizes[n], 1)[:, None]
            values[n], scales[n] = to_int8(shares.astype(np.float32) @ self._deviations_of(bin))
        return BinVectors(self.bins[keep], self.means[keep], sizes, (values, scales))


def _merging(sizes: np.ndarray, least: int) -> np.ndarray:
    """Say how many documents each new group takes from each old one. What is left over joins the last new group."""
    taken, new = np.zeros((len(sizes), len(sizes)), np.int64), 0
    for old, size in enumerate(sizes):
        new += taken[new].sum() >= least and sizes[old:].sum() >= least
        taken[new, old] = size
    return taken


def bin_vectors(
    shards: Iterable[tuple[pl.DataFrame, Sketches]], whitening: Whitening, projection: int, groups: int
) -> BinVectors | None:
    """Deal each bin's documents to its groups round-robin. Return None if no document has this projection."""
    sums: dict[tuple[int, int], np.ndarray] = {}
    counts: dict[tuple[int, int], np.ndarray] = {}
    for documents, sketches in shards:
        bins = documents.select(BIN).rows()
        for rows, vectors in units(sketches, whitening, projection):
            for bin, vector in zip((bins[row] for row in rows), vectors, strict=True):
                if bin not in sums:
                    sums[bin], counts[bin] = np.zeros((groups, len(vector)), np.float32), np.zeros(groups, np.int64)
                group = counts[bin].argmin()
                sums[bin][group] += vector
                counts[bin][group] += 1
    if not (occupied := sorted(sums)):
        return None
    sizes = np.stack([counts[bin] for bin in occupied])
    sizes = sizes[:, sizes.any(axis=0)]
    means = np.stack([sums[bin].sum(axis=0) / np.float32(counts[bin].sum()) for bin in occupied])
    deviations = None
    if groups > 1:
        rounded = [
            to_int8((sums.pop(bin)[: len(size)] / np.maximum(size, 1)[:, None] - mean) * (size > 0)[:, None])
            for bin, size, mean in zip(occupied, sizes, means, strict=True)
        ]
        deviations = np.stack([values for values, _ in rounded]), np.stack([scales for _, scales in rounded])
    means = means.reshape(len(occupied), len(whitening.about["layers"]), -1)
    return BinVectors(np.array(occupied, np.int32), means, sizes, deviations)


def score_bins(file: TensorFile, projection: int, scorer: Scorer, sets: list[str]) -> pl.DataFrame:
    """Make a benchmark's replicates under one projection."""
    vectors = BinVectors.read(file)
    scores = vectors.scores(scorer)
    means = {mean: scores[:, sets.index(name)] for mean, name in AVERAGED.items() if name in sets}
    bins = pl.DataFrame(vectors.bins.astype(np.int64), BIN, orient="row")
    return bins.with_columns(projection=pl.lit(projection, pl.Int64), documents=vectors.sizes.sum(axis=1), **means)
