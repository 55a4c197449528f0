"""A map's error, and its error bars, measured on documents that were scored under every projection.

`scores` is (bins, documents, projections) throughout. A simulated study draws from it with replacement, so that the
mean of `scores` is the exact truth that the study's intervals should cover.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from capmap.analysis import noise
from capmap.analysis.maps import Bins, Map, map_from_replicates
from capmap.analysis.replicates import BIN
from capmap.scores import Score
from capmap.taxonomy import Taxonomy
from validation.scoring import Sketched

PROJECTIONS = 16
# The documents per bin of simulated studies, and the flips of the queries' signs that they draw from.
SIZES, FLIPS = (4, 16, 128, 1024), 256
# Documents a bin, and projections.
PAPER, TENTH = (10_000, 1), (1_000, PROJECTIONS)


def by_bin(documents: pl.DataFrame, scores: np.ndarray) -> np.ndarray:
    """From (..., documents, projections), in the order of a sample whose bins are all of one size."""
    return scores.reshape(*scores.shape[:-2], documents.n_unique(BIN), -1, scores.shape[-1])


def centred(scores: np.ndarray) -> np.ndarray:
    """A projection shifts all bins alike, which is no error in z."""
    return scores - scores.mean(axis=(0, 1))


def components(scores: np.ndarray) -> dict[str, float]:
    """Variances, by the analysis of variance of documents within bins, crossed with projections."""
    scores, (_, n, k) = centred(scores), scores.shape
    cells, documents = scores.mean(axis=1, keepdims=True), scores.mean(axis=2, keepdims=True)
    residual = (scores - cells - documents + cells.mean(axis=2, keepdims=True)).var() * n * k / (n - 1) / (k - 1)
    shared = cells.var(axis=2, ddof=1).mean() * len(scores) / (len(scores) - 1) - residual / n
    own = documents.var(axis=1, ddof=1).mean() - residual / k
    between = cells.mean(axis=2).var(ddof=1) - shared / k - own / n - residual / n / k
    return {"bins": between, "documents": own + residual, "shared": shared}


def _ratios(benchmarks: Sequence[np.ndarray]) -> np.ndarray:
    parts = map(components, benchmarks)
    return np.mean([np.array([one["shared"], one["bins"]]) / one["documents"] for one in parts], axis=0)


def error_law(*benchmarks: np.ndarray) -> dict[str, float]:
    """A bin's squared error goes as 1/n + c/K. The interval of c comes from leaving out one projection at a time."""
    k, (c, signal) = benchmarks[0].shape[2], _ratios(benchmarks)
    left_out = np.array([_ratios([np.delete(one, i, axis=2) for one in benchmarks])[0] for i in range(k)])
    half = stats.t.ppf(0.975, k - 1) * left_out.std() * np.sqrt(k - 1)
    paper, tenth = (np.sqrt(1 / n + max(c, 0) / projections) for n, projections in (PAPER, TENTH))
    return {"c": c, "c_low": c - half, "c_high": c + half, "signal": signal, "tenth_over_paper": tenth / paper}


