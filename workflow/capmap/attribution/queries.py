"""A benchmark's queries, summed into as few vectors as its score allows."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from capmap.attribution.limits import MOST_VECTORS
from capmap.attribution.store import TensorFile
from capmap.scores import Score
from capmap.shuffling import seed_of

# The sets of queries that get a score, named as their columns of scores.
QUERY_SETS = {
    "score": pl.repeat(True, pl.len()),
    "score_ranking": pl.col("ranking"),
    "score_right": pl.col("correct"),
    "score_wrong": ~pl.col("correct"),
}


class QuerySums:
    """Add each query's unit vector to one sum, among queries of the same sets.

    A linear score needs one sum for each such stratum. For a quadratic one, a sum with random signs stands for all
    its members, since their cross terms cancel on average. Any other score keeps each query apart.
    """

    def __init__(self, score: Score, answers: pl.DataFrame) -> None:
        flags = answers.select(**QUERY_SETS).fill_null(False)
        self.score, self.sets = score, [name for name in QUERY_SETS if flags[name].any()]
        members = flags.select(self.sets).to_numpy()
        strata = np.unique(members, axis=0, return_inverse=True)[1].ravel()
        self.groups, count = np.empty(len(members), int), 0
        for stratum in range(strata.max() + 1):
            rows = np.flatnonzero(strata == stratum)
            share = {1: 0, 2: min(MOST_VECTORS / len(members), 1), None: 1}[score.degree]
            sums = max(int(share * len(rows)), 1)
            self.groups[rows], count = count + np.arange(len(rows)) % sums, count + sums
        self.weights = np.zeros((count, len(self.sets)), np.float32)
        self.weights[self.groups] = members / members.sum(axis=0)
        self._sums: dict[int, np.ndarray] = {}

    def add(self, projection: int, rows: np.ndarray, vectors: np.ndarray) -> None:
        if projection not in self._sums:
            self._sums[projection] = np.zeros((len(self.weights), vectors.shape[1]), np.float32)
        if self.score.degree == 2:
            # Each projection has its own signs, so that the replicates show their error.
            signs = np.random.default_rng(seed_of("signs", projection)).choice([-1, 1], len(self.groups))
            vectors = vectors * signs[rows, None].astype(np.float32)
        for group, vector in zip(self.groups[rows], vectors, strict=True):
            self._sums[projection][group] += vector

    def take(self, projection: int) -> np.ndarray:
        """Hand over one projection's finished sums. Many of them are kept in half precision."""
        return self._sums.pop(projection).astype(np.float32 if self.score.degree == 1 else np.float16, copy=False)

    def tensors(self, vectors: Mapping[int, np.ndarray]) -> dict[str, np.ndarray]:
        return {"weights": self.weights} | {f"vectors.{k}": sums for k, sums in vectors.items()}


class QueryVectors(TensorFile):
    """The stored sums of one benchmark, for the sets in `about["sets"]`."""

    def under(self, projection: int) -> tuple[np.ndarray, np.ndarray]:
        """Read the vectors (sums, width) and their weights (sums, sets)."""
        if "weights" in self.names:
            return self[f"vectors.{projection}"].astype(np.float32, copy=False), self["weights"]
        # The other stored form has each set's mean vector under the set's name.
        means = np.stack([self[name][projection] for name in self.about["sets"]])
        return means, np.eye(len(means), dtype=np.float32)