def errors_by_size(scores: np.ndarray, repeats: int = 50) -> Iterator[dict[str, Any]]:
    """The root mean squared error of a bin, in documents' standard deviations, beside the law's.

    Measured between two studies that share no document and no projection.
    """
    rng, parts, (_, n, k) = np.random.default_rng(0), components(scores), scores.shape
    for documents in [size for size in (2, 8, 16, 64) if 2 * size <= n]:
        for projections in [count for count in (1, 2, 8) if count <= min(documents, k // 2)]:
            gaps = []
            for _ in range(repeats):
                rows = rng.permutation(n)[: 2 * documents].reshape(2, -1)
                turns = rng.permutation(k)[: 2 * projections].reshape(2, -1)[:, np.arange(documents) % projections]
                gaps.append(np.subtract(*scores[:, rows, turns].mean(axis=2).T).var(ddof=1) / 2)
            law = 1 / documents + parts["shared"] / parts["documents"] / projections
            measured = np.sqrt(np.mean(gaps) / parts["documents"])
            yield {"documents": documents, "projections": projections, "measured": measured, "law": np.sqrt(law)}


def _map(drawn: np.ndarray, grid: pl.DataFrame, score: Score) -> Map:
    """Run capmap's own analysis on (bins, documents of a replicate, replicates). `grid` has each bin's labels."""
    _, each, replicates = drawn.shape
    rows = grid.join(pl.DataFrame({"projection": range(replicates)}), how="cross", maintain_order="left_right")
    rows = rows.with_columns(mean=drawn.mean(axis=1).ravel(), documents=each)
    labels = list(range(grid.to_numpy().max() + 1))
    bins = Bins(rows, Taxonomy.model_validate({"topics": labels, "formats": labels}))
    return map_from_replicates(rows, bins, long_tailed=not score.signed)


class Simulation:
    """Simulated studies of one score, on a sample of `documents` whose bins are all of one size."""

    def __init__(self, documents: pl.DataFrame, score: Score, runs: int) -> None:
        self.grid, self.score, self.runs = documents.select(BIN).unique().sort(BIN), score, runs
        self.rng = np.random.default_rng(0)

    def _study(self, scores: np.ndarray, size: int, projections: np.ndarray) -> Map:
        bins, n, _ = scores.shape
        projections = projections[:size]
        rows = self.rng.integers(n, size=(bins, size // len(projections), len(projections)))
        return _map(scores[np.arange(bins)[:, None, None], rows, projections], self.grid, self.score)

    def coverage(self, scores: np.ndarray, size: int) -> float:
        truth, covered = centred(scores).mean(axis=(1, 2)), []
        for _ in range(self.runs):
            one = self._study(scores, size, self.rng.integers(scores.shape[2], size=PROJECTIONS))
            covered.append((one.z_low <= truth / one.sd) & (truth / one.sd <= one.z_high))
        return float(np.mean(covered))

    def _fired(self, draw: Callable[[], np.ndarray], size: int) -> float:
        def fires(scores: np.ndarray) -> bool:
            one = self._study(scores, size, self.rng.permutation(scores.shape[2])[:PROJECTIONS])
            return noise.assess(one)["verdict"] == "signal"

        return float(np.mean([fires(draw()) for _ in range(self.runs)]))

    def fired_on_meaningless_labels(self, scores: np.ndarray, size: int) -> float:
        """Every bin draws from all the documents."""
        pooled = scores.reshape(1, -1, scores.shape[2])
        return self._fired(lambda: np.broadcast_to(pooled, (len(scores), *pooled.shape[1:])), size)

    def fired_on_flipped_queries(self, flipped: np.ndarray, size: int) -> float:
        """The labels are real, and every replicate has flips of its own."""
        return self._fired(lambda: flipped, size)

    def calibration(self, scores: np.ndarray, flipped: np.ndarray, size: int) -> dict[str, float]:
        return {
            "documents": size,
            "coverage": self.coverage(scores, size),
            "null_meaningless_labels": self.fired_on_meaningless_labels(scores, size),
            "null_flipped_queries": self.fired_on_flipped_queries(flipped, size),
        }


def write_measurements(folder: Path, sketched: Sketched, benchmarks: dict[str, np.ndarray], runs: int) -> None:
    """`benchmarks` has each one's scores by bin. They share the runs equally."""
    documents, prefix = sketched.documents, sketched.score.prefix
    simulation = Simulation(documents, sketched.score, runs // len(benchmarks))
    flipped = by_bin(documents, sketched.flipped_scores(FLIPS // sketched.study.attribution.projections))
    rates = [simulation.calibration(one, flipped, size) for one in benchmarks.values() for size in SIZES]
    pl.DataFrame(rates).group_by("documents", maintain_order=True).mean().write_csv(folder / f"{prefix}calibration.csv")
    rows = [{"benchmark": name} | error_law(one) for name, one in benchmarks.items()]
    rows.append({"benchmark": "all"} | error_law(*benchmarks.values()))
    pl.DataFrame(rows).write_csv(folder / f"{prefix}precision.csv")
    sizes = [{"benchmark": name} | row for name, one in benchmarks.items() for row in errors_by_size(one)]
    pl.DataFrame(sizes).write_csv(folder / f"{prefix}errors.csv")
